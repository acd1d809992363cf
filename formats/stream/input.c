/* Opens and closes files to read. */
#include "formats/stream/input.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

FILE *input_open(const char *path, data_error *error)
{
    if (strcmp(path, "-") == 0)
        return stdin;
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        data_error_set(error, "%s: is a folder, not a file", path);
        return NULL;
    }
    FILE *file = fopen(path, "rb");
    if (!file)
        data_error_set(error, "%s: %s", path, strerror(errno));
    return file;
}

const char *input_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

void input_close(FILE *file)
{
    if (file && file != stdin)
        (void)fclose(file);
}
