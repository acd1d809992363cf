/* Atomic accesses that order nothing: for counts, hints, and what a lock or a latch orders. */
#ifndef HOPVEC_BASE_RELAXED_H
#define HOPVEC_BASE_RELAXED_H

#include <stdatomic.h>

#define HV_LOAD_RELAXED(object) atomic_load_explicit(object, memory_order_relaxed)
#define HV_STORE_RELAXED(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define HV_ADD_RELAXED(object, value) atomic_fetch_add_explicit(object, value, memory_order_relaxed)
#define HV_SUB_RELAXED(object, value) atomic_fetch_sub_explicit(object, value, memory_order_relaxed)

#endif
