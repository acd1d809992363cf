/* A line reader over one fixed buffer. */
#include "os/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if defined(__linux__) /* No other system keeps its settings in such files. */

void hv_open_lines(hv_lines *lines, const char *path)
{
    lines->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    lines->start = lines->end = 0;
}

void hv_close_lines(hv_lines *lines)
{
    if (lines->descriptor >= 0)
        close(lines->descriptor);
    lines->descriptor = -1;
}

/* Moves the unread text to the front and reads more after it. Closes the file at its end. */
static void refill(hv_lines *lines)
{
    lines->end -= lines->start;
    memmove(lines->text, lines->text + lines->start, lines->end);
    lines->start = 0;
    ssize_t got = read(lines->descriptor, lines->text + lines->end, HV_LINE_LIMIT - 1 - lines->end);
    if (got > 0) {
        lines->end += (size_t)got;
    } else if (got == 0 || errno != EINTR) {
        if (lines->end > 0)
            lines->text[lines->end++] = '\n';
        hv_close_lines(lines);
    }
}

char *hv_next_line(hv_lines *lines)
{
    for (bool too_long = false;;) {
        char *line = lines->text + lines->start;
        char *newline = memchr(line, '\n', lines->end - lines->start);
        if (newline) {
            *newline = '\0';
            lines->start = (size_t)(newline + 1 - lines->text);
            if (!too_long)
                return line;
            too_long = false;
        } else if (lines->descriptor < 0) {
            return NULL;
        } else if (lines->end - lines->start == HV_LINE_LIMIT - 1) {
            too_long = true;
            lines->start = lines->end;
        } else {
            refill(lines);
        }
    }
}

bool hv_labelled_number(const char *line, const char *label, uint64_t *number)
{
    size_t length = strlen(label);
    if (strncmp(line, label, length) != 0)
        return false;
    const char *digits = line + length + strspn(line + length, " \t");
    if (*digits < '0' || *digits > '9')
        return false;
    *number = strtoull(digits, NULL, 10);
    return true;
}

bool hv_read_number(const char *path, const char *label, uint64_t *number)
{
    hv_lines lines;
    hv_open_lines(&lines, path);
    const char *line;
    while ((line = hv_next_line(&lines)) && !hv_labelled_number(line, label, number))
        continue;
    hv_close_lines(&lines);
    return line != NULL;
}

#endif
