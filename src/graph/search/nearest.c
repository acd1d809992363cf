/* When to stop walking, and when to walk again. */
#include "graph/search/nearest.h"

#include <math.h>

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

typedef struct search {
    hv_nearest *nearest;
    hv_target target;
    hv_ranking *found;
    bool gave_up;
} search;

/* The stopping rule: once the walk has `count` hits, it goes on only while some candidate seems
 * nearer than the `ef`th. */
static float stopping_bound(const search *run)
{
    const hv_nearest *nearest = run->nearest;
    if (!hv_shortlist_is_full(&nearest->best))
        return INFINITY;
    bool early = run->target.ef < run->target.count;
    return hv_key_distance(hv_shortlist_worst(early ? &nearest->first_ef : &nearest->best));
}

static hopvec_status collect(void *context, const hv_hit *hit, float *bound)
{
    search *run = context;
    hv_nearest *nearest = run->nearest;
    hv_operation *op = nearest->walk->op;
    hv_hits *hits = &run->found->hits;
    uint64_t key = hv_key(hit->distance, (uint32_t)hits->count);
    if (!hv_shortlist_would_take(&nearest->best, key))
        return HOPVEC_OK;
    if (run->target.filter) {
        HV_TRY(hv_filter_ids(run->target.filter, op, hit, 1, &nearest->passing_ids));
        if (!nearest->passing_ids.count)
            return HOPVEC_OK;
    }
    HV_TRY(HV_RESERVE(op->memory, hits, 1));
    HV_APPEND(hits, *hit);
    HV_TRY(hv_shortlist_offer(&nearest->best, op->memory, key));
    if (run->target.ef < run->target.count)
        HV_TRY(hv_shortlist_offer(&nearest->first_ef, op->memory, key));
    *bound = stopping_bound(run);
    return HOPVEC_OK;
}

static hopvec_status walk_once(search *run, hv_walk_kind kind)
{
    hv_nearest *nearest = run->nearest;
    hv_target target = run->target;
    hv_goal goal = {
        .context = run, .collect = collect, .filter = target.filter, .wanted = target.count};
    hv_walk_end end;
    run->found->hits.count = 0;
    hv_shortlist_reset(&nearest->best, target.count);
    hv_shortlist_reset(&nearest->first_ef, target.ef);
    HV_TRY(hv_walk_begin(nearest->walk, target.level, target.count, kind));
    HV_TRY(hv_walk_run(nearest->walk, &goal, &end));
    hv_shortlist_drain(&nearest->best, &run->found->order);
    run->gave_up = end == HV_WALK_GAVE_UP;
    return HOPVEC_OK;
}

/* ---- Walking again --------------------------------------------------------------------------- */

/* A narrow frontier serves unless it has dropped candidates and the walk then ends short. How many
 * a filtered walk needs is unknown. */
static hopvec_status walk_narrow_or_wide(search *run)
{
    hv_walk *walk = run->nearest->walk;
    if (!run->target.filter && hv_narrow_width(run->target.count) <= HV_MAX_WIDTH) {
        HV_TRY(walk_once(run, HV_WALK_NARROW));
        if (run->found->order.count == run->target.count || walk->frontier.limit == INFINITY)
            return HOPVEC_OK;
        walk->op->counts.repeats[HV_REPEAT_WIDE]++;
    }
    return walk_once(run, HV_WALK_WIDE);
}

/* A tight cluster can fill all of ef, and end a walk that has seen only one place. That shows in
 * the best hits lying much nearer to each other than to the query. */
static hopvec_status is_crowded(const search *run, bool *crowded)
{
    hv_walk *walk = run->nearest->walk;
    hv_point *member = &run->nearest->crowd_member;
    const hv_hit *first = hv_ranked(run->found, 0), *last = hv_ranked(run->found, HV_CROWD - 1);
    if (last->distance - first->distance > fabsf(first->distance) / HV_CROWD_SPREAD_DIVISOR)
        return HOPVEC_OK; /* Seen from afar, a crowd is all at one distance. */
    hv_pin pin;
    HV_TRY(hv_pin_if_present(walk->op, first->node, HV_ACCESS_NORMAL, &pin));
    if (!hv_pinned(&pin))
        return HOPVEC_OK;
    hv_point_set_record(member, hv_pinned(&pin));
    hv_unpin(walk->op, &pin);
    HV_TRY(hv_pin_if_present(walk->op, last->node, HV_ACCESS_NORMAL, &pin));
    if (!hv_pinned(&pin))
        return HOPVEC_OK;
    hv_measure apart = hv_measure_quickly(member, hv_pinned(&pin), NULL);
    hv_unpin(walk->op, &pin);
    /* An inner product is no distance to compare with, so the vectors' own norm serves. */
    *crowded = walk->query->point.geometry == HV_GEOMETRY_IP
                   ? apart.raw * HV_CROWD_TIGHTNESS * HV_CROWD_TIGHTNESS < member->squared_norm
                   : apart.distance * HV_CROWD_TIGHTNESS < first->distance;
    return HOPVEC_OK;
}

hopvec_status hv_find_nearest(hv_nearest *nearest, hv_target target, hv_ranking *found,
                              bool *gave_up)
{
    search run = {nearest, target, found, false};
    bool crowded = false;
    HV_TRY(walk_narrow_or_wide(&run));
    if (!run.gave_up && target.count >= HV_CROWD && found->order.count == target.count)
        HV_TRY(is_crowded(&run, &crowded));
    if (crowded) {
        nearest->walk->op->counts.repeats[HV_REPEAT_CROWD]++;
        run.target.ef = run.target.count = target.count * HV_CROWDED_EF_FACTOR;
        HV_TRY(walk_narrow_or_wide(&run));
    }
    if (gave_up)
        *gave_up = run.gave_up;
    return HOPVEC_OK;
}
