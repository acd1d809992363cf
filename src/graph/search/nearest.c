/* When to stop walking, and when to walk again. */
#include "graph/search/nearest.h"

#include "base/error.h"

/* A tight cluster can fill all of ef and end a walk that has seen only one place. That shows in the
 * first CROWD hits lying much nearer to each other than to the probe; the walk then runs again. */
#define CROWD 8
#define CROWD_TIGHTNESS 16 /* In squared distance. */
#define CROWDED_EF_FACTOR 8

/* A walk keeps the best `count` hits, and goes on while a node seems nearer than the `ef`th. Where
 * ef is the lesser, work->ranked has that many, and room for them. */
typedef struct effort {
    size_t count, ef;
} effort;

static hopvec_status keep(hv_workspace *work, const hv_hit *hit, effort goal, hv_filter *filter)
{
    uint64_t key = hv_key(hit->distance, (uint32_t)work->hits.count);
    if (!hv_shortlist_takes(&work->best, goal.count, key))
        return HOPVEC_OK;
    if (filter) {
        HV_TRY(hv_filter_ids(filter, work, hit, 1));
        if (!work->ids.count)
            return HOPVEC_OK;
    }
    HV_TRY(HV_RESERVE(work->memory, &work->hits, 1));
    HV_TRY(HV_RESERVE(work->memory, &work->best, 1));
    work->hits.items[work->hits.count++] = *hit;
    hv_shortlist_add(&work->best, goal.count, key);
    bool hasty = goal.ef < goal.count;
    if (hasty && hv_shortlist_takes(&work->ranked, goal.ef, key))
        hv_shortlist_add(&work->ranked, goal.ef, key);
    if (work->best.count == goal.count)
        work->bound = hv_key_distance(hv_shortlist_worst(hasty ? &work->ranked : &work->best));
    return HOPVEC_OK;
}

static hopvec_status walk_once(hv_workspace *work, unsigned level, effort goal, hv_walk_kind kind,
                               hv_filter *filter, bool *abandoned)
{
    work->hits.count = work->best.count = 0;
    if (goal.ef < goal.count) {
        work->ranked.count = 0;
        HV_TRY(HV_RESERVE(work->memory, &work->ranked, goal.ef));
    }
    HV_TRY(hv_walk_begin(work, level, goal.count, kind));
    for (size_t hops = 0; hv_walk_has_next(work); hops++) {
        if (filter && hv_filter_prefers_scan(filter, work, goal.count, hops)) {
            *abandoned = true;
            work->best.count = 0;
            break;
        }
        hv_hit hit;
        HV_TRY(hv_work_tick(work));
        HV_TRY(hv_walk_step(work, &hit));
        if (hit.node != HV_NONE)
            HV_TRY(keep(work, &hit, goal, filter));
    }
    hv_shortlist_sort(&work->best);
    return HOPVEC_OK;
}

static hopvec_status walk(hv_workspace *work, unsigned level, effort goal, hv_filter *filter,
                          bool *abandoned)
{
    if (!filter && hv_narrow_width(goal.count) <= HV_MAX_WIDTH) {
        HV_TRY(walk_once(work, level, goal, HV_WALK_NARROW, NULL, NULL));
        if (work->best.count == goal.count || work->frontier.limit == INFINITY)
            return HOPVEC_OK;
    }
    return walk_once(work, level, goal, HV_WALK_WIDE, filter, abandoned);
}

static hopvec_status is_crowded(hv_workspace *work, bool *crowded)
{
    const hv_hit *hits[] = {hv_nth_best(work, 0), hv_nth_best(work, CROWD - 1)};
    if (hits[1]->distance - hits[0]->distance > fabsf(hits[0]->distance) / 32)
        return HOPVEC_OK; /* Seen from afar, a crowd is all at one distance. */
    hv_probe first = work->probe;
    first.point = first.residual;
    for (size_t nth = 0; nth < 2; nth++) {
        hv_pin pin;
        hopvec_status status = hv_work_pin(work, hits[nth]->node, HV_ACCESS_NORMAL, &pin);
        if (status != HOPVEC_OK)
            return status == HOPVEC_NOT_FOUND ? HOPVEC_OK : status;
        if (nth == 0) {
            hv_probe_set_record(&first, hv_pinned(&pin));
        } else {
            hv_measure gap = hv_measure_quickly(&first, hv_pinned(&pin), pin.record);
            *crowded = work->probe.space == HV_SPACE_IP
                           ? gap.plain * CROWD_TIGHTNESS * CROWD_TIGHTNESS < first.norm
                           : gap.distance * CROWD_TIGHTNESS < hits[0]->distance;
        }
        hv_pool_unpin(&work->graph->pool, &pin);
    }
    return HOPVEC_OK;
}

static hopvec_status walk_past_crowds(hv_workspace *work, unsigned level, effort goal,
                                      hv_filter *filter, bool *abandoned)
{
    bool crowded = false;
    HV_TRY(walk(work, level, goal, filter, abandoned));
    if (work->best.count >= CROWD && work->best.count == goal.count)
        HV_TRY(is_crowded(work, &crowded));
    size_t wider = goal.count * CROWDED_EF_FACTOR;
    return crowded ? walk(work, level, (effort){wider, wider}, filter, abandoned) : HOPVEC_OK;
}

hopvec_status hv_walk_nearest(hv_workspace *work, unsigned level, size_t ef, hv_filter *filter,
                              bool *abandoned)
{
    return walk_past_crowds(work, level, (effort){ef, ef}, filter, abandoned);
}

hopvec_status hv_walk_hastily(hv_workspace *work, size_t count, size_t ef)
{
    return walk_past_crowds(work, 0, (effort){count, ef}, NULL, NULL);
}
