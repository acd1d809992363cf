/* A stand-in for the part of AIX's header that hopvec uses. */
#ifndef HOPVEC_TESTS_AIX_VMINFO_H
#define HOPVEC_TESTS_AIX_VMINFO_H

#include <stdint.h>

#define VM_PAGE_INFO 5

struct vm_page_info {
    uint64_t addr;
    int64_t pagesize;
};

int vmgetinfo(void *out, int command, int size);

#endif
