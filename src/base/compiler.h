/* What the core asks of the compiler and knows of the CPU. It needs no header, so the kernels can
 * use it when they are compiled without a C library. */
#ifndef HOPVEC_BASE_COMPILER_H
#define HOPVEC_BASE_COMPILER_H

#if !defined(__GNUC__)
#error "hopvec needs GCC or a Clang-based compiler, such as IBM Open XL"
#endif

#if defined(__powerpc__) || defined(__powerpc64__)
#define HV_CACHE_LINE 128
#else
#define HV_CACHE_LINE 64
#endif

/* To the second-level cache, which can wait for more lines at once than the first. */
#define HV_PREFETCH(address) __builtin_prefetch(address, 0, 2)

#define HV_LOWEST_BIT(mask) ((unsigned)__builtin_ctz(mask))
#define HV_HIGHEST_BIT(mask) ((unsigned)__builtin_clz(mask) ^ 31)
#define HV_COUNT_BITS(mask) ((unsigned)__builtin_popcount(mask))
#define HV_LOWEST_BIT_64(mask) ((unsigned)__builtin_ctzll(mask))
#define HV_COUNT_BITS_64(mask) ((unsigned)__builtin_popcountll(mask))

#define HV_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

#endif
