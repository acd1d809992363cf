/* Draws with carriage returns and spaces alone, which every terminal understands. */
#include "cli/support/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define REDRAW_SECONDS 0.1
#define BAR "########################"
#define BAR_WIDTH ((int)sizeof BAR - 1)

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

unsigned processor_count(void)
{
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count < 1 ? 1 : (unsigned)count;
}

progress progress_start(const char *label, bool is_wanted)
{
    return (progress){.label = label,
                      .is_visible = is_wanted && isatty(STDERR_FILENO),
                      .started = clock_seconds()};
}

void progress_enter_stage(progress *line, const char *label)
{
    if (strcmp(line->label, label) == 0)
        return;
    line->label = label;
    line->started = clock_seconds();
    line->last_drawn = 0;
}

void progress_show(progress *line, double fraction, uint64_t items)
{
    if (!line->is_visible)
        return;
    double now = clock_seconds();
    if (now - line->last_drawn < REDRAW_SECONDS)
        return;
    line->last_drawn = now;
    fraction = fraction > 1 ? 1 : fraction;
    int width = fprintf(stderr, "\r%s", line->label);
    if (fraction >= 0)
        width += fprintf(stderr, " [%-*.*s] %3.0f%%", BAR_WIDTH, (int)(fraction * BAR_WIDTH), BAR,
                         100 * fraction);
    if (items > 0)
        width += fprintf(stderr, "  %" PRIu64, items);
    if (fraction > 0 && now - line->started > 1)
        width += fprintf(stderr, "  %.0f s left", (now - line->started) * (1 / fraction - 1));
    if (width < line->drawn_width)
        (void)fprintf(stderr, "%*s", line->drawn_width - width, "");
    line->drawn_width = width;
}

void progress_end(progress *line)
{
    if (line->drawn_width > 0)
        (void)fprintf(stderr, "\r%*s\r", line->drawn_width, "");
    line->drawn_width = 0;
}
