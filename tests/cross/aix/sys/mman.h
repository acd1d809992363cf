/* The system's header, with the name that AIX's shows only under _ALL_SOURCE. */
#include_next <sys/mman.h>

#if defined(_ALL_SOURCE) && !defined(MAP_ANONYMOUS)
#define MAP_ANONYMOUS 0x10
#endif
