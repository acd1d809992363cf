/* Pages on systems other than Linux and AIX: base pages alone. */
#if !defined(__linux__) && !defined(_AIX)
#undef _XOPEN_SOURCE /* It hides MAP_ANON. */
#endif

#include "os/pages.h"

#include "base/error.h"

#if !defined(__linux__) && !defined(_AIX)

#include <sys/mman.h>
#include <unistd.h>

size_t hv_base_page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

size_t hv_large_page_bytes(void)
{
    return hv_base_page_bytes();
}

hopvec_status hv_map_pages(size_t size, hopvec_pages mode, hv_mapping *mapping)
{
    if (mode == HOPVEC_PAGES_REQUIRE && hv_base_page_bytes() < 65536)
        return HV_FAIL(HOPVEC_UNSUPPORTED, "large pages are required, but hopvec can ask for them "
                                           "only on Linux and AIX: set pages to auto");
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (start == MAP_FAILED)
        return HV_FAIL(HOPVEC_NO_MEMORY, "the system refused %zu bytes of memory", size);
    *mapping = (hv_mapping){.start = start, .size = size, .page_bytes = hv_base_page_bytes()};
    return HOPVEC_OK;
}

void hv_unmap_pages(const hv_mapping *mapping)
{
    munmap(mapping->start, mapping->size);
}

size_t hv_obtained_page_bytes(const hv_mapping *mappings, size_t count)
{
    (void)mappings;
    (void)count;
    return hv_base_page_bytes();
}

#endif
