/* CPU detection: CPUID on x86, the auxiliary vector on Linux, the system configuration on AIX. */
#if defined(_AIX)
#define _ALL_SOURCE 1
#endif

#include "os/cpu.h"

#include <stdatomic.h>
#include <stdbool.h>

#if defined(_AIX)

#include <sys/systemcfg.h>

/* One bit for each generation, so later CPUs have higher ones. Older headers lack their names. */
#define IMPLEMENTATION_POWER8 0x10000u
#define IMPLEMENTATION_POWER9 0x20000u

static unsigned detect(void)
{
    unsigned implementation = (unsigned)_system_configuration.implementation;
    if (!__power_vsx() || implementation < IMPLEMENTATION_POWER8)
        return 0;
    return HV_CPU_POWER8 | (implementation >= IMPLEMENTATION_POWER9 ? HV_CPU_POWER9 : 0);
}

#elif defined(__powerpc64__) && defined(__linux__)

#include <sys/auxv.h>

#define HAS_VSX 0x80u
#define HAS_ISA_2_07 0x80000000u
#define HAS_ISA_3_00 0x00800000u

static unsigned detect(void)
{
    unsigned long levels = getauxval(AT_HWCAP2);
    if (!(getauxval(AT_HWCAP) & HAS_VSX) || !(levels & HAS_ISA_2_07))
        return 0;
    return HV_CPU_POWER8 | (levels & HAS_ISA_3_00 ? HV_CPU_POWER9 : 0);
}

#elif defined(__x86_64__)

#include <cpuid.h>

/* The registers that the operating system saves, as bits of XCR0. */
#define SAVES_YMM 0x06u
#define SAVES_ZMM 0xe6u

static bool has_all(unsigned bits, unsigned wanted)
{
    return (bits & wanted) == wanted;
}

static unsigned detect(void)
{
    unsigned eax, ebx, ecx, edx, saved;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) ||
        !has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return 0;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
    if (!has_all(saved, SAVES_YMM) || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) ||
        !has_all(ebx, bit_AVX2))
        return 0;
    bool avx512 = has_all(saved, SAVES_ZMM) &&
                  has_all(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
    return HV_CPU_AVX2 | (avx512 ? HV_CPU_AVX512 : 0);
}

#else

static unsigned detect(void)
{
    return 0;
}

#endif

#define DETECTED 0x8000u

/* Remembered, because CPUID traps in a virtual machine. */
unsigned hv_cpu_features(void)
{
    static atomic_uint remembered;
    unsigned features = atomic_load_explicit(&remembered, memory_order_relaxed);
    if (features == 0) {
        features = detect() | DETECTED;
        atomic_store_explicit(&remembered, features, memory_order_relaxed);
    }
    return features & ~DETECTED;
}
