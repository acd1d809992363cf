/* A stream of ids: one column of a .npy, .ibin or .ivecs file, or text with an id a line. */
#ifndef FORMATS_ID_READER_H
#define FORMATS_ID_READER_H

#include "formats/stream/reader.h"

typedef struct id_reader id_reader;

/* Any other extension, and standard input ("-"), is text. Its first line may be a name. */
id_reader *id_reader_open(const char *path, data_error *error);

/* The same for an open file, which stays the caller's. */
id_reader *id_reader_open_stream(FILE *file, const char *name, data_error *error);

read_result id_reader_next(id_reader *reader, uint64_t *id, data_error *error);

/* Of the lines read so far. */
const skipped_lines *id_reader_skipped(const id_reader *reader);

/* Accepts NULL. */
void id_reader_close(id_reader *reader);

#endif
