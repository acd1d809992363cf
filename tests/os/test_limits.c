/* The memory limit, from made-up control groups and this process's real limits. */
#include "tree.h"

#include "os/limits_cgroup.h"
#include "os/lines.h"
#include "os/pages.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void version_2_takes_the_least_above_the_group(void **state)
{
    (void)state;
    plant("self/cgroup", "0::/system.slice/db.service\n");
    plant("self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                            "30 22 0:26 / my\\040groups rw shared:4 - cgroup2 cgroup2 rw\n");
    plant("my groups/system.slice/db.service/memory.max", "max\n");
    plant("my groups/user.slice/memory.max", "1000\n");
    assert_int_equal(hv_cgroup_memory_limit("self"), UINT64_MAX);
    plant("my groups/system.slice/db.service/memory.max", "9000000000\n");
    assert_int_equal(hv_cgroup_memory_limit("self"), 9000000000);
    plant("my groups/system.slice/memory.max", "8000000000\n");
    assert_int_equal(hv_cgroup_memory_limit("self"), 8000000000);
    plant("my groups/system.slice/db.service/memory.high", "7000000000\n");
    assert_int_equal(hv_cgroup_memory_limit("self"), 7000000000);
}

static void version_1_follows_the_memory_controller(void **state)
{
    (void)state;
    plant("self/cgroup", "5:cpu:/other\n4:blkio,memory:/a:b/c\n0::/\n");
    plant("self/mountinfo", "37 36 0:33 / cpu rw - cgroup cgroup rw,cpu\n"
                            "40 36 0:36 / memory rw - cgroup cgroup rw,blkio,memory\n"
                            "46 36 0:42 / unified rw - cgroup2 cgroup2 rw\n");
    plant("cpu/memory.limit_in_bytes", "1\n");
    plant("memory/other/memory.limit_in_bytes", "2\n");
    plant("memory/memory.limit_in_bytes", "9223372036854771712\n");
    plant("memory/a:b/c/memory.limit_in_bytes", "268435456\n");
    assert_int_equal(hv_cgroup_memory_limit("self"), 268435456);
}

static void a_container_sees_only_its_own_part(void **state)
{
    (void)state;
    plant("self/cgroup", "4:memory:/docker/abc\n");
    plant("self/mountinfo", "40 36 0:36 /docker/abc mine ro - cgroup cgroup rw,memory\n"
                            "41 36 0:36 /docker/ab theirs ro - cgroup cgroup rw,memory\n");
    plant("mine/memory.limit_in_bytes", "5000\n");
    plant("theirs/memory.limit_in_bytes", "10\n");
    assert_int_equal(hv_cgroup_memory_limit("self"), 5000);

    plant("self/cgroup", "0::/\n");
    plant("self/mountinfo", "30 22 0:26 / mine rw - cgroup2 cgroup2 rw\n");
    plant("mine/memory.max", "6000\n");
    assert_int_equal(hv_cgroup_memory_limit("self"), 6000);
}

static void missing_and_malformed_files_set_no_limit(void **state)
{
    (void)state;
    assert_int_equal(hv_cgroup_memory_limit("self"), UINT64_MAX);
    plant("self/mountinfo", "\n - \n - cgroup2\n1 2 3 / g\\04 - cgroup2 x y\n1 2 3 / g - cgroup2");
    assert_int_equal(hv_cgroup_memory_limit("self"), UINT64_MAX);
    plant("self/cgroup", "nonsense\n0::/%03000d\n", 0);
    plant("g/memory.max", "-5\n");
    assert_int_equal(hv_cgroup_memory_limit("self"), UINT64_MAX);
}

static void lines_of_any_length_leave_the_next_intact(void **state)
{
    (void)state;
    for (int length = HV_LINE_LIMIT - 12; length < 3 * HV_LINE_LIMIT;
         length += length < HV_LINE_LIMIT + 4 ? 1 : 1021) {
        plant("text", "first\n%0*d\n\nlast", length, 0);
        hv_lines lines;
        hv_open_lines(&lines, "text");
        assert_string_equal(hv_next_line(&lines), "first");
        if (length < HV_LINE_LIMIT - 1)
            assert_int_equal(strlen(hv_next_line(&lines)), length);
        assert_string_equal(hv_next_line(&lines), "");
        assert_string_equal(hv_next_line(&lines), "last");
        assert_null(hv_next_line(&lines));
        hv_close_lines(&lines);
    }
}

static void resource_limits_lower_the_available_memory(void **state)
{
    (void)state;
    size_t available = hv_available_memory();
    assert_in_range(available, 1 << 20, (size_t)sysconf(_SC_PHYS_PAGES) * hv_base_page_bytes());
    const int resources[] = {RLIMIT_AS, RLIMIT_DATA};
    for (size_t i = 0; i < 2; i++) {
        struct rlimit before, lowered;
        assert_int_equal(getrlimit(resources[i], &before), 0);
        lowered = (struct rlimit){available / 2, before.rlim_max};
        assert_int_equal(setrlimit(resources[i], &lowered), 0);
        getrlimit(resources[i], &lowered); /* An emulator ignores these two limits. */
        size_t limited = hv_available_memory();
        assert_int_equal(setrlimit(resources[i], &before), 0);
        assert_int_equal(limited, lowered.rlim_cur < available ? lowered.rlim_cur : available);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tree_test(version_2_takes_the_least_above_the_group),
        tree_test(version_1_follows_the_memory_controller),
        tree_test(a_container_sees_only_its_own_part),
        tree_test(missing_and_malformed_files_set_no_limit),
        tree_test(lines_of_any_length_leave_the_next_intact),
        cmocka_unit_test(resource_limits_lower_the_available_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
