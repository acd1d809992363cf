/* The VSX kernels, compiled for POWER8. */
#include "vsx.h"

const hv_kernels hv_power8_kernels = HV_KERNELS("vsx-power8", hv_scalar_checksum);
