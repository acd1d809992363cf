/* The characters of a text file, as UTF-8 with "\n" line ends, whatever it was saved as: with a
 * byte order mark, as UTF-16, with CRLF or CR. It can go back within a row, and anywhere while
 * a reader inspects the start. A failure is sticky and looks like the end of the file; check
 * `failed` there. */
#ifndef FORMATS_STREAM_TEXT_SOURCE_H
#define FORMATS_STREAM_TEXT_SOURCE_H

#include <stdint.h>
#include <stdio.h>

#include "formats/stream/byte_source.h"
#include "formats/support/data_error.h"

/* The longest row. 16,383 numbers at full double precision take a tenth of it. */
#define TEXT_MAX_ROW_BYTES ((size_t)4 << 20)

typedef struct text_position {
    uint64_t offset;
    uint64_t line; /* From 1. */
} text_position;

typedef enum text_encoding {
    ENCODING_UNKNOWN,
    ENCODING_BYTES,
    ENCODING_UTF16_LITTLE,
    ENCODING_UTF16_BIG
} text_encoding;

typedef struct text_source {
    byte_source bytes;
    const char *name;
    uint64_t line;
    bool failed;
    data_error failure;
    bool returns_are_spaces; /* Set before reading, it lets only a line feed end a line. */

    unsigned char *text;
    size_t at, length, capacity;
    uint64_t discarded; /* Bytes that came before text[0]. */
    text_position row_start;
    bool holding; /* Nothing is discarded, not even rows before this one. */
    bool ended;
    int returns; /* Read, but not yet in `text`. */
    text_encoding encoding;
} text_source;

/* What a reader keeps of a row. All zero is empty. The source's limit on rows bounds it. */
typedef struct text_buffer {
    char *bytes;
    size_t length, capacity;
} text_buffer;

/* The source starts out holding. The file stays the caller's. */
void text_open(text_source *source, FILE *file, const char *name);
void text_close(text_source *source);

bool text_refill(text_source *source);

/* Returns a byte, never 0, or EOF. */
static inline int text_peek(text_source *source)
{
    return source->at < source->length || text_refill(source) ? source->text[source->at] : EOF;
}

static inline int text_get(text_source *source)
{
    int next = text_peek(source);
    source->at += next != EOF;
    source->line += next == '\n';
    return next;
}

bool text_grow(text_source *source, text_buffer *buffer);

/* Running out of memory makes the source fail. */
static inline void text_keep(text_source *source, text_buffer *buffer, int character)
{
    if (buffer->length < buffer->capacity || text_grow(source, buffer))
        buffer->bytes[buffer->length++] = (char)character;
}

/* Starts a row here. The source fails soon after a row outgrows TEXT_MAX_ROW_BYTES. */
void text_start_row(text_source *source);

static inline text_position text_tell(const text_source *source)
{
    return (text_position){source->discarded + source->at, source->line};
}

void text_seek(text_source *source, text_position position);
void text_stop_holding(text_source *source);

/* Sets "NAME: line N: ...", or the source's own failure if it has one: that is then the cause. */
void text_error_set(const text_source *source, uint64_t line, data_error *error, const char *format,
                    ...) DATA_PRINTF(4);
#define text_fail(...) (text_error_set(__VA_ARGS__), false)

/* False, with the message, if the source has failed. */
bool text_check(const text_source *source, data_error *error);

#endif
