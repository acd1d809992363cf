/* Pages on Linux: transparent huge pages, the hugetlb pool, and base pages of any size.
 * Nothing is believed until /proc/self/smaps shows it. */
#define _DEFAULT_SOURCE 1

#include "os/pages.h"

#include "base/error.h"
#include "os/lines.h"

#if defined(__linux__)

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#define TRANSPARENT "/sys/kernel/mm/transparent_hugepage"
#define POOL_FORMAT "/sys/kernel/mm/hugepages/hugepages-%zukB/nr_hugepages"
#define PATH_BYTES 96

/* Larger pages, such as Arm's 512 MB over 64K, are too coarse for a cache to grow by. */
#define LARGEST_USEFUL_PAGE ((size_t)32 << 20)
#define SMALLEST_POOL_PAGE ((size_t)1 << 20)
#define LARGE_BASE_PAGE 65536

/* Older C libraries lack these names. */
#define POOL_SIZE_SHIFT 26 /* MAP_HUGE_SHIFT */
#define ADVICE_POPULATE 23 /* MADV_POPULATE_WRITE, from Linux 5.14 */
#define ADVICE_COLLAPSE 25 /* MADV_COLLAPSE, from Linux 6.1 */

static atomic_size_t known_large_page_bytes;

size_t hv_base_page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t transparent_page_bytes(void)
{
    uint64_t bytes;
    return hv_read_number(TRANSPARENT "/hpage_pmd_size", "", &bytes) ? (size_t)bytes : 0;
}

static size_t find_large_page_bytes(void)
{
    size_t bytes = transparent_page_bytes();
    if (bytes > hv_base_page_bytes() && bytes <= LARGEST_USEFUL_PAGE)
        return bytes;
    for (bytes = SMALLEST_POOL_PAGE; bytes <= LARGEST_USEFUL_PAGE; bytes *= 2) {
        char path[PATH_BYTES];
        uint64_t reserved;
        snprintf(path, sizeof path, POOL_FORMAT, bytes / 1024);
        if (hv_read_number(path, "", &reserved))
            return bytes;
    }
    return hv_base_page_bytes();
}

size_t hv_large_page_bytes(void)
{
    size_t bytes = atomic_load_explicit(&known_large_page_bytes, memory_order_relaxed);
    if (bytes == 0) {
        /* Of two threads that race here, both must go on with the same answer. */
        size_t found = find_large_page_bytes();
        if (atomic_compare_exchange_strong(&known_large_page_bytes, &bytes, found))
            bytes = found;
    }
    return bytes;
}

/* Reads a setting such as "always [madvise] never". False if it is missing or inherits. */
static bool read_setting(const char *path, bool *enabled)
{
    hv_lines lines;
    hv_open_lines(&lines, path);
    const char *line = hv_next_line(&lines);
    bool decides = line && !strstr(line, "[inherit]");
    *enabled = decides && !strstr(line, "[never]");
    hv_close_lines(&lines);
    return decides;
}

/* Also gives the file that decides it: from Linux 6.8, each size can overrule the general one. */
static bool transparent_pages_enabled(char setting[PATH_BYTES])
{
    bool enabled;
    snprintf(setting, PATH_BYTES, TRANSPARENT "/hugepages-%zukB/enabled",
             hv_large_page_bytes() / 1024);
    if (!read_setting(setting, &enabled)) {
        snprintf(setting, PATH_BYTES, TRANSPARENT "/enabled");
        read_setting(setting, &enabled);
    }
    return enabled && prctl(PR_GET_THP_DISABLE, 0L, 0L, 0L, 0L) != 1 &&
           transparent_page_bytes() == hv_large_page_bytes();
}

/* ---- What was obtained ----------------------------------------------------------------------- */

typedef struct touched_bytes {
    double base;
    double large;
} touched_bytes;

/* The fraction of an area that lies in the mappings. The kernel merges areas that are alike. */
static double share_of_area(uintptr_t from, uintptr_t to, const hv_mapping *mappings, size_t count)
{
    uintptr_t shared = 0;
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = (uintptr_t)mappings[i].start, end = start + mappings[i].size;
        if (start < to && from < end)
            shared += (end < to ? end : to) - (start > from ? start : from);
    }
    return shared > 0 ? (double)shared / (double)(to - from) : 0;
}

static void count_line(const char *line, double share, touched_bytes *touched)
{
    uint64_t kilobytes;
    if (hv_labelled_number(line, "Rss:", &kilobytes)) {
        touched->base += share * 1024 * (double)kilobytes;
    } else if (hv_labelled_number(line, "AnonHugePages:", &kilobytes)) { /* Part of Rss. */
        touched->base -= share * 1024 * (double)kilobytes;
        touched->large += share * 1024 * (double)kilobytes;
    } else if (hv_labelled_number(line, "Private_Hugetlb:", &kilobytes) ||
               hv_labelled_number(line, "Shared_Hugetlb:", &kilobytes)) {
        touched->large += share * 1024 * (double)kilobytes;
    }
}

static touched_bytes count_touched(const hv_mapping *mappings, size_t count)
{
    uintptr_t last = 0;
    for (size_t i = 0; i < count; i++)
        if ((uintptr_t)mappings[i].start + mappings[i].size > last)
            last = (uintptr_t)mappings[i].start + mappings[i].size;

    touched_bytes touched = {0, 0};
    double share = 0;
    hv_lines lines;
    hv_open_lines(&lines, "/proc/self/smaps");
    for (char *line, *rest; (line = hv_next_line(&lines));) {
        uintptr_t from = (uintptr_t)strtoull(line, &rest, 16);
        if (*rest == '-' && from >= last)
            break;
        if (*rest == '-')
            share = share_of_area(from, (uintptr_t)strtoull(rest + 1, NULL, 16), mappings, count);
        else if (share > 0)
            count_line(line, share, &touched);
    }
    hv_close_lines(&lines);
    return touched;
}

size_t hv_obtained_page_bytes(const hv_mapping *mappings, size_t count)
{
    size_t alike = 0;
    while (alike < count && mappings[alike].page_bytes == mappings[0].page_bytes)
        alike++;
    if (count == 0)
        return hv_base_page_bytes();
    if (alike == count && mappings[0].page_bytes != 0)
        return mappings[0].page_bytes;
    touched_bytes touched = count_touched(mappings, count);
    return touched.large > touched.base ? hv_large_page_bytes() : hv_base_page_bytes();
}

/* ---- Mapping --------------------------------------------------------------------------------- */

static void *map(size_t size, int flags)
{
    void *start =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static hopvec_status refused(size_t size)
{
    return HV_FAIL(HOPVEC_NO_MEMORY, "the system refused %zu bytes of memory", size);
}

static hopvec_status map_base(size_t size, hv_mapping *mapping)
{
    void *start = map(size, 0);
    if (!start)
        return refused(size);
    madvise(start, size, MADV_NOHUGEPAGE); /* Fails only where there are none to refuse. */
    *mapping = (hv_mapping){.start = start, .size = size, .page_bytes = hv_base_page_bytes()};
    return HOPVEC_OK;
}

/* Mapping reserves pool pages, but a cgroup is charged only at the first touch, and answers with
 * SIGBUS. When the kernel does the touching, that is an error instead. */
static bool obtain_pool_pages(char *start, size_t size)
{
    if (madvise(start, size, ADVICE_POPULATE) == 0)
        return true;
    if (errno != EINVAL)
        return false;
    for (size_t at = 0; at < size; at += hv_large_page_bytes()) /* Any call that writes will do. */
        if (uname((struct utsname *)(start + at)) != 0)
            return false;
    return true;
}

static bool map_pool(size_t size, hv_mapping *mapping)
{
    size_t large = hv_large_page_bytes();
    void *start = map(size, MAP_HUGETLB | __builtin_ctzll(large) << POOL_SIZE_SHIFT);
    if (!start)
        return false;
    if (!obtain_pool_pages(start, size)) {
        munmap(start, size);
        return false;
    }
    *mapping = (hv_mapping){.start = start, .size = size, .page_bytes = large, .fork_unsafe = true};
    return true;
}

static bool is_all_large(const hv_mapping *mapping)
{
    for (size_t at = 0; at < mapping->size; at += hv_large_page_bytes())
        ((volatile char *)mapping->start)[at] = 0;
    if (count_touched(mapping, 1).large >= (double)mapping->size)
        return true;
    /* A fault settles for base pages when memory is fragmented; this tries harder. */
    return madvise(mapping->start, mapping->size, ADVICE_COLLAPSE) == 0 &&
           count_touched(mapping, 1).large >= (double)mapping->size;
}

/* Sets `page_bytes` only if asked to verify, and every page is large. */
static hopvec_status map_transparent(size_t size, bool verify, hv_mapping *mapping)
{
    size_t large = hv_large_page_bytes(), padded = size + large + hv_base_page_bytes();
    char *whole = padded > size ? map(padded, 0) : NULL;
    if (!whole)
        return refused(size);
    /* Until they are cut off, the margins keep the kernel from merging it with a neighbour. */
    size_t head = large - (uintptr_t)whole % large;
    *mapping = (hv_mapping){.start = whole + head, .size = size};
    madvise(mapping->start, size, MADV_HUGEPAGE);
    if (verify && is_all_large(mapping))
        mapping->page_bytes = large;
    munmap(whole, head);
    munmap(whole + head + size, padded - head - size);
    return HOPVEC_OK;
}

static hopvec_status map_required(size_t size, hv_mapping *mapping)
{
    size_t large = hv_large_page_bytes();
    if (large == hv_base_page_bytes())
        return HV_FAIL(HOPVEC_UNSUPPORTED,
                       "large pages are required, but this system shows none: use a kernel with "
                       "CONFIG_TRANSPARENT_HUGEPAGE or CONFIG_HUGETLBFS and mount /sys, or set "
                       "pages to auto");
    if (map_pool(size, mapping))
        return HOPVEC_OK;
    char setting[PATH_BYTES];
    bool enabled = transparent_pages_enabled(setting);
    if (enabled) {
        hv_mapping attempt;
        HV_TRY(map_transparent(size, true, &attempt));
        if (attempt.page_bytes == large) {
            *mapping = attempt;
            return HOPVEC_OK;
        }
        hv_unmap_pages(&attempt);
    }
    return HV_FAIL(HOPVEC_UNSUPPORTED,
                   "large pages are required, but the hugetlb pool lacks %zu free pages of %zu kB "
                   "that this cgroup may use, and transparent huge pages %s: reserve enough for "
                   "the cache in " POOL_FORMAT ", or write madvise to %s, or set pages to auto",
                   size / large, large / 1024, enabled ? "were not granted" : "are disabled",
                   large / 1024, enabled ? TRANSPARENT "/defrag" : setting);
}

hopvec_status hv_map_pages(size_t size, hopvec_pages mode, hv_mapping *mapping)
{
    size_t base = hv_base_page_bytes(), large = hv_large_page_bytes();
    if (mode == HOPVEC_PAGES_OFF || size % large != 0)
        return map_base(size, mapping);
    if (mode == HOPVEC_PAGES_REQUIRE && base < LARGE_BASE_PAGE)
        return map_required(size, mapping);
    if (large == base)
        return map_base(size, mapping);
    /* The pool comes second: it may be meant for another program, and a forked child that writes
     * to a pool page dies if none is left for its copy. */
    char setting[PATH_BYTES];
    if (transparent_pages_enabled(setting))
        return map_transparent(size, false, mapping);
    return map_pool(size, mapping) ? HOPVEC_OK : map_base(size, mapping);
}

void hv_unmap_pages(const hv_mapping *mapping)
{
    munmap(mapping->start, mapping->size);
}

#endif
