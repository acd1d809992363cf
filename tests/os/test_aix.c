/* The AIX code, compiled here against stand-ins for its system calls. This tests its logic, and
 * says nothing of how AIX itself behaves. */
#define _DEFAULT_SOURCE 1

#include "hopvec.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/systemcfg.h>
#include <sys/vminfo.h>
#include <unistd.h>

#include <cmocka.h>

#define MEGABYTE ((size_t)1 << 20)
#define MAX_AREAS 16

typedef enum answer {
    HONOURED,
    IGNORED,
    REFUSED
} answer;

typedef struct area {
    char *real, *start;
    size_t size, mapped;
    int64_t page;
} area;

typedef struct machine {
    answer flag, page_request;
    bool no_segments, no_attaching, no_page_info;
    size_t misalignment;
    pid_t pid;

    area areas[MAX_AREAS];
    size_t area_count, segment_size, disclaimed;
    int64_t segment_page;
    int ids; /* Made and not yet removed. */
} machine;

static machine fake;
struct fake_configuration _system_configuration;

static void *new_area(size_t size, int64_t page, size_t misalignment)
{
    assert_true(fake.area_count < MAX_AREAS);
    char *real = mmap(NULL, size + MEGABYTE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(real, MAP_FAILED);
    char *start = real + (65536 - (uintptr_t)real % 65536) + misalignment;
    fake.areas[fake.area_count++] = (area){real, start, size, size, page};
    return start;
}

static area *area_at(uintptr_t address)
{
    area *found = fake.areas;
    while (address - (uintptr_t)found->start >= found->size && found < fake.areas + MAX_AREAS - 1)
        found++;
    assert_true(found->mapped > 0);
    return found;
}

static size_t mapped_bytes(void)
{
    size_t sum = 0;
    for (size_t i = 0; i < fake.area_count; i++)
        sum += fake.areas[i].mapped;
    return sum;
}

static void boot(machine description)
{
    assert_int_equal(mapped_bytes(), 0);
    assert_int_equal(fake.ids, 0);
    for (size_t i = 0; i < fake.area_count; i++)
        munmap(fake.areas[i].real, fake.areas[i].size + MEGABYTE);
    fake = description;
}

static void *fake_mmap(size_t size, int flags)
{
    assert_true(flags & MAP_PRIVATE);
    if (flags & 0x400 && fake.flag == REFUSED)
        return MAP_FAILED;
    return new_area(size, flags & 0x400 && fake.flag == HONOURED ? 65536 : 4096, fake.misalignment);
}

static int fake_munmap(void *start, size_t size)
{
    area *of = area_at((uintptr_t)start);
    assert_in_range(size, 1, of->mapped);
    of->mapped -= size;
    return 0;
}

int vmgetinfo(void *out, int command, int size)
{
    struct vm_page_info *page = out;
    assert_true(command == VM_PAGE_INFO && size == sizeof *page);
    page->pagesize = area_at(page->addr)->page;
    return fake.no_page_info ? -1 : 0;
}

int shmget(int key, size_t size, int flags)
{
    assert_true(key == IPC_PRIVATE && flags == (IPC_CREAT | 0600));
    fake.segment_size = size;
    fake.segment_page = 4096;
    return fake.no_segments ? -1 : fake.ids++;
}

int shmctl(int id, int command, struct shmid_ds *request)
{
    assert_int_equal(id, fake.ids - 1);
    if (command == IPC_RMID)
        fake.ids--;
    else if (command == SHM_PAGESIZE && fake.page_request == HONOURED)
        fake.segment_page = request->shm_pagesize;
    return command == SHM_PAGESIZE && fake.page_request == REFUSED ? -1 : 0;
}

void *shmat(int id, const void *at, int flags)
{
    assert_true(id == fake.ids - 1 && !at && !flags);
    return fake.no_attaching ? MAP_FAILED : new_area(fake.segment_size, fake.segment_page, 0);
}

int shmdt(const void *start)
{
    area *of = area_at((uintptr_t)start);
    assert_ptr_equal(start, of->start);
    of->mapped = 0;
    return 0;
}

int disclaim64(void *start, size_t size, unsigned long flags)
{
    assert_true(area_at((uintptr_t)start) == area_at((uintptr_t)start + size - 1));
    assert_int_equal(flags, DISCLAIM_ZEROMEM);
    fake.disclaimed += size;
    return 0;
}

#define _AIX 1
#define _SC_AIX_REALMEM (-1)
#undef mmap
#define mmap(at, size, protection, flags, file, offset) fake_mmap(size, flags)
#define munmap fake_munmap
#define getpid() fake.pid
#define sysconf(name) ((name) == _SC_AIX_REALMEM ? 2048L : 4096L)

#include "os/cpu.c"       /* NOLINT(bugprone-suspicious-include) */
#include "os/limits.c"    /* NOLINT(bugprone-suspicious-include) */
#include "os/pages_aix.c" /* NOLINT(bugprone-suspicious-include) */

static hv_mapping mapped(size_t size, hopvec_pages mode, size_t page)
{
    hv_mapping mapping = {0};
    assert_int_equal(hv_map_pages(size, mode, &mapping), HOPVEC_OK);
    assert_int_equal(mapping.size, size);
    assert_int_equal(hv_obtained_page_bytes(&mapping, 1), page);
    assert_int_equal((uintptr_t)mapping.start % page, 0);
    assert_ptr_equal(area_at((uintptr_t)mapping.start),
                     area_at((uintptr_t)mapping.start + size - 1));
    assert_int_equal(fake.ids, 0);
    return mapping;
}

static void expect_pages(size_t size, hopvec_pages mode, size_t page, size_t address_space)
{
    hv_mapping mapping = mapped(size, mode, page);
    assert_int_equal(mapped_bytes(), address_space);
    hv_unmap_pages(&mapping);
    assert_int_equal(mapped_bytes(), 0);
}

static void the_flag_is_honoured(void **state)
{
    (void)state;
    for (size_t misalignment = 0; misalignment < 65536; misalignment += 4096) {
        boot((machine){.flag = HONOURED, .misalignment = misalignment});
        expect_pages(MEGABYTE, HOPVEC_PAGES_AUTO, 65536, MEGABYTE);
        expect_pages(65536, HOPVEC_PAGES_REQUIRE, 65536, 65536);
        expect_pages(MEGABYTE, HOPVEC_PAGES_OFF, 4096, MEGABYTE);
        expect_pages(16384, HOPVEC_PAGES_REQUIRE, 4096, 16384);
        assert_int_equal(fake.segment_size, 0);
    }
}

static void shared_memory_serves_if_the_flag_is_ignored_or_refused(void **state)
{
    (void)state;
    for (answer flag = IGNORED; flag <= REFUSED; flag++) {
        boot((machine){.flag = flag});
        expect_pages(MEGABYTE, HOPVEC_PAGES_OFF, 4096, MEGABYTE);
        expect_pages(MEGABYTE, HOPVEC_PAGES_AUTO, 65536, SEGMENT_BYTES);
        expect_pages(MEGABYTE, HOPVEC_PAGES_REQUIRE, 65536, SEGMENT_BYTES);
        expect_pages(SEGMENT_BYTES, HOPVEC_PAGES_AUTO, 65536, SEGMENT_BYTES + 65536);
    }
}

static void with_neither_auto_takes_4k_and_require_advises(void **state)
{
    (void)state;
    static const machine machines[] = {
        {.flag = IGNORED, .page_request = IGNORED}, {.flag = REFUSED, .page_request = REFUSED},
        {.flag = IGNORED, .no_segments = true},     {.flag = REFUSED, .no_attaching = true},
        {.flag = HONOURED, .no_page_info = true},
    };
    for (size_t i = 0; i < sizeof machines / sizeof *machines; i++) {
        boot(machines[i]);
        expect_pages(MEGABYTE, HOPVEC_PAGES_AUTO, 4096, MEGABYTE);
        hv_mapping mapping;
        assert_int_equal(hv_map_pages(MEGABYTE, HOPVEC_PAGES_REQUIRE, &mapping),
                         HOPVEC_UNSUPPORTED);
        assert_non_null(strstr(hopvec_last_error(), "LDR_CNTRL"));
        assert_int_equal(mapped_bytes(), 0);
    }
}

static void mappings_share_few_segments(void **state)
{
    (void)state;
    enum {
        COUNT = 200
    };
    boot((machine){.flag = REFUSED});
    hv_mapping mappings[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        mappings[i] = mapped(2 * MEGABYTE, HOPVEC_PAGES_AUTO, 65536);
        for (size_t j = 0; j < i; j++)
            assert_true((uintptr_t)mappings[i].start - (uintptr_t)mappings[j].start >=
                        2 * MEGABYTE);
    }
    assert_int_equal(mapped_bytes(), 2 * SEGMENT_BYTES);
    for (size_t i = 1; i < COUNT; i++)
        hv_unmap_pages(&mappings[i]);
    assert_int_equal(fake.disclaimed, 2 * MEGABYTE * (COUNT - 1));
    assert_int_equal(mapped_bytes(), SEGMENT_BYTES);
    hv_unmap_pages(&mappings[0]);
    assert_int_equal(mapped_bytes(), 0);
}

static void a_forked_child_leaves_its_parents_segment_alone(void **state)
{
    (void)state;
    boot((machine){.flag = REFUSED, .pid = 10});
    hv_mapping parents = mapped(MEGABYTE, HOPVEC_PAGES_AUTO, 65536);
    fake.pid = 11;
    hv_unmap_pages(&parents);
    assert_int_equal(fake.disclaimed, 0);
    hv_mapping childs = mapped(MEGABYTE, HOPVEC_PAGES_AUTO, 65536);
    assert_int_equal(mapped_bytes(), 2 * SEGMENT_BYTES);
    hv_unmap_pages(&childs);
    fake.pid = 10;
    hv_unmap_pages(&parents);
    assert_int_equal(mapped_bytes(), 0);
}

static void each_cpu_gets_its_kernels(void **state)
{
    (void)state;
    const unsigned both = HV_CPU_POWER8 | HV_CPU_POWER9;
    const unsigned by_generation[] = {0, HV_CPU_POWER8, both, both, both}; /* POWER7 to 11. */
    for (int i = 0; i < 5; i++) {
        _system_configuration = (struct fake_configuration){0x8000 << i, 2};
        assert_int_equal(detect(), by_generation[i]);
        _system_configuration.vmx_version = 0;
        assert_int_equal(detect(), 0);
    }
}

static void real_memory_is_in_kilobytes(void **state)
{
    (void)state;
    assert_int_equal(hv_available_memory(), 2 * MEGABYTE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_flag_is_honoured),
        cmocka_unit_test(shared_memory_serves_if_the_flag_is_ignored_or_refused),
        cmocka_unit_test(with_neither_auto_takes_4k_and_require_advises),
        cmocka_unit_test(mappings_share_few_segments),
        cmocka_unit_test(a_forked_child_leaves_its_parents_segment_alone),
        cmocka_unit_test(each_cpu_gets_its_kernels),
        cmocka_unit_test(real_memory_is_in_kilobytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
