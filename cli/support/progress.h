/* A progress line on standard error, drawn only when that is a terminal. */
#ifndef CLI_SUPPORT_PROGRESS_H
#define CLI_SUPPORT_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct progress {
    const char *label;
    bool is_visible;
    double started, last_drawn;
    int drawn_width;
} progress;

progress progress_start(const char *label, bool is_wanted);

/* Starts the line afresh under `label`, unless it has that already. */
void progress_enter_stage(progress *line, const char *label);

/* `fraction` is from 0 to 1, or negative when only the count of items is known. */
void progress_show(progress *line, double fraction, uint64_t items);

/* Erases the line. */
void progress_end(progress *line);

/* Seconds on a clock that never jumps. */
double clock_seconds(void);

/* How many threads the machine runs at once; at least 1. */
unsigned processor_count(void);

#endif
