/* Inserting, for the writer: applying a plan. insert.c begins with the algorithm. */
#ifndef HOPVEC_GRAPH_UPDATE_INSERT_H
#define HOPVEC_GRAPH_UPDATE_INSERT_H

#include "graph/update/plan.h"

/* Mends the plan, or makes another, and does all that it says. Replaces the id's vector, if it has
 * one. */
hopvec_status hv_insert(hv_updater *updater, hv_insertion *insertion);

/* The same for a plan that has been mended, and whose peers are in. Unless it replaces a vector, it
 * makes only the parent's link, and leaves the others in `back`. */
hopvec_status hv_insert_leaving_links(hv_updater *updater, hv_insertion *insertion);

/* Starts to bring what inserting will read into the CPU's cache, while the row before goes in. The
 * row after has `next_id`. */
void hv_prefetch_insertion(const hv_graph *graph, const hv_insertion *insertion, uint64_t next_id);

/* The ends of the nth of those. False if one has gone since. */
bool hv_ends_of_link_back(const hv_graph *graph, const hv_insertion *insertion, size_t nth,
                          uint32_t *from, uint32_t *to);

/* Starts to bring what offering it will read into the CPU's cache. */
void hv_prefetch_link_back(const hv_graph *graph, const hv_insertion *insertion, size_t nth,
                           uint32_t from);

/* Offers it. Several threads may, for different records; see hv_pair. */
hopvec_status hv_make_link_back(hv_pair *scratch, const hv_insertion *insertion, size_t nth);

#endif
