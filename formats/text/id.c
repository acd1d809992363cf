/* Reads an id, also one that has been through a column of floats, if no digit can have been lost.
 */
#include "formats/text/id.h"

#include <math.h>

#include "formats/text/number.h"

#define MAX_SCIENTIFIC_BYTES 40

/* NumPy's savetxt() writes 12 as 1.200000000000000000e+01, which has every digit. A spreadsheet's
 * 1.23457E+18 has lost some. */
static const char *parse_scientific_id(span text, size_t mantissa_length, uint64_t *id)
{
    size_t digits = 0;
    for (size_t i = 0; i < mantissa_length; i++)
        digits += is_digit(text.start[i]);
    double value;
    if (text.length > MAX_SCIENTIFIC_BYTES || !number_parse_double(text, &value) || value < 0 ||
        value != floor(value) || value > 0x1p53 || value >= pow(10, (double)digits))
        return "is an id with an exponent, so it may have been rounded; save ids as text";
    *id = (uint64_t)value;
    return NULL;
}

const char *id_parse(span text, uint64_t *id)
{
    number_shape shape = number_inspect(text);
    for (size_t i = 0; shape.is_number && i < text.length; i++)
        if (text.start[i] == 'e' || text.start[i] == 'E')
            return parse_scientific_id(text, i, id);
    span rest = text;
    span digits = span_take_digits(&rest);
    /* A column of floats makes 7 into 7.0. But 7.000 may mean 7000. */
    if (!shape.may_be_grouped && (span_drop_prefix(&rest, ".0") || span_drop_prefix(&rest, ",0")))
        while (span_drop_prefix(&rest, "0"))
            continue;
    if (digits.length == 0 || rest.length > 0)
        return "is not an id, a whole number from 0 to 2^64 - 1";
    return number_parse_whole(digits, id) ? NULL : "is above the largest id, 2^64 - 1";
}
