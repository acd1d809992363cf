/* A file for temporary data. It has no name, so it goes with its descriptor or its process. */
#ifndef HOPVEC_OS_SCRATCH_H
#define HOPVEC_OS_SCRATCH_H

/* Opens one in the folder of `path`, for its owner alone. Gives 0 or an errno. */
int hv_open_scratch(const char *path, int *fd);

#endif
