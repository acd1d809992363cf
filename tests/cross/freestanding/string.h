/* All that the kernels need of this header, to compile for a system whose headers are absent. */
#include <stddef.h>

void *memcpy(void *to, const void *from, size_t size);
