/* The cache's tuning values. None changes a result or the file format. */
#ifndef HOPVEC_CACHE_TUNING_H
#define HOPVEC_CACHE_TUNING_H

#include <stddef.h>

/* ---- Slabs ---- */

/* A small pool doubles from the first size to the full one, so it costs only kilobytes. */
#define HV_FIRST_SLAB_BYTES ((size_t)16 << 10)
#define HV_FULL_SLAB_BYTES ((size_t)2 << 20)

/* A large pool grows by one part in this many, so that little of its last slab lies unused. */
#define HV_GROWTH_DIVISOR 32

/* Slabs are the unit in which pools trade memory, so a budget holds at least this many. */
#define HV_LEAST_SLABS_IN_BUDGET 8

/* A budget holds at least this many records of each index. hopvec.h promises it. */
#define HV_MIN_CACHE_RECORDS 64

/* ---- When the system refuses memory ---- */

/* The evictions before it is asked again, which double with each refusal. A first refusal may
 * pass; a lasting limit is tried ever less often. */
#define HV_FIRST_BACKOFF 256
#define HV_LONGEST_BACKOFF (1 << 20)

/* A pool that can evict leaves the process as much address space as it has itself, up to this. */
#define HV_MAX_HEADROOM ((size_t)16 << 20)

/* ---- Eviction and write-back ---- */

#define HV_SHARDS 8 /* LRU orders in a pool, each with a lock of its own. */

/* The clock moves when a pool has missed on this share of its frames. LRU order is exact to within
 * that, and a slot's time is written only once for each move. */
#define HV_CLOCK_STEPS_PER_POOL 64

/* Once the cache is this full, the writer keeps the same share of its pool at most dirty. */
#define HV_DIRTY_QUARTERS 3

/* Several writes for one change catch up with a cache that has just filled or shrunk. */
#define HV_WRITES_PER_CHANGE 4

/* How often a full pool looks for one that has lain idle for this many times as long. */
#define HV_MISSES_PER_REBALANCE 64
#define HV_IDLE_RATIO 2

/* ---- Hot slots ---- */

/* So many pins at once show that a record is in demand. Two meet by chance too often. */
#define HV_CROWD_OF_PINS 3

/* A record in demand becomes hot with one pin in this many, which pay for its latcher's look at
 * every place. One that is soon evicted or changed seldom gets there. */
#define HV_PINS_PER_HEATING 16

/* ---- Waiting ---- */

/* Where threads sleep on a slot. With only one, each wake would rouse every sleeper of the pool. */
#define HV_WAITING_ROOMS 61

/* In pauses of about a millisecond: for any frame at all, and for a record that is being read into
 * a slab that is to go. */
#define HV_MAX_PAUSES_FOR_FRAME 30000
#define HV_MAX_PAUSES_FOR_SLAB 50

/* The newest slabs, which are the largest, stand for the pool's page size. */
#define HV_SLABS_SAMPLED 64

#endif
