/* Reading, writing and syncing files. These functions return 0 or an errno value. */
#ifndef HOPVEC_OS_FILE_H
#define HOPVEC_OS_FILE_H

#include "hopvec.h"

#include <sys/types.h>

#define HV_PATH_BYTES 4096

/* The system calls that move data, with their POSIX contracts. */
typedef struct hv_io {
    ssize_t (*read)(int fd, void *buffer, size_t size, off_t offset);
    ssize_t (*write)(int fd, const void *data, size_t size, off_t offset);
    int (*sync)(int fd); /* Of a file's bytes and size. */
    int (*truncate)(int fd, off_t size);
    int (*sync_all)(int fd); /* Of its link count too; or of a folder. */
} hv_io;

/* For tests: replaces those calls, or with NULL restores them. Call it while no file is in use. */
void hv_io_replace(const hv_io *io);

/* `*got` is less than `size` only at the end of the file. */
int hv_read_at(int fd, void *buffer, size_t size, uint64_t offset, size_t *got);
int hv_write_at(int fd, const void *data, size_t size, uint64_t offset);
int hv_sync(int fd);
int hv_sync_all(int fd);
int hv_truncate(int fd, uint64_t size);
int hv_size_of(int fd, uint64_t *size);

/* A hint to bring these bytes into the system's cache, where it takes hints. */
void hv_read_ahead(int fd, size_t size, uint64_t offset);

/* A host that has closed a standard stream may still print to it. This gives a file that took the
 * stream's number another, closed on exec; or closes it and gives -1. */
int hv_leave_standard_streams(int *fd);

/* Opens the folder that holds `path`, for the caller to close; or gives -1 if it may not be read.
 */
int hv_open_folder(const char *path, int *folder);

/* Makes the names in an open folder durable, where the system has a way to. */
int hv_sync_folder(int folder);

/* Cuts an absolute path to its folder. */
void hv_folder_of(const char *path, char folder[HV_PATH_BYTES]);

/* A path that survives chdir. With `resolve` the file must exist, and symbolic links are gone. */
int hv_absolute_path(const char *path, bool resolve, char absolute[HV_PATH_BYTES]);

/* Sets the message "name: could not <action>: <reason>" and gives the status that suits `error`. */
hopvec_status hv_system_failure(int error, const char *name, const char *action);

#endif
