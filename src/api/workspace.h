/* A workspace: the scratch of one running call, with one of each part, wired together. An index
 * keeps as many between calls as have run at once, so that a search need not allocate. */
#ifndef HOPVEC_API_WORKSPACE_H
#define HOPVEC_API_WORKSPACE_H

#include "graph/search/cursor.h"
#include "graph/search/top_k.h"
#include "graph/update/updater.h"

struct hopvec_cursor {
    hopvec_index *index;
    struct hv_workspace *work; /* Which it is part of. */
    hopvec_status status;      /* Of its last step. */
};

typedef struct hv_workspace {
    hv_memory memory;   /* Of all its parts, */
    size_t fixed_bytes; /* and how much of that does not grow. */

    hv_operation op;
    hv_query query;
    hv_walk walk;
    hv_nearest nearest;
    hv_scan scan;
    hv_top_k top_k;
    hv_cursor cursor;
    hopvec_cursor handle;
    HV_ARRAY(float) distances; /* Of a radius search. */
    hv_set allowed;            /* The ids of a filter's list. */
    hv_updater *updater;       /* NULL until a change needs it. */
} hv_workspace;

/* The idle ones lie in the places of the graph's pool. */
typedef struct hv_workspaces {
    hv_graph *graph;
} hv_workspaces;

typedef enum hv_purpose {
    HV_FOR_SEARCHING,
    HV_FOR_UPDATING
} hv_purpose;

/* Gives a workspace with a fresh operation, or after a failure NULL. */
hopvec_status hv_workspace_take(hv_workspaces *all, hv_purpose purpose, hv_workspace **work);

/* Ends its operation, and keeps or frees it. NULL is harmless. */
void hv_workspace_return(hv_workspaces *all, hv_workspace *work);

/* And the places. */
void hv_workspaces_free(hv_workspaces *all);

#endif
