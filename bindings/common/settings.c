/* Names and words match in any case, and may be quoted. */
#include "bindings/common/settings.h"

#include "formats/text/number.h"
#include "formats/text/size.h"

typedef enum setting {
    SETTING_DIM,
    SETTING_METRIC,
    SETTING_VECTOR_TYPE,
    SETTING_SKETCHES,
    SETTING_SKETCH_BITS,
    SETTING_EF_CONSTRUCTION,
    SETTING_SEED,
    SETTING_CACHE_BYTES,
    SETTING_PAGES,
    SETTING_COUNT
} setting;

static const struct {
    const char *name;
    const char *expected;
} known[SETTING_COUNT] = {
    [SETTING_DIM] = {"dim", "a whole number from 1 to 16383"},
    [SETTING_METRIC] = {"metric", "l2, cosine or ip"},
    [SETTING_VECTOR_TYPE] = {"vector_type", "f32, f16 or i8"},
    [SETTING_SKETCHES] = {"sketches", "on or off"},
    [SETTING_SKETCH_BITS] = {"sketch_bits", "a multiple of 32, from 64"},
    [SETTING_EF_CONSTRUCTION] = {"ef_construction", "a whole number from 1 to 4096"},
    [SETTING_SEED] = {"seed", "a whole number"},
    [SETTING_CACHE_BYTES] = {"cache_bytes", "a size such as 64M"},
    [SETTING_PAGES] = {"pages", "auto, require or off"},
};

/* Drops the white space, and then the quotes, around a text. */
static span trim(span text)
{
    text = span_trim_space(text);
    if (text.length >= 2 && (text.start[0] == '\'' || text.start[0] == '"') &&
        text.start[text.length - 1] == text.start[0])
        return (span){text.start + 1, text.length - 2};
    return text;
}

bool sql_read_size(const char *name, span text, size_t *size, sql_error *error)
{
    uint64_t bytes;
    if (!size_parse(trim(text), &bytes) || bytes == 0)
        return sql_fail(error, "%s must be a size such as 64M, not %s", name, sql_quote(text).text);
    *size = (size_t)bytes;
    return true;
}

static bool read_count(span text, uint32_t most, uint32_t *count)
{
    uint64_t value;
    if (!number_parse_whole(text, &value) || value < 1 || value > most)
        return false;
    *count = (uint32_t)value;
    return true;
}

static bool read_value(setting which, span value, hopvec_options *options, sql_error *error)
{
    char word[16] = "";
    if (memchr(value.start, '\0', value.length))
        return false;
    for (size_t i = 0; value.length < sizeof word && i < value.length; i++)
        word[i] = lower_case(value.start[i]);

    switch (which) {
    case SETTING_DIM:
        return read_count(value, HOPVEC_MAX_DIM, &options->dim);
    case SETTING_METRIC:
        return hopvec_parse_metric(word, &options->metric) == HOPVEC_OK;
    case SETTING_VECTOR_TYPE:
        return hopvec_parse_vector_type(word, &options->vector_type) == HOPVEC_OK;
    case SETTING_SKETCHES:
        options->no_sketches =
            span_equals(value, "off") || span_equals(value, "false") || span_equals(value, "0");
        return options->no_sketches || span_equals(value, "on") || span_equals(value, "true") ||
               span_equals(value, "1");
    case SETTING_SKETCH_BITS:
        return number_parse_whole(value, &options->sketch_bits);
    case SETTING_EF_CONSTRUCTION:
        return read_count(value, HOPVEC_MAX_EF_CONSTRUCTION, &options->ef_construction);
    case SETTING_SEED:
        return number_parse_whole(value, &options->seed);
    case SETTING_CACHE_BYTES:
        return sql_read_size(known[which].name, value, &options->cache_bytes, error);
    default:
        return hopvec_parse_pages(word, &options->pages) == HOPVEC_OK;
    }
}

static bool read_setting(span text, sql_settings *settings, sql_error *error)
{
    span name = trim(span_take_until(&text, '='));
    if (!span_drop_prefix(&text, "="))
        return sql_fail(error, "expected a setting such as dim=768, not %s", sql_quote(name).text);
    span value = trim(text);

    for (setting which = 0; which < SETTING_COUNT; which++) {
        if (!span_equals(name, known[which].name))
            continue;
        if (settings->seen & 1u << which)
            return sql_fail(error, "%s is given twice", known[which].name);
        settings->seen |= 1u << which;
        return read_value(which, value, &settings->options, error) ||
               sql_fail(error, "%s must be %s, not %s", known[which].name, known[which].expected,
                        sql_quote(value).text);
    }
    return sql_fail(error,
                    "unknown setting %s: use dim, metric, vector_type, sketches, sketch_bits, "
                    "ef_construction, seed, cache_bytes or pages",
                    sql_quote(name).text);
}

bool sql_read_settings(span text, sql_settings *settings, sql_error *error)
{
    do {
        if (!read_setting(span_take_until(&text, ','), settings, error))
            return false;
    } while (span_drop_prefix(&text, ","));
    return true;
}
