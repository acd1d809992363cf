/* Which kernels are offered. scripts/test-cross says what each emulated machine must give. */
#include "fixtures.h"

#include "os/pages.h"

#include <stdlib.h>

static void the_list_ends_with_scalar(void **state)
{
    (void)state;
    assert_string_equal(scalar_kernels()->name, "scalar");
    assert_null(hv_kernels_at(SIZE_MAX));
    const hv_kernels *kernels;
    FOR_EACH_KERNEL (kernels) {
        print_message("kernel: %s\n", kernels->name);
        for (size_t earlier = 0; earlier < nth; earlier++)
            assert_string_not_equal(hv_kernels_at(earlier)->name, kernels->name);
    }
}

/* The compiler's own detection is the witness on x86 Linux. On macOS it differs from ours. */
static const char *expected_kernel(void)
{
    const char *named = getenv("HOPVEC_TEST_KERNEL");
#if defined(__x86_64__) && defined(__linux__)
    if (!named && __builtin_cpu_supports("avx512bw"))
        return "avx512";
    if (!named && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return "avx2";
#endif
    return named;
}

static void the_best_comes_first(void **state)
{
    (void)state;
    const char *expected = expected_kernel();
    if (expected)
        assert_string_equal(hv_kernels_at(0)->name, expected);
    else
        skip();
}

static void the_emulator_gives_the_page_size_asked_for(void **state)
{
    (void)state;
    const char *expected = getenv("HOPVEC_TEST_PAGE_BYTES");
    if (expected)
        assert_int_equal(hv_base_page_bytes(), strtoul(expected, NULL, 10));
    else
        skip();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_list_ends_with_scalar),
        cmocka_unit_test(the_best_comes_first),
        cmocka_unit_test(the_emulator_gives_the_page_size_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
