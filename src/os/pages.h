/* Memory straight from the system, on large pages where it has them. */
#ifndef HOPVEC_OS_PAGES_H
#define HOPVEC_OS_PAGES_H

#include "hopvec.h"

typedef struct hv_mapping {
    void *start;
    size_t size;
    size_t page_bytes; /* Known for certain when mapped, or 0 if only a later look can tell. */
    bool fork_unsafe;  /* A forked child would share it, or could be killed for using it. */
    int method;        /* Private to the implementation. */
} hv_mapping;

size_t hv_base_page_bytes(void);

/* Mappings get large pages only if their size is a multiple of this. It is the base page size if
 * the system has nothing larger. */
size_t hv_large_page_bytes(void);

/* Maps exactly `size` bytes, a multiple of the base page size, private to the process (a forked
 * child gets its own copy where the system allows). A size that is no multiple of
 * hv_large_page_bytes() gets base pages in every mode. Otherwise HOPVEC_PAGES_REQUIRE verifies the
 * pages, and fails with HOPVEC_UNSUPPORTED and set-up advice; 64K base pages count as large. */
hopvec_status hv_map_pages(size_t size, hopvec_pages mode, hv_mapping *mapping);

void hv_unmap_pages(const hv_mapping *mapping);

/* The page size that backs most of the touched bytes of these mappings. Slow. */
size_t hv_obtained_page_bytes(const hv_mapping *mappings, size_t count);

/* The least of physical memory and the process's cgroup and resource limits. */
size_t hv_available_memory(void);

#endif
