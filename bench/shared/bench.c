/* What follows from a run's settings alone. */
#include "bench/shared/bench.h"

#include <stdarg.h>

hopvec_options bench_options(const bench *self)
{
    hopvec_options options = index_settings_options(&self->index);
    options.dim = (uint32_t)self->dim;
    return options;
}

void bench_announce(bench *self, const char *format, ...)
{
    if (self->quiet)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("... ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
}
