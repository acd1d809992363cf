/* The VSX kernels, compiled for POWER9 and later: half precision, and loads that need no swap. */
#include "vsx.h"

const hv_kernels hv_power9_kernels = HV_KERNELS("vsx-power9", hv_scalar_checksum);
