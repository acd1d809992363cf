/* Finds the process's control group under each cgroup mount and reads the limits above it. */
#include "os/limits_cgroup.h"

#include "os/lines.h"

#include <stdio.h>
#include <string.h>

#if defined(__linux__)

#define PATH_BYTES 2048

/* Cuts the text at the next `separator` and returns what came before. Empty past the end. */
static char *next_field(char **text, char separator)
{
    char *field = *text, *end = strchr(field, separator);
    *text = end ? end + 1 : field + strlen(field);
    if (end)
        *end = '\0';
    return field;
}

static bool lists_memory(char *list)
{
    while (*list)
        if (strcmp(next_field(&list, ','), "memory") == 0)
            return true;
    return false;
}

/* mountinfo writes a blank or a backslash in a path as a backslash and three octal digits. */
static char *unescape(char *path)
{
    char *to = path;
    for (const char *from = path; *from; from++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return path;
}

static void open_in(hv_lines *lines, const char *folder, const char *name)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    hv_open_lines(lines, path);
}

/* The group's path within its hierarchy, or "" if it is unknown. */
static void find_group(const char *process, bool unified, char group[PATH_BYTES])
{
    hv_lines lines;
    open_in(&lines, process, "cgroup");
    group[0] = '\0';
    for (char *line; (line = hv_next_line(&lines));) {
        next_field(&line, ':');
        char *controllers = next_field(&line, ':');
        if (unified ? *controllers == '\0' : lists_memory(controllers))
            snprintf(group, PATH_BYTES, "%s", line);
    }
    hv_close_lines(&lines);
}

/* The part of `group` below the mount's root. A container's mount shows only its own part. */
static char *below_root(char *group, const char *root)
{
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(group, root, length) == 0 && (group[length] == '/' || group[length] == '\0'))
        return group + length;
    return NULL;
}

static uint64_t least_up_to(const char *mount, const char *group, const char *name, uint64_t least)
{
    for (size_t length = strlen(group);;) {
        char path[PATH_BYTES];
        uint64_t limit;
        int needed = snprintf(path, sizeof path, "%s%.*s/%s", mount, (int)length, group, name);
        if (needed < PATH_BYTES && hv_read_number(path, "", &limit) && limit < least)
            least = limit;
        if (length == 0)
            return least;
        while (--length > 0 && group[length] != '/')
            continue;
    }
}

/* A line is "ID PARENT DEVICE ROOT MOUNT OPTIONS... - TYPE SOURCE CONTROLLERS". */
static uint64_t least_in_mount(const char *process, char *line, uint64_t least)
{
    char *rest = strstr(line, " - ");
    if (!rest)
        return least;
    rest += 3;
    const char *type = next_field(&rest, ' ');
    next_field(&rest, ' ');
    bool unified = strcmp(type, "cgroup2") == 0;
    if (!unified && !(strcmp(type, "cgroup") == 0 && lists_memory(rest)))
        return least;

    for (int skipped = 0; skipped < 3; skipped++)
        next_field(&line, ' ');
    const char *root = unescape(next_field(&line, ' '));
    const char *mount = unescape(next_field(&line, ' '));
    char whole[PATH_BYTES];
    find_group(process, unified, whole);
    const char *group = below_root(whole, root);
    if (!group)
        return least;
    if (!unified)
        return least_up_to(mount, group, "memory.limit_in_bytes", least);
    /* Above memory.high the group is throttled, which is no place for a cache either. */
    return least_up_to(mount, group, "memory.high", least_up_to(mount, group, "memory.max", least));
}

uint64_t hv_cgroup_memory_limit(const char *process)
{
    uint64_t least = UINT64_MAX;
    hv_lines lines;
    open_in(&lines, process, "mountinfo");
    for (char *line; (line = hv_next_line(&lines));)
        least = least_in_mount(process, line, least);
    hv_close_lines(&lines);
    return least;
}

#endif
