/* The calling thread's error message. */
#include "error.h"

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

const char *hopvec_last_error(void)
{
    return message;
}
