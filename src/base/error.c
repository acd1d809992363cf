/* The calling thread's error message, and the names of statuses. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[HV_MESSAGE_BYTES];

void hv_set_message(const char *format, ...)
{
    char text[HV_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(text, sizeof text, format, arguments) < 0)
        text[0] = '\0';
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

void hv_copy_message(char copy[HV_MESSAGE_BYTES])
{
    memcpy(copy, message, strlen(message) + 1);
}

const char *hopvec_last_error(void)
{
    return message;
}

const char *hopvec_status_name(hopvec_status status)
{
    static const char *const names[] = {
        "ok",      "invalid argument", "out of memory", "full",      "input/output error",
        "corrupt", "newer format",     "busy",          "read-only", "not found",
        "exists",  "cancelled",        "unsupported",
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown status";
}
