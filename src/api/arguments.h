/* Callers' structs, which may be older (shorter) or newer (longer) than the library's. */
#ifndef HOPVEC_STRUCTS_H
#define HOPVEC_STRUCTS_H

#include "hopvec.h"

/* Copies `given`, or zeros if it is NULL. Refuses fields that this library does not know. */
hopvec_status hv_read_struct(void *copy, size_t size, const void *given, const char *name);

/* Fills as much of `given` as both sides know. */
hopvec_status hv_write_struct(void *given, const void *value, size_t size, const char *name);

hopvec_status hv_check_allocator(const hopvec_allocator *allocator);

#endif
