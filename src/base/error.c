/* The calling thread's error message. */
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

void hv_found(hv_findings *findings, const uint64_t *id)
{
    char text[HV_MESSAGE_BYTES]; /* The callback may make calls that change the message. */
    memcpy(text, message, strlen(message) + 1);
    if (findings->count++ == 0)
        memcpy(findings->first, text, strlen(text) + 1);
    if (findings->report)
        findings->report(findings->context, id, text);
}

const char *hopvec_last_error(void)
{
    return message;
}
