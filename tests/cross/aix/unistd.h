/* The system's header, with the names that AIX's shows only under _ALL_SOURCE. */
#include_next <unistd.h>

#if defined(_ALL_SOURCE)
#define _SC_AIX_REALMEM _SC_PHYS_PAGES
#else
#undef _SC_NPROCESSORS_CONF
#undef _SC_NPROCESSORS_ONLN
#undef _SC_PHYS_PAGES
#define _SC_NPROCESSORS_CONF hidden_on_aix
#define _SC_NPROCESSORS_ONLN hidden_on_aix
#endif
