/* Everything is read as text, from files on Linux and from commands on AIX, so that the parsing
 * for both is compiled and tested everywhere. */
#include "bench/shared/machine.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <time.h>

#include "build_info.h"
#include "cli/support/progress.h"
#include "hopvec.h"
#include "os/pages.h"

#define TEXT_BYTES 8192
#if defined(__APPLE__)
#define MAXRSS_PER_KILOBYTE 1024
#else
#define MAXRSS_PER_KILOBYTE 1
#endif

typedef struct text {
    char bytes[TEXT_BYTES];
} text;

static void read_start(FILE *file, text *into)
{
    into->bytes[file ? fread(into->bytes, 1, TEXT_BYTES - 1, file) : 0] = '\0';
}

static void read_file(const char *path, text *into)
{
    FILE *file = fopen(path, "r");
    read_start(file, into);
    if (file)
        (void)fclose(file);
}

static void read_command(const char *command, text *into)
{
    FILE *pipe = popen(command, "r");
    read_start(pipe, into);
    if (pipe)
        pclose(pipe);
}

/* Returns what follows "key:" or "key=" where the key starts a line or a word; or "". */
static const char *find_field(const char *whole, const char *key)
{
    for (const char *at = strstr(whole, key); at; at = strstr(at + 1, key)) {
        const char *after = at + strlen(key);
        after += strspn(after, " \t");
        if ((at == whole || isspace((unsigned char)at[-1])) && (*after == ':' || *after == '='))
            return after + 1 + strspn(after + 1, " \t");
    }
    return "";
}

static double number_field(const char *whole, const char *key)
{
    const char *value = find_field(whole, key);
    return isdigit((unsigned char)*value) ? strtod(value, NULL) : NAN;
}

static void set_cpu(machine *found, const char *value)
{
    (void)snprintf(found->cpu, sizeof found->cpu, "%.*s", (int)strcspn(value, "\n"), value);
}

/* Counts a list such as "0-3" or "0,64". */
static double count_siblings(const char *list)
{
    double count = 0;
    while (isdigit((unsigned char)*list)) {
        char *end;
        long first = strtol(list, &end, 10);
        long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        count += (double)(last - first + 1);
        list = end + (*end == ',');
    }
    return count > 0 ? count : NAN;
}

machine machine_from_linux(const char *cpuinfo, const char *lparcfg, const char *siblings)
{
    machine found = {.smt = count_siblings(siblings)};
    set_cpu(&found, find_field(cpuinfo, "model name"));
    if (!found.cpu[0])
        set_cpu(&found, find_field(cpuinfo, "cpu"));
    if (!found.cpu[0] && *find_field(cpuinfo, "CPU part"))
        (void)snprintf(found.cpu, sizeof found.cpu, "Arm, implementer %.4s, part %.5s",
                       find_field(cpuinfo, "CPU implementer"), find_field(cpuinfo, "CPU part"));
    double is_shared = number_field(lparcfg, "shared_processor_mode");
    const char *partition = strstr(cpuinfo, " hypervisor") ? "virtual machine" : "";
    if (is_shared == 1)
        partition = number_field(lparcfg, "capped") == 1 ? "shared, capped" : "shared, uncapped";
    else if (is_shared == 0)
        partition = number_field(lparcfg, "DedDonMode") == 1 ? "dedicated, donating" : "dedicated";
    (void)snprintf(found.partition, sizeof found.partition, "%s", partition);
    return found;
}

machine machine_from_aix(const char *prtconf, const char *lparstat)
{
    machine found = {.smt = number_field(lparstat, "smt")};
    /* Older releases say On or Off, and On was two threads. */
    if (find_field(lparstat, "smt")[0] == 'O')
        found.smt = find_field(lparstat, "smt")[1] == 'n' ? 2 : 1;
    set_cpu(&found, find_field(prtconf, "Processor Type"));
    const char *type = find_field(lparstat, "type");
    const char *mode = find_field(lparstat, "mode");
    if (*type && *mode)
        (void)snprintf(found.partition, sizeof found.partition, "%.*s, %.*s",
                       (int)strcspn(type, " \n"), type, (int)strcspn(mode, " \n"), mode);
    for (char *at = found.partition; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return found;
}

static machine ask_system(const char *system_name)
{
    text first, second, third;
    if (strcmp(system_name, "AIX") == 0) {
        read_command("LC_ALL=C /usr/sbin/prtconf 2>/dev/null", &first);
        read_command("LC_ALL=C /usr/bin/lparstat 2>/dev/null", &second);
        return machine_from_aix(first.bytes, second.bytes);
    }
    read_file("/proc/cpuinfo", &first);
    read_file("/proc/ppc64/lparcfg", &second);
    read_file("/sys/devices/system/cpu/cpu0/topology/thread_siblings_list", &third);
    return machine_from_linux(first.bytes, second.bytes, third.bytes);
}

void machine_report(report *out)
{
    struct utsname names;
    if (uname(&names) < 0)
        memset(&names, 0, sizeof names);
    bool is_aix = strcmp(names.sysname, "AIX") == 0;
    char system[256];
    /* AIX has its major version in `version`, and a serial number in `machine`. */
    if (is_aix)
        (void)snprintf(system, sizeof system, "AIX %.60s.%.60s", names.version, names.release);
    else
        (void)snprintf(system, sizeof system, "%.60s %.60s %.60s", names.sysname, names.release,
                       names.machine);
    machine found = ask_system(names.sysname);
    report_section(out, "machine");
    report_text(out, "hopvec", hopvec_version());
    report_text(out, "compiler", BUILD_COMPILER);
    report_text(out, "flags", BUILD_FLAGS);
    report_text(out, "system", system);
    report_text(out, "cpu", found.cpu);
    report_count(out, "processors", processor_count());
    report_number(out, "smt", found.smt, 0);
    report_text(out, "partition", found.partition);
    report_bytes(out, "memory_bytes", hv_available_memory());
    report_bytes(out, "base_page_bytes", hv_base_page_bytes());
}

static double cpu_seconds(clockid_t clock)
{
    struct timespec used;
    if (clock_gettime(clock, &used) != 0)
        return NAN;
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

double process_cpu_seconds(void)
{
    return cpu_seconds(CLOCK_PROCESS_CPUTIME_ID);
}

double thread_cpu_seconds(void)
{
    return cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
}

static double file_field(const char *path, const char *key)
{
    text contents;
    read_file(path, &contents);
    return number_field(contents.bytes, key);
}

double process_resident_bytes(void)
{
    return 1024 * file_field("/proc/self/status", "VmRSS");
}

double process_peak_resident_bytes(void)
{
    /* Linux's getrusage() carries the peak of whoever started us across exec. */
    double kilobytes = file_field("/proc/self/status", "VmHWM");
    struct rusage usage;
    if (isnan(kilobytes) && getrusage(RUSAGE_SELF, &usage) == 0)
        kilobytes = (double)usage.ru_maxrss / MAXRSS_PER_KILOBYTE;
    return 1024 * kilobytes;
}

bool process_forget_peak(void)
{
    FILE *file = fopen("/proc/self/clear_refs", "w");
    if (!file)
        return false;
    bool ok = fputs("5", file) >= 0; /* Linux's code for the peak alone. */
    return fclose(file) == 0 && ok;
}

double process_disk_bytes(void)
{
    return file_field("/proc/self/io", "read_bytes");
}

double process_written_bytes(void)
{
    return file_field("/proc/self/io", "wchar");
}
