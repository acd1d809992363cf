/* A stream of vectors from a file, a generator or memory. It holds a bounded number of rows at a
 * time, and every row that it yields has `dim` finite components. */
#ifndef FORMATS_STREAM_READER_H
#define FORMATS_STREAM_READER_H

#include <stdint.h>
#include <stdio.h>

#include "formats/stream/format.h"
#include "formats/stream/id_log.h"
#include "formats/support/data_error.h"

#define READER_MAX_DIM 16383
#define READER_UNKNOWN_COUNT UINT64_MAX

typedef enum read_result {
    READ_ERROR,
    READ_ROW,
    READ_END
} read_result;

typedef struct vector_row {
    float *values; /* The caller's, with room for `dim` floats. */
    uint64_t id;   /* The row's number from 0, unless the reader has ids. */
    uint64_t line; /* Where the row starts in a text file; else 0. */
} vector_row;

/* Why a line of text is no part of any row. */
typedef enum skip_reason {
    SKIP_HEADER,
    SKIP_TITLE, /* Other text above the table. */
    SKIP_BLANK,
    SKIP_COMMENT,
    SKIP_FRAME, /* Rules, "(3 rows)", and the brackets around rows of JSON. */
    SKIP_REASON_COUNT
} skip_reason;

/* A text reader counts here each line that it passes over. All zero is none. */
typedef struct skipped_lines {
    uint64_t total;
    uint64_t count[SKIP_REASON_COUNT], first_line[SKIP_REASON_COUNT];
} skipped_lines;

/* Counts `count` lines from `line` on. */
void skipped_add(skipped_lines *skipped, skip_reason reason, uint64_t line, uint64_t count);

typedef struct vector_reader vector_reader;
struct vector_reader {
    size_t dim;
    uint64_t count; /* READER_UNKNOWN_COUNT for text, and for .fvecs from a pipe. */
    bool has_ids;
    bool ids_are_guessed; /* The user did not choose their column, and its name is not "id". */
    bool checks_ids;      /* Set by a caller, it makes a guessed id that repeats an error. */
    uint64_t rows_read;
    const char *name; /* For messages. Borrowed from whoever opened the reader. */
    char guess[400];  /* What the reader assumed about a text file, to tell the user; or "". */
    skipped_lines skipped;

    /* For implementations, which embed this struct as their first member. */
    read_result (*next)(vector_reader *reader, vector_row *row, data_error *error);
    void (*release)(vector_reader *reader);
    uint64_t limit;
    FILE *owned_file;
    uint64_t file_bytes;
    id_log guessed_ids;
};

/* What a user may say about a file. All zero means: work it out, and fail where it is ambiguous. */
typedef struct reader_options {
    data_format format;
    size_t dim;            /* The dimension that the rows must have. */
    const char *id_column; /* A name, a number from 1, or "none". */
    const char *columns;   /* The vector: a name, a number, or FIRST-LAST. */
    const char *header;    /* "yes" or "no". */
    const char *decimal;   /* "point" or "comma". */
    const char *delimiter; /* "comma", "semicolon", "tab", "bar" or "space". */
    const char *quotes;    /* "yes" or "no". */
} reader_options;

/* Reads the caller's array, which must outlive the reader. */
vector_reader *reader_open_memory(const float *values, size_t count, size_t dim, data_error *error);

/* Ends the stream after its first `count` rows. */
void reader_limit(vector_reader *reader, uint64_t count);

read_result reader_next(vector_reader *reader, vector_row *row, data_error *error);

/* Reads up to `capacity` rows; fewer only at the end. `ids` and `lines` may be NULL. */
bool reader_read(vector_reader *reader, size_t capacity, float *values, uint64_t *ids,
                 uint64_t *lines, size_t *count, data_error *error);

/* Reads all the remaining rows into an array that the caller frees. */
bool reader_read_all(vector_reader *reader, float **values, size_t *count, data_error *error);

/* How much has been read, from 0 to 1, or -1 when that is not known. */
double reader_fraction(const vector_reader *reader);

/* Accepts NULL. */
void reader_close(vector_reader *reader);

/* For implementations: adds a clause to `guess`. */
void reader_remark(vector_reader *reader, const char *format, ...) DATA_PRINTF(2);

/* For implementations: allocates `bytes` zeroed bytes that begin with a vector_reader. */
void *reader_allocate(size_t bytes, const char *name, data_error *error);

#endif
