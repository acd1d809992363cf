/* Which kernels this CPU and its operating system can run. */
#ifndef HOPVEC_OS_CPU_H
#define HOPVEC_OS_CPU_H

enum {
    HV_CPU_AVX2 = 1,   /* With FMA and F16C. */
    HV_CPU_AVX512 = 2, /* F, BW, DQ and VL, and all of HV_CPU_AVX2. */
    HV_CPU_POWER8 = 4, /* Or later, with VSX enabled. */
    HV_CPU_POWER9 = 8  /* Or later, with VSX enabled. */
};

unsigned hv_cpu_features(void);

#endif
