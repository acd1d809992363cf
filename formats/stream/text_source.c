/* Decodes a text file a chunk at a time, and bounds the memory that one can make us use. */
#include "formats/stream/text_source.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "formats/support/array.h"

#define CHUNK_BYTES 8192
#define MAX_HELD_BYTES ((size_t)32 << 20)
#define DOS_END_OF_FILE 0x1a

void text_open(text_source *source, FILE *file, const char *name)
{
    *source = (text_source){.bytes = bytes_open(file, name),
                            .name = name,
                            .line = 1,
                            .row_start = {.line = 1},
                            .holding = true};
}

void text_close(text_source *source)
{
    bytes_close(&source->bytes);
    free(source->text);
    source->text = NULL;
}

void text_error_set(const text_source *source, uint64_t line, data_error *error, const char *format,
                    ...)
{
    if (source->failed) {
        *error = source->failure;
        return;
    }
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    data_error_set(error, "%s: line %" PRIu64 ": %s", source->name, line, cause);
}

bool text_check(const text_source *source, data_error *error)
{
    if (source->failed)
        *error = source->failure;
    return !source->failed;
}

static bool fail_source(text_source *source, uint64_t line, const char *cause)
{
    text_error_set(source, line, &source->failure, "%s", cause);
    source->failed = true;
    return false;
}

/* Returns the length of the byte order mark. UTF-16 without one shows by its zero bytes. */
static size_t detect_encoding(text_source *source, const unsigned char *bytes, size_t count)
{
    source->encoding = ENCODING_BYTES;
    if (count >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0)
        return 3;
    if (count < 4)
        return 0;
    bool little_mark = bytes[0] == 0xff && bytes[1] == 0xfe;
    bool big_mark = bytes[0] == 0xfe && bytes[1] == 0xff;
    if (little_mark || (bytes[0] && !bytes[1] && bytes[2] && !bytes[3]))
        source->encoding = ENCODING_UTF16_LITTLE;
    else if (big_mark || (!bytes[0] && bytes[1] && !bytes[2] && bytes[3]))
        source->encoding = ENCODING_UTF16_BIG;
    return little_mark || big_mark ? 2 : 0;
}

/* Carriage returns wait for what follows, which is 0 at the end. Before a line feed they belong to
 * it: CRLF through Windows' text mode is "\r\r\n". Before a backslash they are inside a cell, whose
 * line feed mariadb -B has escaped. */
static void settle_returns(text_source *source, unsigned next)
{
    bool is_text = next == '\\' || source->returns_are_spaces;
    for (; source->returns > (next == '\r'); source->returns--)
        if (next != '\n')
            source->text[source->length++] = is_text ? ' ' : '\n';
    source->returns += next == '\r';
}

/* Appends a byte, or a UTF-16 unit as UTF-8. Surrogates stay apart: no number contains one. */
static void append_unit(text_source *source, unsigned unit)
{
    unsigned char *text = source->text;
    settle_returns(source, unit);
    if (unit == '\r' || unit == DOS_END_OF_FILE)
        return;
    if (unit < 0x80 || source->encoding == ENCODING_BYTES) {
        text[source->length++] = (unsigned char)unit;
        return;
    }
    if (unit < 0x800) {
        text[source->length++] = (unsigned char)(0xc0 | unit >> 6);
    } else {
        text[source->length++] = (unsigned char)(0xe0 | unit >> 12);
        text[source->length++] = (unsigned char)(0x80 | (unit >> 6 & 0x3f));
    }
    text[source->length++] = (unsigned char)(0x80 | (unit & 0x3f));
}

static bool fail_binary(text_source *source)
{
    uint64_t line = source->line;
    for (size_t i = source->at; i < source->length; i++)
        line += source->text[i] == '\n';
    source->length = source->at;
    return fail_source(source, line, "has a zero byte, so this is not a text file");
}

static bool decode_chunk(text_source *source)
{
    unsigned char bytes[CHUNK_BYTES];
    size_t count = bytes_read(&source->bytes, bytes, sizeof bytes);
    if (source->bytes.failure)
        return fail_source(source, source->line, source->bytes.failure);
    source->ended = count < sizeof bytes;
    size_t at = source->encoding == ENCODING_UNKNOWN ? detect_encoding(source, bytes, count) : 0;
    size_t step = source->encoding == ENCODING_BYTES ? 1 : 2;
    size_t low = source->encoding == ENCODING_UTF16_BIG;
    if (count % step != 0)
        return fail_source(source, source->line, "the file ends inside a UTF-16 character");
    for (; at < count; at += step) {
        unsigned unit = bytes[at + low] | (step == 2 ? (unsigned)bytes[at + 1 - low] << 8 : 0);
        if (unit == 0)
            return fail_binary(source);
        append_unit(source, unit);
    }
    if (source->ended)
        settle_returns(source, 0);
    return true;
}

static bool make_room(text_source *source)
{
    if (!source->holding) {
        size_t used = (size_t)(source->row_start.offset - source->discarded);
        source->discarded += used;
        source->at = source->length -= used;
        if (used > 0)
            memmove(source->text, source->text + used, source->length);
    }
    if (source->length > MAX_HELD_BYTES)
        return fail_source(source, source->line, "the first rows take more than 32 MB");
    size_t needed = source->length + 2 * CHUNK_BYTES;
    unsigned char *grown = array_reserve(source->text, &source->capacity, needed, 1);
    if (!grown)
        return fail_source(source, source->line, "out of memory");
    source->text = grown;
    return true;
}

bool text_refill(text_source *source)
{
    /* Counts input too, since some bytes decode to nothing. */
    for (size_t skipped = 0; source->at == source->length; skipped += CHUNK_BYTES) {
        if (source->failed || source->ended)
            return false;
        if (text_tell(source).offset - source->row_start.offset + skipped > TEXT_MAX_ROW_BYTES)
            return fail_source(source, source->row_start.line, "the row is longer than 4 MB");
        if (!make_room(source) || !decode_chunk(source))
            return false;
    }
    return true;
}

bool text_grow(text_source *source, text_buffer *buffer)
{
    char *grown = array_reserve(buffer->bytes, &buffer->capacity, buffer->capacity + 1, 1);
    if (!grown)
        return fail_source(source, source->line, "out of memory");
    buffer->bytes = grown;
    return true;
}

void text_start_row(text_source *source)
{
    source->row_start = text_tell(source);
}

void text_seek(text_source *source, text_position position)
{
    source->at = (size_t)(position.offset - source->discarded);
    source->line = position.line;
    if (position.offset < source->row_start.offset)
        source->row_start = position;
}

void text_stop_holding(text_source *source)
{
    source->holding = false;
}
