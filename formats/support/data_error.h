/* The message of a failed call, for the formats and all that uses them. */
#ifndef FORMATS_SUPPORT_DATA_ERROR_H
#define FORMATS_SUPPORT_DATA_ERROR_H

#include <stdbool.h>
#include <stddef.h>

#if defined(__GNUC__)
#define DATA_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#else
#define DATA_PRINTF(format_index)
#endif

#define DATA_PATH_MAX 4096
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef struct data_error {
    char message[1024];
} data_error;

/* Sets the message. Control characters become '?', since messages quote their input.
 * The old message may be one of the arguments. */
void data_error_set(data_error *error, const char *format, ...) DATA_PRINTF(2);

/* Sets the message and is false, for `return data_fail(...)`. */
#define data_fail(...) (data_error_set(__VA_ARGS__), false)

/* Returns rows * row_bytes zeroed bytes, or NULL with a message. A size of 0 is allowed. */
void *data_allocate(size_t rows, size_t row_bytes, data_error *error);

/* Formats a path into DATA_PATH_MAX bytes, and fails rather than cut it short. */
bool data_path(char *path, data_error *error, const char *format, ...) DATA_PRINTF(3);

#endif
