/* Making a scratch file. */
#include "os/scratch.h"

#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATTERN "/hopvec-scratch-XXXXXX"

int hv_open_scratch(const char *path, int *fd)
{
    char absolute[HV_PATH_BYTES], folder[HV_PATH_BYTES], name[HV_PATH_BYTES + sizeof PATTERN];
    int error = hv_absolute_path(path, false, absolute);
    if (error)
        return error;
    hv_folder_of(absolute, folder);
    snprintf(name, sizeof name, "%s" PATTERN, folder);
    if ((*fd = mkstemp(name)) < 0)
        return errno;
    if (unlink(name) != 0 || fcntl(*fd, F_SETFD, FD_CLOEXEC) != 0)
        return errno;
    return hv_leave_standard_streams(fd);
}
