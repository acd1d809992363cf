/* The nearest nodes may all lie in one cluster, and do once it has more than ef. Without farther
 * candidates, only the first vectors of an index would link clusters, and replacing those would
 * leave the clusters ever harder to find. */
#include "graph/update/candidates.h"

#include "base/error.h"

#define LENDERS 24 /* The nearest nodes, whose far links are looked at. */
#define BORROWED 12

/* The caller has reserved the room. */
static bool append_if_new(hv_workspace *work, uint32_t node)
{
    if (node == HV_NONE || hv_state(&work->graph->nodes, node) != HV_LIVE ||
        !hv_set_add(&work->seen, node))
        return false;
    work->best.items[work->best.count++] = hv_key(INFINITY, (uint32_t)work->hits.count);
    work->hits.items[work->hits.count++] = (hv_hit){.node = node, .distance = INFINITY};
    return true;
}

/* The hits that nearer ones displaced, and the nodes under those expanded one level up. */
static void append_passed(hv_workspace *work)
{
    hv_keys *best = &work->best;
    uint64_t worst = best->count ? best->items[best->count - 1] : 0;
    for (size_t at = 0; at < work->hits.count; at++) {
        uint64_t key = hv_key(work->hits.items[at].distance, (uint32_t)at);
        hv_set_add(&work->seen, work->hits.items[at].node);
        if (key > worst)
            best->items[best->count++] = key;
    }
    for (size_t nth = 0; nth < work->passed_count; nth++)
        append_if_new(work, work->passed[nth]);
}

/* A neighbour's link suits the probe if its end is near, and if the neighbour would not occlude it:
 * that is, if the probe is no farther from that end than the neighbour is. */
static hopvec_status rank_far_links(hv_workspace *work, uint32_t lender)
{
    hv_record header;
    hv_survey survey;
    hopvec_status status = hv_survey_links(work, lender, HV_BARELY_OCCLUDED, &header, &survey);
    if (status != HOPVEC_OK)
        return status == HOPVEC_NOT_FOUND ? HOPVEC_OK : status;
    HV_EACH_LANE (lane, survey.lanes) {
        float gap = survey.gaps[lane], ratio = gap / survey.lengths[lane];
        uint64_t key = hv_key(ratio * ratio * gap, header.links[lane]);
        if (gap > work->bound && hv_shortlist_takes(&work->ranked, 4 * (size_t)BORROWED, key))
            hv_shortlist_add(&work->ranked, 4 * (size_t)BORROWED, key);
    }
    return HOPVEC_OK;
}

static hopvec_status append_borrowed(hv_workspace *work, size_t lenders)
{
    work->ranked.count = 0;
    HV_TRY(HV_RESERVE(work->memory, &work->ranked, 4 * (size_t)BORROWED)); /* Many are repeats. */
    for (size_t nth = 0; nth < lenders; nth++)
        HV_TRY(rank_far_links(work, hv_nth_best(work, nth)->node));
    hv_shortlist_sort(&work->ranked);
    for (size_t nth = 0, borrowed = 0; nth < work->ranked.count && borrowed < BORROWED; nth++)
        borrowed += append_if_new(work, (uint32_t)work->ranked.items[nth]);
    return HOPVEC_OK;
}

hopvec_status hv_find_candidates(hv_workspace *work, unsigned level, size_t ef)
{
    HV_TRY(hv_walk_nearest(work, level, ef, NULL, NULL));
    size_t nearest = work->best.count, most = work->hits.count + HV_MAX_PASSED + BORROWED;
    hv_set_clear(&work->seen);
    HV_TRY(hv_set_reserve(&work->seen, work->memory, most));
    HV_TRY(HV_RESERVE(work->memory, &work->hits, HV_MAX_PASSED + BORROWED));
    HV_TRY(HV_RESERVE(work->memory, &work->best, most - nearest));
    append_passed(work);
    return append_borrowed(work, nearest < LENDERS ? nearest : LENDERS);
}
