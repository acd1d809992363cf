/* Error messages, and the two helpers whose only failure needs one. */
#include "formats/support/data_error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void data_error_set(data_error *error, const char *format, ...)
{
    data_error fresh = {{0}};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    for (char *at = fresh.message; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            *at = '?';
    *error = fresh;
}

void *data_allocate(size_t rows, size_t row_bytes, data_error *error)
{
    void *memory = calloc(rows ? rows : 1, row_bytes ? row_bytes : 1);
    if (!memory)
        data_error_set(error, "out of memory for %zu items of %zu bytes", rows, row_bytes);
    return memory;
}

bool data_path(char *path, data_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, DATA_PATH_MAX, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= DATA_PATH_MAX)
        return data_fail(error, "%.60s...: a path is limited to %d bytes", path, DATA_PATH_MAX - 1);
    return true;
}
