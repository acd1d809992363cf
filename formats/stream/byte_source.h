/* The bytes of a file, in order, and decompressed if its name ends in .gz.
 * A failure is sticky and looks like the end of the file; check `failure` there. */
#ifndef FORMATS_STREAM_BYTE_SOURCE_H
#define FORMATS_STREAM_BYTE_SOURCE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct byte_source {
    FILE *file;          /* May be sought, unless it is compressed. */
    const char *failure; /* The cause, to follow the file's name in a message; or NULL. */
    bool is_compressed;
    struct inflater *inflater;
} byte_source;

/* The file stays the caller's. */
byte_source bytes_open(FILE *file, const char *name);
void bytes_close(byte_source *source);

/* Reads up to `size` bytes; fewer only at the end. The checksum of compressed data follows it, so
 * only a read that meets the end without a failure vouches for the bytes before. */
size_t bytes_read(byte_source *source, void *bytes, size_t size);

/* Reads to the end, and returns how many bytes were left. */
uint64_t bytes_drain(byte_source *source);

/* Whether this build has zlib. */
bool bytes_can_decompress(void);

#endif
