/* The memory limit of the process's Linux control groups. */
#ifndef HOPVEC_OS_LIMITS_CGROUP_H
#define HOPVEC_OS_LIMITS_CGROUP_H

#include <stdint.h>

/* The least limit of its group and all visible ancestors, under version 1 or 2; UINT64_MAX if there
 * is none. `process` is the folder that holds "cgroup" and "mountinfo": /proc/self. */
uint64_t hv_cgroup_memory_limit(const char *process);

#endif
