/* A size is a number without sign or exponent, any white space, and a unit. */
#include "formats/text/size.h"

#include <math.h>

#include "formats/support/data_error.h"
#include "formats/text/number.h"

static bool parse_unit(span text, int *shift)
{
    static const char *const units[][3] = {
        {"", "B", "bytes"}, {"K", "KB", "KiB"}, {"M", "MB", "MiB"},
        {"G", "GB", "GiB"}, {"T", "TB", "TiB"},
    };
    for (size_t power = 0; power < COUNT_OF(units); power++) {
        *shift = 10 * (int)power;
        if (span_is_one_of(text, units[power], COUNT_OF(units[power])))
            return true;
    }
    return false;
}

bool size_parse(span text, uint64_t *bytes)
{
    span unit = text;
    span_take_digits(&unit);
    bool has_point = span_drop_prefix(&unit, ".");
    span_take_digits(&unit);
    span amount = {text.start, text.length - unit.length};
    span_skip_space(&unit);
    int shift;
    if (!parse_unit(unit, &shift))
        return false;

    /* A double would round a whole number above 2^53. */
    if (!has_point) {
        uint64_t count;
        if (!number_parse_whole(amount, &count) || count > UINT64_MAX >> shift)
            return false;
        *bytes = count << shift;
        return true;
    }
    double count;
    if (!number_parse_double(amount, &count) || ldexp(count, shift) >= 0x1p64)
        return false;
    *bytes = (uint64_t)ldexp(count, shift);
    return true;
}
