/* When to stop walking, and when to walk again. */
#include "graph/search/nearest.h"

#include "graph/search/crowd.h"

#include <math.h>

#define RIVAL UINT32_MAX /* In place of a hit's index. */

hopvec_status hv_nearest_init(hv_nearest *nearest, hv_walk *walk)
{
    nearest->walk = walk;
    return hv_point_init_like(&nearest->crowd_member, &walk->query->point, walk->op->memory);
}

void hv_nearest_free(hv_nearest *nearest)
{
    hv_memory *memory = nearest->walk->op->memory;
    hv_shortlist_free(&nearest->best, memory);
    hv_shortlist_free(&nearest->first_ef, memory);
    hv_release(memory, nearest->passing_ids.items);
    hv_point_free(&nearest->crowd_member, memory);
}

/* ---- One walk -------------------------------------------------------------------------------- */

/* The stopping rule: once the walk has `count` hits, it goes on only while some candidate seems
 * nearer than the `ef`th. */
static float stopping_bound(const hv_nearest *nearest)
{
    if (!hv_shortlist_is_full(&nearest->best))
        return INFINITY;
    bool early = nearest->target.ef < nearest->target.count;
    return hv_key_distance(hv_shortlist_worst(early ? &nearest->first_ef : &nearest->best));
}

static hopvec_status collect(void *context, const hv_hit *hit, float *bound)
{
    hv_nearest *nearest = context;
    const hv_target *target = &nearest->target;
    hv_operation *op = nearest->walk->op;
    hv_hits *hits = &nearest->found->hits;
    uint64_t key = hv_key(hit->distance, (uint32_t)hits->count);
    if (!hv_shortlist_would_take(&nearest->best, key))
        return HOPVEC_OK;
    if (target->filter) {
        HV_TRY(hv_filter_ids(target->filter, op, hit, 1, &nearest->passing_ids));
        if (!nearest->passing_ids.count)
            return HOPVEC_OK;
    }
    HV_TRY(HV_RESERVE(op->memory, hits, 1));
    HV_APPEND(hits, *hit);
    HV_TRY(hv_shortlist_offer(&nearest->best, op->memory, key));
    if (target->ef < target->count)
        HV_TRY(hv_shortlist_offer(&nearest->first_ef, op->memory, key));
    *bound = stopping_bound(nearest);
    return HOPVEC_OK;
}

static hopvec_status begin_walk(hv_nearest *nearest, bool again)
{
    const hv_target *target = &nearest->target;
    hv_goal goal = {.level = target->level,
                    .wanted = target->count,
                    .filter = target->filter,
                    .context = nearest,
                    .collect = collect};
    nearest->found->hits.count = 0;
    hv_shortlist_reset(&nearest->best, target->count);
    hv_shortlist_reset(&nearest->first_ef, target->ef);
    for (size_t nth = 0; nth < target->rival_count; nth++)
        HV_TRY(hv_shortlist_offer(&nearest->best, nearest->walk->op->memory,
                                  hv_key(target->rivals[nth], RIVAL)));
    return hv_walk_begin(nearest->walk, &goal, again);
}

hopvec_status hv_nearest_begin(hv_nearest *nearest, hv_target target, hv_ranking *found)
{
    nearest->target = target;
    nearest->found = found;
    return begin_walk(nearest, false);
}

/* ---- Walking again --------------------------------------------------------------------------- */

static void drop_rivals(hv_keys *order)
{
    size_t kept = 0;
    for (size_t nth = 0; nth < order->count; nth++)
        if (hv_key_value(order->items[nth]) != RIVAL)
            order->items[kept++] = order->items[nth];
    order->count = kept;
}

/* `*filled` tells whether it found as many as it wanted. */
static hopvec_status finish_walk(hv_nearest *nearest, bool *filled)
{
    hv_walk *walk = nearest->walk;
    HV_TRY(hv_walk_run(walk));
    while (walk->state == HV_WALK_MISLED) {
        HV_TRY(begin_walk(nearest, true));
        HV_TRY(hv_walk_run(walk));
    }
    *filled = hv_shortlist_is_full(&nearest->best);
    hv_shortlist_drain(&nearest->best, &nearest->found->order);
    if (nearest->target.rival_count)
        drop_rivals(&nearest->found->order);
    return HOPVEC_OK;
}

hopvec_status hv_nearest_finish(hv_nearest *nearest)
{
    hv_walk *walk = nearest->walk;
    hv_target *target = &nearest->target;
    const hv_ranking *found = nearest->found;
    bool filled = false, crowded = false;
    HV_TRY(finish_walk(nearest, &filled));
    if (walk->state != HV_WALK_GAVE_UP && filled && found->order.count >= HV_CROWD)
        HV_TRY(hv_is_crowd(walk->op, &walk->query->point, hv_ranked(found, 0),
                           hv_ranked(found, HV_CROWD - 1), &nearest->crowd_member, &crowded));
    if (!crowded)
        return HOPVEC_OK;
    walk->op->counts.repeats[HV_REPEAT_CROWD]++;
    target->ef = target->count *= HV_CROWDED_EF_FACTOR;
    HV_TRY(begin_walk(nearest, true));
    return finish_walk(nearest, &filled);
}

hopvec_status hv_find_nearest(hv_nearest *nearest, hv_target target, hv_ranking *found)
{
    HV_TRY(hv_nearest_begin(nearest, target, found));
    return hv_nearest_finish(nearest);
}
