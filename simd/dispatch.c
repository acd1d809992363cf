/* Chooses among the kernels built in. Compiled for the oldest CPU, like all but the kernels. */
#include "elements.h"
#include "os/cpu.h"

static const struct {
    const hv_kernels *kernels;
    unsigned needs;
} choices[] = {
#if defined(HV_KERNELS_X86)
    {&hv_avx512_kernels, HV_CPU_AVX512},
    {&hv_avx2_kernels, HV_CPU_AVX2},
#elif defined(HV_KERNELS_POWER)
    {&hv_power9_kernels, HV_CPU_POWER9},
    {&hv_power8_kernels, HV_CPU_POWER8},
#elif defined(HV_KERNELS_ARM)
    {&hv_neon_kernels, 0}, /* Every AArch64 CPU has it. */
#endif
    {&hv_scalar_kernels, 0},
};

const hv_kernels *hv_kernels_at(size_t nth)
{
    unsigned features = hv_cpu_features();
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++)
        if ((features & choices[i].needs) == choices[i].needs && nth-- == 0)
            return choices[i].kernels;
    return NULL;
}
