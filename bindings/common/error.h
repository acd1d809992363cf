/* The messages that the SQL bindings give back. */
#ifndef HOPVEC_SQL_ERROR_H
#define HOPVEC_SQL_ERROR_H

#include "formats/support/data_error.h"
#include "formats/text/span.h"

/* A function that returns false has put the cause here. */
typedef struct sql_error {
    char message[400];
} sql_error;

/* Formats the message. Always returns false. */
bool sql_fail(sql_error *error, const char *format, ...) DATA_PRINTF(2);

/* The start of a user's text, as printable ASCII for a message. */
typedef struct sql_excerpt {
    char text[36];
} sql_excerpt;

sql_excerpt sql_quote(span text);

/* Takes over a message that may quote any bytes, as printable ASCII. Always returns false. */
bool sql_fail_from(sql_error *error, const data_error *cause);

#endif
