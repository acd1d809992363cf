/* Reads the system's text files, such as those in /proc, without touching the heap. */
#ifndef HOPVEC_OS_LINES_H
#define HOPVEC_OS_LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HV_LINE_LIMIT 4096

typedef struct hv_lines {
    int descriptor;
    size_t start, end; /* The unread part of `text`. */
    char text[HV_LINE_LIMIT];
} hv_lines;

/* A file that cannot be opened has no lines. */
void hv_open_lines(hv_lines *lines, const char *path);
void hv_close_lines(hv_lines *lines);

/* The next line without its newline, or NULL at the end. Valid, and writable, until the next call.
 * Lines of HV_LINE_LIMIT - 1 bytes or more are skipped. */
char *hv_next_line(hv_lines *lines);

/* If `line` is `label` and then a decimal number, perhaps after blanks, gives that number. */
bool hv_labelled_number(const char *line, const char *label, uint64_t *number);

/* The same, for the first such line of a file. `label` may be empty. */
bool hv_read_number(const char *path, const char *label, uint64_t *number);

#endif
