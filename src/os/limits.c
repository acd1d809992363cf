/* How much memory the process may use. */
#if defined(_AIX)
#define _ALL_SOURCE 1
#endif

#include "os/limits_cgroup.h"
#include "os/pages.h"

#include <sys/resource.h>
#include <unistd.h>

/* For a system that will not tell. */
#define ASSUMED_MEMORY ((uint64_t)1 << 30)

static uint64_t least_of(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t physical_memory(void)
{
#if defined(_AIX)
    long units = sysconf(_SC_AIX_REALMEM);
    uint64_t unit = 1024;
#elif defined(_SC_PHYS_PAGES)
    long units = sysconf(_SC_PHYS_PAGES);
    uint64_t unit = hv_base_page_bytes();
#else
    long units = 0;
    uint64_t unit = 0;
#endif
    return units > 0 ? (uint64_t)units * unit : ASSUMED_MEMORY;
}

static uint64_t resource_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    return limit.rlim_cur;
}

size_t hv_available_memory(void)
{
    uint64_t least = least_of(physical_memory(), resource_limit(RLIMIT_AS));
#if defined(__linux__) && !defined(_AIX)
    /* Elsewhere the data limit binds only the heap, not mappings, and may be low by default. */
    least = least_of(least, resource_limit(RLIMIT_DATA));
    least = least_of(least, hv_cgroup_memory_limit("/proc/self"));
#endif
    return (size_t)least_of(least, SIZE_MAX);
}
