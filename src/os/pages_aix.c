/* Pages on AIX: MAP_ANON_64K, or else System V shared memory, which older releases can also put on
 * 64K pages. A call's success proves nothing there, so vmgetinfo checks every result. */
#if defined(_AIX)
#define _ALL_SOURCE 1
#endif

#include "os/pages.h"

#include "base/error.h"

#if defined(_AIX)

#include <pthread.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/vminfo.h>
#include <unistd.h>

#ifndef MAP_ANON_64K /* A binary built before AIX 7.3 TL1 may run on it. */
#define MAP_ANON_64K 0x400
#endif

#define LARGE_PAGE ((size_t)65536)

/* Each attachment takes this much address space and one of the CPU's few segment entries, so
 * mappings are cut from shared segments, in order. Untouched pages cost nothing. */
#define SEGMENT_BYTES ((size_t)256 << 20)

/* The first page of a segment. A mapping's `method` is its distance from here in pages, or 0 if it
 * came from mmap. */
typedef struct segment {
    pid_t owner; /* A forked child shares the segment, and must not cut from it or release it. */
    size_t size;
    size_t used;
    size_t mappings;
} segment;

static pthread_mutex_t segments_mutex = PTHREAD_MUTEX_INITIALIZER;
static segment *open_segment;

size_t hv_base_page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

size_t hv_large_page_bytes(void)
{
    return LARGE_PAGE;
}

static size_t page_bytes_at(const void *address)
{
    struct vm_page_info page = {.addr = (uintptr_t)address};
    if (vmgetinfo(&page, VM_PAGE_INFO, sizeof page) != 0)
        return hv_base_page_bytes();
    return (size_t)page.pagesize;
}

static bool is_large(char *start, size_t size)
{
    char *last = start + size - LARGE_PAGE;
    *(volatile char *)start = 0;
    *(volatile char *)last = 0;
    return page_bytes_at(start) >= LARGE_PAGE && page_bytes_at(last) >= LARGE_PAGE;
}

static char *map(size_t size, int flags)
{
    void *start =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static bool map_with_flag(size_t size, hv_mapping *mapping)
{
    char *whole = map(size + LARGE_PAGE, MAP_ANON_64K);
    if (!whole)
        return false;
    size_t head = (LARGE_PAGE - (uintptr_t)whole % LARGE_PAGE) % LARGE_PAGE;
    if (!is_large(whole + head, size)) {
        munmap(whole, size + LARGE_PAGE);
        return false;
    }
    if (head > 0)
        munmap(whole, head);
    munmap(whole + head + size, LARGE_PAGE - head);
    *mapping = (hv_mapping){.start = whole + head, .size = size, .page_bytes = LARGE_PAGE};
    return true;
}

static segment *attach_segment(size_t size)
{
    int id = shmget(IPC_PRIVATE, size, IPC_CREAT | S_IRUSR | S_IWUSR);
    if (id < 0)
        return NULL;
    struct shmid_ds request = {.shm_pagesize = LARGE_PAGE};
    shmctl(id, SHM_PAGESIZE, &request); /* If this is refused, LDR_CNTRL may still give them. */
    void *start = shmat(id, NULL, 0);
    shmctl(id, IPC_RMID, NULL); /* At once, so that it goes when the process does. */
    if ((intptr_t)start == -1)
        return NULL;
    if (!is_large(start, size)) {
        shmdt(start);
        return NULL;
    }
    *(segment *)start = (segment){.owner = getpid(), .size = size, .used = LARGE_PAGE};
    return start;
}

static void cut(segment *from, size_t size, hv_mapping *mapping)
{
    *mapping = (hv_mapping){.start = (char *)from + from->used,
                            .size = size,
                            .page_bytes = LARGE_PAGE,
                            .fork_unsafe = true,
                            .method = (int)(from->used / LARGE_PAGE)};
    from->used += size;
    from->mappings++;
}

static bool map_shared(size_t size, hv_mapping *mapping)
{
    pthread_mutex_lock(&segments_mutex);
    segment *from = open_segment;
    bool fits = from && from->owner == getpid() && size <= from->size - from->used;
    if (fits)
        cut(from, size, mapping);
    pthread_mutex_unlock(&segments_mutex);
    if (fits)
        return true;

    /* Attaching touches memory, so it happens outside the lock. */
    from = attach_segment(size < SEGMENT_BYTES ? SEGMENT_BYTES : size + LARGE_PAGE);
    if (!from)
        return false;
    cut(from, size, mapping);
    pthread_mutex_lock(&segments_mutex);
    open_segment = from;
    pthread_mutex_unlock(&segments_mutex);
    return true;
}

static void unmap_shared(const hv_mapping *mapping)
{
    segment *from = (segment *)((char *)mapping->start - (size_t)mapping->method * LARGE_PAGE);
    if (from->owner != getpid())
        return;
    disclaim64(mapping->start, mapping->size, DISCLAIM_ZEROMEM);
    pthread_mutex_lock(&segments_mutex);
    bool empty = --from->mappings == 0;
    if (empty && open_segment == from)
        open_segment = NULL;
    pthread_mutex_unlock(&segments_mutex);
    if (empty)
        shmdt(from);
}

static hopvec_status refused(size_t size)
{
    return HV_FAIL(HOPVEC_NO_MEMORY, "the system refused %zu bytes of memory", size);
}

hopvec_status hv_map_pages(size_t size, hopvec_pages mode, hv_mapping *mapping)
{
    if (size == 0 || size > SIZE_MAX - LARGE_PAGE)
        return refused(size);
    bool wanted = mode != HOPVEC_PAGES_OFF && size % LARGE_PAGE == 0;
    if (wanted && (map_with_flag(size, mapping) || map_shared(size, mapping)))
        return HOPVEC_OK;

    char *start = map(size, 0);
    if (!start)
        return refused(size);
    if (wanted && mode == HOPVEC_PAGES_REQUIRE && !is_large(start, size)) {
        munmap(start, size);
        return HV_FAIL(HOPVEC_UNSUPPORTED,
                       "large pages are required, but neither MAP_ANON_64K (AIX 7.3 TL1 or later) "
                       "nor shared memory gave 64K pages: check that `pagesize -a` lists 65536, "
                       "unset EXTSHM and start the program with "
                       "LDR_CNTRL=DATAPSIZE=64K@TEXTPSIZE=64K@STACKPSIZE=64K@SHMPSIZE=64K, or set "
                       "pages to auto");
    }
    /* AIX may promote well-used 4K pages later, so the size is left open. */
    *mapping = (hv_mapping){.start = start, .size = size};
    return HOPVEC_OK;
}

void hv_unmap_pages(const hv_mapping *mapping)
{
    if (mapping->method == 0)
        munmap(mapping->start, mapping->size);
    else
        unmap_shared(mapping);
}

/* Judges each mapping by its first page, since they fill from the front. */
size_t hv_obtained_page_bytes(const hv_mapping *mappings, size_t count)
{
    size_t large = 0, base = 0;
    for (size_t i = 0; i < count; i++) {
        if (mappings[i].page_bytes >= LARGE_PAGE || page_bytes_at(mappings[i].start) >= LARGE_PAGE)
            large += mappings[i].size;
        else
            base += mappings[i].size;
    }
    return large > base ? LARGE_PAGE : hv_base_page_bytes();
}

#endif
