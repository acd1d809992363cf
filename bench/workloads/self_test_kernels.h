/* Compares one table of kernels with the scalar one, on the machine at hand. */
#ifndef BENCH_WORKLOADS_SELF_TEST_KERNELS_H
#define BENCH_WORKLOADS_SELF_TEST_KERNELS_H

#include "formats/support/data_error.h"
#include "kernels.h"

/* On a mismatch, the message names the function and the size. */
bool kernels_agree(const hv_kernels *tested, const hv_kernels *scalar, data_error *error);

#endif
