/* A tour: the nodes of one upper level, in an order that keeps near ones together. Any vector then
 * has a *stop*, that of the nearest of them. Rows that go in by their stops mostly need the same
 * few records. */
#ifndef HOPVEC_BULK_TOUR_H
#define HOPVEC_BULK_TOUR_H

#include "graph/update/updater.h"

typedef struct hv_tour {
    unsigned level;
    uint32_t *stops; /* By node, for those of the level. */
} hv_tour;

/* For a graph that is not changing and has no dead nodes. `stretch` is how many nodes of the tour
 * are to be near each other at a time. Free `stops` also after a failure. */
hopvec_status hv_tour_make(hv_tour *tour, hv_updater *updater, unsigned level, size_t stretch,
                           const hv_progress *progress);

/* The stop of the vector in the updater's query point. Any thread may ask. */
hopvec_status hv_find_stop(const hv_tour *tour, hv_updater *updater, uint32_t *stop);

#endif
