/* The calls on a prepared set of ids. */
#include "api/arguments.h"
#include "graph/search/filter.h"

hopvec_status hopvec_id_set_create(const uint64_t *ids, size_t count,
                                   const hopvec_allocator *allocator, hopvec_id_set **set)
{
    HV_REQUIRE(set);
    *set = NULL;
    if (count && !ids)
        return HV_FAIL(HOPVEC_INVALID, "ids is NULL, but count is %zu", count);
    HV_TRY(hv_check_allocator(allocator));
    hv_memory memory;
    hv_memory_init(&memory, allocator);
    hopvec_id_set *made = hv_allocate_zeroed(&memory, 1, sizeof *made);
    if (!made)
        return HOPVEC_NO_MEMORY;
    hv_memory_init(&made->memory, allocator);
    hopvec_status status = hv_set_assign(&made->ids, &made->memory, ids, count);
    if (status == HOPVEC_OK)
        *set = made;
    else
        hopvec_id_set_free(made);
    return status;
}

uint64_t hopvec_id_set_count(const hopvec_id_set *set)
{
    return set ? set->ids.count : 0;
}

bool hopvec_id_set_has(const hopvec_id_set *set, uint64_t id)
{
    return set && hv_set_has(&set->ids, id);
}

void hopvec_id_set_free(hopvec_id_set *set)
{
    if (!set)
        return;
    hv_set_free(&set->ids, &set->memory);
    hv_release(&set->memory, set);
}
