/* The "dim=768, metric=cosine" lists that describe an index in SQL. */
#include "sql_common.h"

#include <string.h>
#include <strings.h>

typedef enum setting {
    SETTING_DIM,
    SETTING_METRIC,
    SETTING_VECTOR_TYPE,
    SETTING_SKETCHES,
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
    [SETTING_EF_CONSTRUCTION] = {"ef_construction", "a whole number from 1 to 4096"},
    [SETTING_SEED] = {"seed", "a whole number"},
    [SETTING_CACHE_BYTES] = {"cache_bytes", "a size such as 64M"},
    [SETTING_PAGES] = {"pages", "auto, require or off"},
};

static bool equals(sql_text text, const char *word)
{
    size_t length = strlen(word);
    return (size_t)(text.end - text.at) == length && strncasecmp(text.at, word, length) == 0;
}

/* Drops the white space, and then the quotes, around a text. */
static sql_text trim(sql_text text)
{
    sql_skip_space(&text);
    while (text.at < text.end && sql_is_space(text.end[-1]))
        text.end--;
    if (text.end - text.at >= 2 && (*text.at == '\'' || *text.at == '"') &&
        text.end[-1] == *text.at) {
        text.at++;
        text.end--;
    }
    return text;
}

bool sql_read_unsigned(sql_text text, uint64_t *value)
{
    *value = 0;
    if (text.at == text.end)
        return false;
    for (; text.at < text.end; text.at++) {
        uint64_t digit = (uint64_t)(*text.at - '0');
        if (!sql_is_digit(*text.at) || *value > (UINT64_MAX - digit) / 10)
            return false;
        *value = *value * 10 + digit;
    }
    return true;
}

bool sql_read_size(const char *name, sql_text text, size_t *size, sql_error *error)
{
    static const char *const units[][3] = {
        {"", "B", "bytes"}, {"K", "KB", "KiB"}, {"M", "MB", "MiB"},
        {"G", "GB", "GiB"}, {"T", "TB", "TiB"},
    };
    sql_text digits = trim(text);
    sql_text unit = digits;
    while (unit.at < unit.end && sql_is_digit(*unit.at))
        unit.at++;
    digits.end = unit.at;
    sql_skip_space(&unit);

    uint64_t value;
    bool valid = sql_read_unsigned(digits, &value) && value > 0;
    for (unsigned power = 0; valid && power < sizeof units / sizeof *units; power++) {
        bool matches = equals(unit, units[power][0]) || equals(unit, units[power][1]) ||
                       equals(unit, units[power][2]);
        if (matches && value <= (uint64_t)SIZE_MAX >> 10 * power) {
            *size = (size_t)(value << 10 * power);
            return true;
        }
    }
    return sql_fail(error, "%s must be a size such as 64M, not %s", name, sql_quote(text).text);
}

static bool read_count(sql_text text, uint32_t most, uint32_t *count)
{
    uint64_t value;
    if (!sql_read_unsigned(text, &value) || value < 1 || value > most)
        return false;
    *count = (uint32_t)value;
    return true;
}

static bool read_value(setting which, sql_text value, hopvec_options *options, sql_error *error)
{
    char word[16] = "";
    size_t length = (size_t)(value.end - value.at);
    if (memchr(value.at, '\0', length))
        return false;
    for (size_t i = 0; length < sizeof word && i < length; i++) {
        char letter = value.at[i];
        word[i] = (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
    }

    switch (which) {
    case SETTING_DIM:
        return read_count(value, HOPVEC_MAX_DIM, &options->dim);
    case SETTING_METRIC:
        return hopvec_parse_metric(word, &options->metric) == HOPVEC_OK;
    case SETTING_VECTOR_TYPE:
        return hopvec_parse_vector_type(word, &options->vector_type) == HOPVEC_OK;
    case SETTING_SKETCHES:
        options->no_sketches = equals(value, "off") || equals(value, "false") || equals(value, "0");
        return options->no_sketches || equals(value, "on") || equals(value, "true") ||
               equals(value, "1");
    case SETTING_EF_CONSTRUCTION:
        return read_count(value, HOPVEC_MAX_EF_CONSTRUCTION, &options->ef_construction);
    case SETTING_SEED:
        return sql_read_unsigned(value, &options->seed);
    case SETTING_CACHE_BYTES:
        return sql_read_size(known[which].name, value, &options->cache_bytes, error);
    default:
        return hopvec_parse_pages(word, &options->pages) == HOPVEC_OK;
    }
}

static bool read_setting(sql_text text, sql_settings *settings, sql_error *error)
{
    const char *sign = memchr(text.at, '=', (size_t)(text.end - text.at));
    if (!sign)
        return sql_fail(error, "expected a setting such as dim=768, not %s",
                        sql_quote(trim(text)).text);
    sql_text name = trim((sql_text){text.at, sign});
    sql_text value = trim((sql_text){sign + 1, text.end});

    for (setting which = 0; which < SETTING_COUNT; which++) {
        if (!equals(name, known[which].name))
            continue;
        if (settings->seen & 1u << which)
            return sql_fail(error, "%s is given twice", known[which].name);
        settings->seen |= 1u << which;
        return read_value(which, value, &settings->options, error) ||
               sql_fail(error, "%s must be %s, not %s", known[which].name, known[which].expected,
                        sql_quote(value).text);
    }
    return sql_fail(error,
                    "unknown setting %s: use dim, metric, vector_type, sketches, ef_construction, "
                    "seed, cache_bytes or pages",
                    sql_quote(name).text);
}

bool sql_read_settings(sql_text text, sql_settings *settings, sql_error *error)
{
    do {
        const char *comma = memchr(text.at, ',', (size_t)(text.end - text.at));
        sql_text item = {text.at, comma ? comma : text.end};
        if (!read_setting(item, settings, error))
            return false;
        text.at = item.end;
    } while (sql_take(&text, ','));
    return true;
}
