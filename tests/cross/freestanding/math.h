/* All that the kernels need of this header, to compile for a system whose headers are absent. */
float fabsf(float value);
float sqrtf(float value);
