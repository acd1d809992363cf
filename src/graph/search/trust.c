/* Muting a query. The nodes that the walk has seen show in which components vectors differ. */
#include "graph/search/trust.h"

#include <math.h>
#include <string.h>

void hv_trust_reset(hv_trust *trust, const hv_operation *op)
{
    trust->guide = op->graph->layout.bits ? HV_GUIDE_ESTIMATES : HV_GUIDE_MEASURES;
    trust->suspicion = 0;
    trust->last_distance = INFINITY;
    trust->may_mute = op->answers_query; /* An insert's point is one of the vectors, so not loud. */
    trust->sample_count = 0;
}

void hv_trust_free(hv_trust *trust, hv_memory *memory)
{
    hv_query_free(&trust->muted, memory);
    hv_release(memory, trust->moments);
    trust->muted = (hv_query){0};
    trust->moments = NULL;
}

static hopvec_status allocate(hv_trust *trust, const hv_query *query, hv_memory *memory)
{
    const hv_point *point = &query->point;
    if (trust->moments)
        return HOPVEC_OK;
    hv_trust_free(trust, memory); /* What a failure may have left. */
    HV_TRY(hv_query_init(&trust->muted, point->layout, point->kernels, query->rotation, memory));
    trust->moments = hv_allocate(memory, 2 * (size_t)point->layout->dim, sizeof *trust->moments);
    return trust->moments ? HOPVEC_OK : HOPVEC_NO_MEMORY;
}

/* Gives each component's mean and variance in the sample, by Welford's method. */
static hopvec_status take_moments(hv_trust *trust, hv_operation *op, float *restrict means,
                                  float *restrict variances, size_t *taken)
{
    hv_point *scratch = &trust->muted.point;
    size_t dim = scratch->layout->dim, count = 0;
    memset(means, 0, dim * sizeof *means);
    memset(variances, 0, dim * sizeof *variances);
    for (size_t nth = 0; nth < hv_min(trust->sample_count, HV_MUTING_SAMPLE); nth++) {
        hv_pin pin;
        HV_TRY(hv_pin_if_present(op, trust->sample[nth], HV_ACCESS_NORMAL, &pin));
        if (!hv_pinned(&pin))
            continue;
        hv_point_set_record(scratch, hv_pinned(&pin));
        hv_unpin(op, &pin);
        const float *components = scratch->components;
        float share = 1 / (float)++count;
        for (size_t i = 0; i < dim; i++) {
            float deviation = components[i] - means[i];
            means[i] += deviation * share;
            variances[i] = (variances[i] + deviation * deviation * share) * (1 - share);
        }
    }
    *taken = count;
    return HOPVEC_OK;
}

/* Mutes the components that are both louder and steadier than the rest, and returns whether that is
 * worth it. Where only products count they become zero; otherwise what the vectors have there. */
static bool mute(hv_trust *trust, const hv_query *query, const float *means, const float *variances)
{
    const hv_point *point = &query->point;
    bool unit_length = point->layout->rules.unit_length;
    const float *silence = unit_length || point->geometry == HV_GEOMETRY_IP ? point->zeros : means;
    float *muted = trust->muted.point.components;
    size_t dim = point->layout->dim;
    double loudness = 0, variance = 0, loudness_left = 0, variance_lost = 0;
    for (size_t i = 0; i < dim; i++) {
        double level = (double)point->components[i] - silence[i];
        loudness += level * level;
        variance += variances[i];
    }
    double loud = loudness / (double)dim, usual = variance / (double)dim;
    for (size_t i = 0; i < dim; i++) {
        double level = (double)point->components[i] - silence[i];
        bool mutes = level * level > loud && variances[i] < usual * HV_STEADY_VARIANCE;
        muted[i] = mutes ? silence[i] : point->components[i];
        loudness_left += mutes ? 0 : level * level;
        variance_lost += mutes ? level * level * variances[i] : 0;
    }
    if (loudness_left >= loudness * HV_LOUDNESS_LEFT || variance_lost >= loudness_left * usual)
        return false;
    /* Among vectors of unit length, a short query would be far from all. */
    trust->muted_scale = unit_length ? (float)sqrt(loudness_left) : 1;
    for (size_t i = 0; i < dim; i++)
        muted[i] /= trust->muted_scale;
    /* A distance has twice the product with a link, which has the variance of two vectors. */
    trust->muted_error = (float)sqrt(8 * variance_lost);
    return true;
}

static hopvec_status try_to_mute(hv_trust *trust, hv_operation *op, const hv_query *query)
{
    size_t taken;
    HV_TRY(allocate(trust, query, op->memory));
    float *means = trust->moments, *variances = means + query->point.layout->dim;
    HV_TRY(take_moments(trust, op, means, variances, &taken));
    if (taken < HV_LEAST_MUTING_SAMPLE || !mute(trust, query, means, variances))
        return HOPVEC_OK;
    hv_point_finish(&trust->muted.point, query->point.geometry);
    hv_query_make_tables(&trust->muted);
    trust->guide = HV_GUIDE_MUTED_ESTIMATES;
    trust->suspicion = 0;
    return HOPVEC_OK;
}

hopvec_status hv_trust_reconsider(hv_trust *trust, hv_operation *op, const hv_query *query)
{
    if (trust->may_mute) {
        trust->may_mute = false;
        return try_to_mute(trust, op, query);
    }
    trust->guide = HV_GUIDE_MEASURES;
    trust->suspicion = 0;
    return HOPVEC_OK;
}

/* A component that was steady in the sample may still set a few vectors apart. The muted query is
 * blind to that, so an estimate of the query's own stands if it is nearer beyond its noise. */
void hv_trust_mend_estimates(hv_trust *trust, const hv_record *record, hv_measure measure,
                             hv_estimates *estimates)
{
    hv_estimates muted;
    hv_measure muted_measure = hv_measure_quickly(&trust->muted.point, record, NULL);
    hv_estimate(&trust->muted, record, muted_measure, -INFINITY, NULL, &muted);
    float scale = trust->muted_scale, least_error = trust->muted_error;
    for (size_t position = 0; position < HV_LINKS; position++) {
        float own = estimates->distances[position], own_error = estimates->errors[position];
        float distance =
            measure.distance + scale * (muted.distances[position] - muted_measure.distance);
        float error = scale * muted.errors[position];
        bool stands = own + HV_BEYOND_NOISE * own_error < distance;
        estimates->distances[position] = stands ? own : distance;
        estimates->errors[position] = stands                ? own_error
                                      : error > least_error ? error
                                                            : least_error;
    }
}
