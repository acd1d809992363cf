/* The driver's parts that need no workload: machine reports, statistics, and the kernel check. */
#include <math.h>

#include "bench/shared/cost.h"
#include "bench/shared/machine.h"
#include "bench/shared/measure.h"
#include "bench/workloads/self_test_kernels.h"
#include "os/serial_clock.h"
#include "tests/formats/fixture.h"

static void linux_on_power_tells_smt_and_partition(void **state)
{
    (void)state;
    const char *cpuinfo = "processor\t: 0\ncpu\t\t: POWER9 (architected), altivec supported\n"
                          "clock\t\t: 2750.000000MHz\n";
    machine found = machine_from_linux(cpuinfo, "capped=0\nshared_processor_mode=1\n", "0-7\n");
    assert_string_equal(found.cpu, "POWER9 (architected), altivec supported");
    assert_string_equal(found.partition, "shared, uncapped");
    assert_true(found.smt == 8);
    found = machine_from_linux(cpuinfo, "DedDonMode=1\ncapped=1\nshared_processor_mode=0\n", "");
    assert_string_equal(found.partition, "dedicated, donating");
    assert_true(isnan(found.smt));
}

static void other_linux_machines_tell_what_they_can(void **state)
{
    (void)state;
    machine found = machine_from_linux(
        "cpu family\t: 25\nmodel name\t: AMD EPYC\nflags\t\t: fpu hypervisor avx2\n", "", "0,64\n");
    assert_string_equal(found.cpu, "AMD EPYC");
    assert_string_equal(found.partition, "virtual machine");
    assert_true(found.smt == 2);
    found = machine_from_linux("CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n", "", "0\n");
    assert_string_equal(found.cpu, "Arm, implementer 0x41, part 0xd0c");
    assert_string_equal(found.partition, "");
}

static void aix_tells_through_its_commands(void **state)
{
    (void)state;
    machine found = machine_from_aix(
        "System Model: IBM,9009-42A\nProcessor Type: PowerPC_POWER9\nCPU Type: 64-bit\n",
        "\nSystem configuration: type=Dedicated mode=Donating smt=8 lcpu=24 mem=65536MB\n");
    assert_string_equal(found.cpu, "PowerPC_POWER9");
    assert_string_equal(found.partition, "dedicated, donating");
    assert_true(found.smt == 8);
    assert_true(machine_from_aix("", "type=Shared mode=Capped smt=Off").smt == 1);
    assert_string_equal(machine_from_aix("", "").partition, "");
}

static void a_series_gives_median_and_spread(void **state)
{
    (void)state;
    series samples = {0};
    assert_true(isnan(series_median(&samples)));
    series_add(&samples, 110);
    assert_true(isnan(series_spread(&samples)));
    series_add(&samples, 90);
    assert_true(series_median(&samples) == 100);
    series_add(&samples, 100);
    assert_true(series_median(&samples) == 100 && series_spread(&samples) == 20);
}

static const hv_kernels *scalar_kernels(void)
{
    size_t count = 0;
    while (hv_kernels_at(count))
        count++;
    return hv_kernels_at(count - 1);
}

static float l2_without_the_tail(const float *query, const void *vector, size_t dim, float scale,
                                 float bias, const void *ahead)
{
    return scalar_kernels()->l2[HV_FORMAT_F16](query, vector, dim > 64 ? dim / 8 * 8 : dim, scale,
                                               bias, ahead);
}

static void scan_with_swapped_lanes(const uint8_t *codes, const uint8_t *tables, size_t bits,
                                    hv_table_scale scale, const void *ahead,
                                    float products[HV_LINKS])
{
    scalar_kernels()->scan(codes, tables, bits, scale, ahead, products);
    float first = products[0];
    products[0] = products[1];
    products[1] = first;
}

static void the_self_test_notices_a_faulty_kernel(void **state)
{
    (void)state;
    data_error error;
    hv_kernels faulty = *scalar_kernels();
    assert_true(kernels_agree(&faulty, scalar_kernels(), &error));
    faulty.l2[HV_FORMAT_F16] = l2_without_the_tail;
    assert_false(kernels_agree(&faulty, scalar_kernels(), &error));
    assert_contains(error.message, "l2 differs from scalar at size 65");
    faulty = *scalar_kernels();
    faulty.scan = scan_with_swapped_lanes;
    assert_false(kernels_agree(&faulty, scalar_kernels(), &error));
    assert_contains(error.message, "scan differs from scalar");
}

static void use_cpu(double seconds)
{
    for (double end = thread_cpu_seconds() + seconds; thread_cpu_seconds() < end;)
        continue;
}

/* These are CPU times, so a busy machine does not move them. */
static void a_pause_is_left_out_inside_a_serial_step_and_outside(void **state)
{
    (void)state;
    for (int is_inside = 0; is_inside < 2; is_inside++) {
        cost_meter meter = cost_start();
        use_cpu(0.01);
        hv_begin_serial_step();
        use_cpu(0.01);
        if (!is_inside)
            hv_end_serial_step();
        cost_pause(&meter);
        use_cpu(0.1);
        cost_resume(&meter);
        if (is_inside)
            hv_end_serial_step();
        cost spent = cost_stop(&meter);
        assert_true(spent.serial_seconds > 0.009);
        assert_true(spent.cpu_seconds > spent.serial_seconds + 0.009);
        assert_true(spent.cpu_seconds < 0.1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(linux_on_power_tells_smt_and_partition),
        cmocka_unit_test(other_linux_machines_tell_what_they_can),
        cmocka_unit_test(aix_tells_through_its_commands),
        cmocka_unit_test(a_series_gives_median_and_spread),
        cmocka_unit_test(a_pause_is_left_out_inside_a_serial_step_and_outside),
        cmocka_unit_test(the_self_test_notices_a_faulty_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
