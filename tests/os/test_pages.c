/* Pages from the real system, whatever it has. */
#include "os/pages.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static hv_mapping touched(size_t size, hopvec_pages mode)
{
    hv_mapping mapping;
    assert_int_equal(hv_map_pages(size, mode, &mapping), HOPVEC_OK);
    assert_int_equal(mapping.size, size);
    memset(mapping.start, 1, size);
    return mapping;
}

static void off_gives_base_pages(void **state)
{
    (void)state;
    hv_mapping mapping = touched(2 * hv_large_page_bytes(), HOPVEC_PAGES_OFF);
    assert_int_equal(hv_obtained_page_bytes(&mapping, 1), hv_base_page_bytes());
    mapping.page_bytes = 0; /* Makes it ask the system. */
    assert_int_equal(hv_obtained_page_bytes(&mapping, 1), hv_base_page_bytes());
    hv_unmap_pages(&mapping);
}

static void a_small_mapping_costs_no_large_page(void **state)
{
    (void)state;
    hv_mapping mapping = touched(3 * hv_base_page_bytes(), HOPVEC_PAGES_AUTO);
    assert_int_equal(hv_obtained_page_bytes(&mapping, 1), hv_base_page_bytes());
    assert_int_equal(hv_obtained_page_bytes(NULL, 0), hv_base_page_bytes());
    hv_unmap_pages(&mapping);
}

static void require_delivers_or_advises(void **state)
{
    (void)state;
    hv_mapping mapping;
    hopvec_status status = hv_map_pages(2 * hv_large_page_bytes(), HOPVEC_PAGES_REQUIRE, &mapping);
    if (status != HOPVEC_OK) {
        assert_int_equal(status, HOPVEC_UNSUPPORTED);
        assert_non_null(strstr(hopvec_last_error(), "set pages to auto"));
        print_message("%s\n", hopvec_last_error());
        return;
    }
    memset(mapping.start, 1, mapping.size);
    mapping.page_bytes = 0;
    size_t obtained = hv_obtained_page_bytes(&mapping, 1);
    print_message("pages of %zu bytes\n", obtained);
    assert_true(obtained >= 65536);

    /* The answer for several mappings is that for most of their bytes. */
    hv_mapping both[] = {mapping, touched(hv_large_page_bytes(), HOPVEC_PAGES_OFF)};
    assert_int_equal(hv_obtained_page_bytes(both, 2), obtained);
    hv_unmap_pages(&both[1]);
    both[1] = touched(3 * hv_large_page_bytes(), HOPVEC_PAGES_OFF);
    assert_int_equal(hv_obtained_page_bytes(both, 2), hv_base_page_bytes());
    hv_unmap_pages(&both[0]);
    hv_unmap_pages(&both[1]);
}

static void a_forked_child_gets_its_own_copy(void **state)
{
    (void)state;
    hv_mapping mapping = touched(hv_large_page_bytes(), HOPVEC_PAGES_AUTO);
    if (mapping.method != 0) { /* Shared memory, on older AIX. */
        hv_unmap_pages(&mapping);
        skip();
    }
    volatile char *first = mapping.start;
    pid_t child = fork();
    if (child == 0)
        _exit((*first)++);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 1);
    assert_int_equal(*first, 1);
    hv_unmap_pages(&mapping);
}

static void impossible_sizes_are_refused(void **state)
{
    (void)state;
    const size_t sizes[] = {SIZE_MAX / 4 + 1, 0 - hv_large_page_bytes()};
    for (hopvec_pages mode = HOPVEC_PAGES_AUTO; mode <= HOPVEC_PAGES_OFF; mode++) {
        for (size_t i = 0; i < 2; i++) {
            hv_mapping mapping;
            hopvec_status status = hv_map_pages(sizes[i], mode, &mapping);
            assert_true(status == HOPVEC_NO_MEMORY ||
                        (status == HOPVEC_UNSUPPORTED && mode == HOPVEC_PAGES_REQUIRE));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(off_gives_base_pages),
        cmocka_unit_test(a_small_mapping_costs_no_large_page),
        cmocka_unit_test(require_delivers_or_advises),
        cmocka_unit_test(a_forked_child_gets_its_own_copy),
        cmocka_unit_test(impossible_sizes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
