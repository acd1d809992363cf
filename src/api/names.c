/* The names of things, the same in every interface. */
#include "base/error.h"
#include "kernels.h"

#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Indexed by value. */
static const char *const metrics[] = {NULL, "l2", "cosine", "ip"};
static const char *const vector_types[] = {"f32", "f16", "i8"};
static const char *const page_modes[] = {"auto", "require", "off"};

const char *hopvec_version(void)
{
    return HOPVEC_VERSION;
}

const char *hopvec_kernel_name(size_t nth)
{
    const hv_kernels *kernels = hv_kernels_at(nth);
    return kernels ? kernels->name : NULL;
}

const char *hopvec_metric_name(hopvec_metric metric)
{
    return (size_t)metric < COUNT(metrics) ? metrics[metric] : NULL;
}

const char *hopvec_vector_type_name(hopvec_vector_type type)
{
    return (size_t)type < COUNT(vector_types) ? vector_types[type] : NULL;
}

const char *hopvec_pages_name(hopvec_pages pages)
{
    return (size_t)pages < COUNT(page_modes) ? page_modes[pages] : NULL;
}

static hopvec_status parse(const char *what, const char *const *names, size_t count,
                           const char *name, const void *result, size_t *value)
{
    if (!name || !result)
        return HV_FAIL(HOPVEC_INVALID, "the %s, or the place for it, is NULL", what);
    for (*value = 0; *value < count; ++*value)
        if (names[*value] && strcmp(names[*value], name) == 0)
            return HOPVEC_OK;
    hv_set_message("unknown %s \"%.40s\": use", what, name);
    for (size_t nth = 0; nth + 1 < count; nth++)
        if (names[nth])
            hv_set_message("%s %s%s", hopvec_last_error(), names[nth], nth + 2 < count ? "," : "");
    return HV_FAIL(HOPVEC_INVALID, "%s or %s", hopvec_last_error(), names[count - 1]);
}

hopvec_status hopvec_parse_metric(const char *name, hopvec_metric *metric)
{
    size_t value = 0;
    HV_TRY(parse("metric", metrics, COUNT(metrics), name, metric, &value));
    *metric = (hopvec_metric)value;
    return HOPVEC_OK;
}

hopvec_status hopvec_parse_vector_type(const char *name, hopvec_vector_type *type)
{
    size_t value = 0;
    HV_TRY(parse("vector type", vector_types, COUNT(vector_types), name, type, &value));
    *type = (hopvec_vector_type)value;
    return HOPVEC_OK;
}

hopvec_status hopvec_parse_pages(const char *name, hopvec_pages *pages)
{
    size_t value = 0;
    HV_TRY(parse("page mode", page_modes, COUNT(page_modes), name, pages, &value));
    *pages = (hopvec_pages)value;
    return HOPVEC_OK;
}
