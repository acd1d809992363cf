/* Tells a blob from text, and checks the dimension. formats/text/list.c reads the text. */
#include "bindings/common/vector.h"

#include "base/little_endian.h"
#include "formats/text/list.h"

static span without_padding(span text)
{
    span_drop_prefix(&text, BYTE_ORDER_MARK);
    return span_trim_space(text);
}

bool sql_read_json_vector(span text, float *vector, size_t dim, sql_error *error)
{
    text = without_padding(text);
    if (text.length == 0 || text.start[0] != '[')
        return sql_fail(error, "a vector is a float32 blob or a JSON array such as [1, 2], not %s",
                        sql_quote(text).text);
    size_t count;
    data_error cause;
    if (!list_parse(text, LIST_JSON, vector, dim, &count, &cause))
        return sql_fail_from(error, &cause);
    if (count != dim)
        return sql_fail(error, "the index has %zu dimensions, but the vector has %zu", dim, count);
    return true;
}

static bool is_printable(span text)
{
    for (size_t i = 0; i < text.length; i++)
        if ((text.start[i] < ' ' || text.start[i] > '~') && !is_space(text.start[i]))
            return false;
    return true;
}

/* Whether printable bytes of just a blob's size are a JSON array, or a broken one. One blob in 256
 * starts with '[', but a last byte of ']' would make a component of over 1e17. */
static bool resembles_array(span text)
{
    if (!span_drop_prefix(&text, "["))
        return false;
    if (span_drop_suffix(&text, "]"))
        return true;
    for (size_t i = 0; i < text.length; i++)
        if (!is_space(text.start[i]) && !strchr("0123456789+-.eE,]", text.start[i]))
            return false;
    return true;
}

bool sql_read_vector(span bytes, float *vector, size_t dim, sql_error *error)
{
    size_t size = bytes.length;
    span text = without_padding(bytes);
    if (is_printable(text) && (size != 4 * dim || resembles_array(text)))
        return sql_read_json_vector(text, vector, dim, error);
    if (size != 4 * dim)
        return sql_fail(error,
                        "the index has %zu dimensions, so a vector is a JSON array in UTF-8 or "
                        "%zu bytes of float32, but this has %zu bytes%s",
                        dim, 4 * dim, size, size == 8 * dim ? " (float64?)" : "");

    for (size_t i = 0; i < dim; i++) {
        uint32_t bits = hv_load32((const uint8_t *)bytes.start + 4 * i);
        memcpy(&vector[i], &bits, sizeof bits);
    }
    return true;
}

void sql_write_vector(const float *vector, size_t dim, char *bytes)
{
    for (size_t i = 0; i < dim; i++) {
        uint32_t bits;
        memcpy(&bits, &vector[i], sizeof bits);
        hv_store32((uint8_t *)bytes + 4 * i, bits);
    }
}
