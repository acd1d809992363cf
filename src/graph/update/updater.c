/* Making and freeing an updater. */
#include "graph/update/updater.h"

hopvec_status hv_updater_create(hv_nearest *nearest, hv_updater **result)
{
    hv_walk *walk = nearest->walk;
    hv_updater *updater = hv_allocate_zeroed(walk->op->memory, 1, sizeof *updater);
    if (!updater)
        return HOPVEC_NO_MEMORY;
    updater->op = walk->op;
    updater->query = walk->query;
    /* All three run, since each makes its part fit to be freed. Only memory can be lacking. */
    bool made = hv_pair_init(&updater->pair, walk->op, walk->query) == HOPVEC_OK;
    made &= hv_candidates_init(&updater->candidates, nearest) == HOPVEC_OK;
    made &= hv_sweeper_init(&updater->sweeper, &updater->pair, nearest) == HOPVEC_OK;
    if (!made) {
        hv_updater_free(updater);
        return HOPVEC_NO_MEMORY;
    }
    *result = updater;
    return HOPVEC_OK;
}

void hv_updater_free(hv_updater *updater)
{
    if (!updater)
        return;
    hv_sweeper_free(&updater->sweeper);
    hv_candidates_free(&updater->candidates);
    hv_pair_free(&updater->pair);
    hv_release(updater->op->memory, updater);
}
