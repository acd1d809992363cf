/* A crowd: a tight cluster that can fill all of ef, and so end a walk that has seen only one place.
 * It shows in the best hits lying much nearer to each other than to the query. */
#ifndef HOPVEC_GRAPH_SEARCH_CROWD_H
#define HOPVEC_GRAPH_SEARCH_CROWD_H

#include "graph/nodes/operation.h"
#include "graph/record/point.h"
#include "graph/search/hit.h"

/* `first` is the best hit, and `last` the HV_CROWDth. `member` is scratch. */
hopvec_status hv_is_crowd(hv_operation *op, const hv_point *query, const hv_hit *first,
                          const hv_hit *last, hv_point *member, bool *crowd);

#endif
