/* Messages quote input as ASCII, since a client may fail on one that is not valid UTF-8. */
#include "bindings/common/error.h"

#include <stdarg.h>
#include <stdio.h>

bool sql_fail(sql_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

static char printable(char character)
{
    if (is_space(character))
        return ' ';
    return (char)(character < ' ' || character > '~' ? '?' : character);
}

sql_excerpt sql_quote(span text)
{
    sql_excerpt excerpt = {"'"};
    size_t length = 1;
    while (text.length > 0 && length < sizeof excerpt.text - sizeof "...'")
        excerpt.text[length++] = printable(span_take(&text, 1).start[0]);
    const char *close = text.length > 0 ? "...'" : "'";
    memcpy(excerpt.text + length, close, strlen(close) + 1);
    return excerpt;
}

bool sql_fail_from(sql_error *error, const data_error *cause)
{
    sql_fail(error, "%s", cause->message);
    for (char *at = error->message; *at; at++)
        *at = printable(*at);
    return false;
}
