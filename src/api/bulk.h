/* Building the graph of stashed rows, within the cache's budget.
 *
 * Rows go in by *passes*, and within a pass in a random order: one for each upper level from the
 * highest down, one for a random part of the other rows, and one for the rest. A pass that outgrows
 * the cache is cut into windows:
 *
 *   1. The graph so far, a sample of the data, gives a tour, and so each row a stop (tour.h).
 *   2. The rows of one range of stops are a window, and fill half the cache. They are added with
 *      walks through the whole graph, but only records of that range are changed.
 *   3. The links that other records would have taken are postponed (postponed.h), and made in the
 *      order of those records when the pass ends.
 *
 * So a record is written when its window ends, and again only for links from later rows. */
#ifndef HOPVEC_API_BULK_H
#define HOPVEC_API_BULK_H

#include "api/rounds.h"

#define HV_SUPERSEDED UINT8_MAX
#define HV_ROWS_PER_LOOK 65536 /* At the progress, in a loop that does little for each. */

typedef struct hv_stashed_rows {
    hv_spill *spill;
    const uint8_t *passes; /* Of each row; or HV_SUPERSEDED if a later one has its id. */
    size_t count;
} hv_stashed_rows;

uint8_t hv_pass_of_id(const hv_graph *graph, uint64_t id);

/* Into an empty index, whose pool can expect so many frames. */
hopvec_status hv_add_in_bulk(hv_rounds *rounds, hv_stashed_rows rows, size_t frames);

#endif
