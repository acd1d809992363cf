/* The Linux page code on made-up machines. It is compiled here against stand-ins for the system
 * calls, which describe their one mapping in a made-up /proc/self/smaps. */
#define _DEFAULT_SOURCE 1

#include "tree.h"

#include "os/lines.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#define MEGABYTE ((size_t)1 << 20)

typedef struct machine {
    size_t base_page;
    size_t pool_page, pool_bytes;
    size_t granted_bytes; /* How much of an advised area becomes large at the first touch. */
    bool can_collapse;
    bool disabled_for_process;
    size_t
        pool_pages_barred; /* By the cgroup, from the end of a mapping. Touching one is SIGBUS. */
    bool cannot_populate;  /* Before Linux 5.14. */

    size_t mapped_bytes;
    int last_advice;
    char *pool_end;
} machine;

static machine fake;
static char address_space[80 * MEGABYTE];

static void describe(void *start, size_t size, size_t rss, size_t transparent, size_t pool)
{
    plant("proc/self/smaps",
          "1000-2000 rw-p 00000000 00:00 0\nRss: 99999 kB\nAnonHugePages: 99999 kB\n"
          "%" PRIxPTR "-%" PRIxPTR " rw-p 00000000 00:00 0\n"
          "Rss: %zu kB\nAnonymous: %zu kB\nAnonHugePages: %zu kB\nPrivate_Hugetlb: %zu kB\n",
          (uintptr_t)start, (uintptr_t)start + size, rss / 1024, rss / 1024, transparent / 1024,
          pool / 1024);
}

static void *fake_mmap(size_t size, int flags)
{
    char *start = address_space + (fake.base_page - (uintptr_t)address_space % fake.base_page);
    if (flags & MAP_HUGETLB) {
        if ((size_t)1 << (flags >> 26 & 63) != fake.pool_page || size > fake.pool_bytes)
            return MAP_FAILED;
        describe(start, size, 0, 0, size);
        fake.pool_end = start + size;
    }
    fake.mapped_bytes += size;
    return start;
}

static int fake_munmap(void *start, size_t size)
{
    assert_true(size > 0 && (uintptr_t)start % fake.base_page == 0);
    fake.mapped_bytes -= size;
    return 0;
}

static int fake_touch(const void *address)
{
    errno = EFAULT;
    return (const char *)address < fake.pool_end - fake.pool_pages_barred * fake.pool_page ? 0 : -1;
}

static int fake_madvise(void *start, size_t size, int advice)
{
    errno = EINVAL;
    if (advice == 23) /* MADV_POPULATE_WRITE */
        return fake.cannot_populate ? -1 : fake_touch((char *)start + size - 1);
    fake.last_advice = advice;
    size_t large = size < fake.granted_bytes ? size : fake.granted_bytes;
    if (advice != MADV_HUGEPAGE)
        large = advice != MADV_NOHUGEPAGE && fake.can_collapse ? size : 0;
    describe(start, size, size, large, 0);
    return 0; /* Whatever came of it, as under an emulator. */
}

#undef mmap
#define mmap(at, size, protection, flags, file, offset) fake_mmap(size, flags)
#define munmap fake_munmap
#define madvise fake_madvise
#define uname(buffer) fake_touch(buffer)
#define prctl(...) ((int)fake.disabled_for_process)
#define sysconf(name) ((long)fake.base_page)
#define hv_open_lines(lines, path) hv_open_lines(lines, &(path)[1])
#define hv_read_number(path, label, number) hv_read_number(&(path)[1], label, number)

#include "os/pages_linux.c" /* NOLINT(bugprone-suspicious-include) */

#define ENABLED "always [madvise] never"
#define DISABLED "always madvise [never]"

static void boot(machine description, size_t transparent_page, const char *setting)
{
    fake = description;
    known_large_page_bytes = 0;
    if (transparent_page) {
        plant("sys/kernel/mm/transparent_hugepage/hpage_pmd_size", "%zu\n", transparent_page);
        plant("sys/kernel/mm/transparent_hugepage/enabled", "%s\n", setting);
    }
    if (fake.pool_page) {
        char path[96];
        snprintf(path, sizeof path, "." POOL_FORMAT, fake.pool_page / 1024);
        plant(path, "%zu\n", fake.pool_bytes / fake.pool_page);
    }
}

/* The page size that two large pages' worth of memory gets, or 0 if it is refused. */
static size_t obtained(hopvec_pages mode)
{
    hv_mapping mapping;
    size_t size = 2 * hv_large_page_bytes(), page = 0;
    hopvec_status status = hv_map_pages(size, mode, &mapping);
    if (status == HOPVEC_OK) {
        assert_int_equal(fake.mapped_bytes, size);
        if (mapping.page_bytes == 0)
            assert_int_equal((uintptr_t)mapping.start % hv_large_page_bytes(), 0);
        page = hv_obtained_page_bytes(&mapping, 1);
        mapping.page_bytes = 0;
        assert_int_equal(hv_obtained_page_bytes(&mapping, 1), page);
        hv_unmap_pages(&mapping);
    } else {
        assert_int_equal(status, HOPVEC_UNSUPPORTED);
    }
    assert_int_equal(fake.mapped_bytes, 0);
    return page;
}

static void expect_refusal(const char *advice)
{
    assert_int_equal(obtained(HOPVEC_PAGES_REQUIRE), 0);
    assert_non_null(strstr(hopvec_last_error(), advice));
}

static void transparent_pages_granted(void **state)
{
    (void)state;
    boot((machine){.base_page = 4096, .granted_bytes = SIZE_MAX}, 2 * MEGABYTE, ENABLED);
    assert_int_equal(obtained(HOPVEC_PAGES_AUTO), 2 * MEGABYTE);
    assert_int_equal(obtained(HOPVEC_PAGES_REQUIRE), 2 * MEGABYTE);
    assert_int_equal(obtained(HOPVEC_PAGES_OFF), 4096);
    assert_int_equal(fake.last_advice, MADV_NOHUGEPAGE);
}

static void advice_ignored(void **state)
{
    (void)state;
    boot((machine){.base_page = 4096}, 2 * MEGABYTE, ENABLED);
    assert_int_equal(obtained(HOPVEC_PAGES_AUTO), 4096);
    expect_refusal("were not granted");
    fake.granted_bytes = 2 * MEGABYTE; /* Half is not enough. */
    expect_refusal("hugepages-2048kB/nr_hugepages");
    fake.can_collapse = true;
    assert_int_equal(obtained(HOPVEC_PAGES_REQUIRE), 2 * MEGABYTE);
}

static void transparent_pages_disabled(void **state)
{
    (void)state;
    boot((machine){.base_page = 4096}, 2 * MEGABYTE, DISABLED);
    assert_int_equal(obtained(HOPVEC_PAGES_AUTO), 4096);
    expect_refusal("transparent_hugepage/enabled");
    boot((machine){.base_page = 4096, .disabled_for_process = true}, 2 * MEGABYTE, ENABLED);
    expect_refusal("are disabled");
}

static void the_pool_serves_until_it_is_empty(void **state)
{
    (void)state;
    boot((machine){.base_page = 4096, .pool_page = 2 * MEGABYTE, .pool_bytes = 4 * MEGABYTE},
         2 * MEGABYTE, DISABLED);
    assert_int_equal(obtained(HOPVEC_PAGES_AUTO), 2 * MEGABYTE);
    assert_int_equal(obtained(HOPVEC_PAGES_REQUIRE), 2 * MEGABYTE);
    assert_int_equal(obtained(HOPVEC_PAGES_OFF), 4096);
    fake.pool_bytes = 2 * MEGABYTE;
    assert_int_equal(obtained(HOPVEC_PAGES_AUTO), 4096);
    expect_refusal("lacks 2 free pages of 2048 kB");
}

static void a_cgroup_bars_pages_that_the_pool_has(void **state)
{
    (void)state;
    boot((machine){.base_page = 4096, .pool_page = 2 * MEGABYTE, .pool_bytes = 8 * MEGABYTE},
         2 * MEGABYTE, DISABLED);
    for (int is_old = 0; is_old < 2; is_old++) {
        fake.cannot_populate = is_old;
        for (fake.pool_pages_barred = 2; fake.pool_pages_barred; fake.pool_pages_barred--) {
            assert_int_equal(obtained(HOPVEC_PAGES_AUTO), 4096);
            expect_refusal("cgroup");
        }
        assert_int_equal(obtained(HOPVEC_PAGES_AUTO), 2 * MEGABYTE);
    }
}

static void the_setting_of_the_page_size_overrules_the_general_one(void **state)
{
    (void)state;
    static const char *const general[] = {DISABLED, ENABLED};
    static const char *const own[] = {
        "always inherit madvise [never]", "always [inherit] madvise never",
        "always inherit [madvise] never", "[always] inherit madvise never"};
    for (size_t on = 0; on < 2; on++) {
        for (size_t nth = 0; nth < 4; nth++) {
            bool enabled = nth == 1 ? on : nth > 1;
            boot((machine){.base_page = 4096,
                           .pool_page = 2 * MEGABYTE,
                           .granted_bytes = enabled ? SIZE_MAX : 0},
                 2 * MEGABYTE, general[on]);
            plant("sys/kernel/mm/transparent_hugepage/hugepages-2048kB/enabled", "%s\n", own[nth]);
            if (enabled)
                assert_int_equal(obtained(HOPVEC_PAGES_REQUIRE), 2 * MEGABYTE);
            else
                expect_refusal(nth ? "transparent_hugepage/enabled" : "hugepages-2048kB/enabled");
            fake.pool_bytes = enabled ? 0 : 4 * MEGABYTE;
            assert_int_equal(obtained(HOPVEC_PAGES_AUTO), 2 * MEGABYTE);
        }
    }
}

static void power_with_the_hash_mmu(void **state)
{
    (void)state;
    boot((machine){.base_page = 65536, .granted_bytes = SIZE_MAX}, 16 * MEGABYTE, ENABLED);
    assert_int_equal(obtained(HOPVEC_PAGES_AUTO), 16 * MEGABYTE);
    fake.granted_bytes = 0;
    assert_int_equal(obtained(HOPVEC_PAGES_REQUIRE), 65536);
}

static void arm_whose_transparent_pages_are_too_large(void **state)
{
    (void)state;
    boot((machine){.base_page = 65536, .pool_page = 2 * MEGABYTE, .pool_bytes = 8 * MEGABYTE},
         512 * MEGABYTE, ENABLED);
    assert_int_equal(obtained(HOPVEC_PAGES_AUTO), 2 * MEGABYTE);
}

static void nothing_but_base_pages(void **state)
{
    (void)state;
    boot((machine){.base_page = 4096}, 0, NULL);
    assert_int_equal(obtained(HOPVEC_PAGES_AUTO), 4096);
    expect_refusal("CONFIG_TRANSPARENT_HUGEPAGE");
    boot((machine){.base_page = 65536}, 0, NULL);
    assert_int_equal(obtained(HOPVEC_PAGES_REQUIRE), 65536);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tree_test(transparent_pages_granted),
        tree_test(advice_ignored),
        tree_test(transparent_pages_disabled),
        tree_test(the_pool_serves_until_it_is_empty),
        tree_test(power_with_the_hash_mmu),
        tree_test(arm_whose_transparent_pages_are_too_large),
        tree_test(nothing_but_base_pages),
        tree_test(a_cgroup_bars_pages_that_the_pool_has),
        tree_test(the_setting_of_the_page_size_overrules_the_general_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
