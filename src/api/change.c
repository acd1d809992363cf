/* Trying a change, mending, and trying again. */
#include "api/change.h"

#include "graph/update/mend.h"

#define MAX_MENDS 10000 /* For one change, so that a store that damages all it takes ends it. */

/* Sound records look damaged too if the store is no longer the one that this handle read. */
static hopvec_status check_store_is_current(hv_storage *storage)
{
    hv_meta meta;
    if (storage->file)
        return hv_file_check_ours(storage->file);
    HV_TRY(hv_get_meta(storage, &meta));
    if (meta.stamp != storage->stamp)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: has changed under this handle; refresh it first",
                       storage->graph->name);
    return HOPVEC_OK;
}

hopvec_status hv_change_and_mend(hopvec_index *index, hv_updater *updater, hv_change_fn change,
                                 void *context)
{
    hv_operation *op = updater->op;
    for (unsigned mends = 0;; mends++) {
        op->damaged_node = HV_NONE;
        hopvec_status status = change(index, updater, context);
        if (status != HOPVEC_CORRUPT || op->damaged_node == HV_NONE || index->state == HV_BROKEN ||
            mends == MAX_MENDS)
            return status;
        HV_TRY(check_store_is_current(&index->storage));
        HV_TRY(hv_mend_node(op, op->damaged_node));
    }
}

hopvec_status hv_run_change(hopvec_index *index, hv_updater *updater, hv_change_fn change,
                            void *context)
{
    HV_TRY(hv_become_writer(index));
    hopvec_status status = hv_change_and_mend(index, updater, change, context);
    hv_cease_writing(index);
    return status;
}

hopvec_status hv_run_change_alone(hopvec_index *index, hv_change_fn change, void *context)
{
    hv_workspace *work = NULL;
    HV_TRY(hv_become_writer(index));
    hopvec_status status = hv_workspace_take(&index->workspaces, HV_FOR_UPDATING, &work);
    if (status == HOPVEC_OK)
        status = hv_change_and_mend(index, work->updater, change, context);
    hv_workspace_return(&index->workspaces, work);
    hv_cease_writing(index);
    return status;
}
