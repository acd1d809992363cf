/* What the SQL bindings share: reading vectors and settings from SQL values, and writing JSON.
 * Nothing here allocates, depends on the locale, or needs its input to end in a NUL. */
#ifndef HOPVEC_SQL_COMMON_H
#define HOPVEC_SQL_COMMON_H

#include "hopvec.h"

/* A function that returns false has put the cause here. */
typedef struct sql_error {
    char message[400];
} sql_error;

/* Formats the message. Always returns false. */
#ifdef __GNUC__
__attribute__((format(printf, 2, 3)))
#endif
bool sql_fail(sql_error *error, const char *format, ...);

/* The part of a text still to be read. */
typedef struct sql_text {
    const char *at;
    const char *end;
} sql_text;

static inline bool sql_is_space(char character)
{
    return character == ' ' || character == '\t' || character == '\n' || character == '\r';
}

static inline bool sql_is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline void sql_skip_space(sql_text *text)
{
    while (text->at < text->end && sql_is_space(*text->at))
        text->at++;
}

/* Consumes `character` if it comes next. */
static inline bool sql_take(sql_text *text, char character)
{
    if (text->at == text->end || *text->at != character)
        return false;
    text->at++;
    return true;
}

/* The start of a user's text, as printable ASCII for a message. */
typedef struct sql_excerpt {
    char text[36];
} sql_excerpt;

sql_excerpt sql_quote(sql_text text);

/* ---- Vectors ---- */

/* Reads a JSON array of exactly `dim` numbers. */
bool sql_read_json_vector(sql_text text, float *vector, size_t dim, sql_error *error);

/* Reads `dim` little-endian floats, or JSON if the bytes are that: MariaDB does not tell a
 * function which it has. */
bool sql_read_vector(const char *bytes, size_t size, float *vector, size_t dim, sql_error *error);

/* Writes 4 * `dim` little-endian bytes. */
void sql_write_vector(const float *vector, size_t dim, char *bytes);

/* ---- Settings ---- */

/* Reads decimal digits alone. False for anything else, or above 2^64 - 1. */
bool sql_read_unsigned(sql_text text, uint64_t *value);

/* Reads a size such as 1048576 or 64M, called `name` in the message. */
bool sql_read_size(const char *name, sql_text text, size_t *size, sql_error *error);

typedef struct sql_settings {
    hopvec_options options;
    unsigned seen; /* One bit for each setting already given. */
} sql_settings;

/* Applies a list such as "dim=768, metric=cosine". The library checks the ranges. */
bool sql_read_settings(sql_text text, sql_settings *settings, sql_error *error);

/* ---- Statistics ---- */

#define SQL_STATS_BYTES 1536

/* Writes the statistics as a JSON object. */
hopvec_status sql_write_stats(hopvec_index *index, char json[SQL_STATS_BYTES]);

#endif
