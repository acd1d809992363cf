/* Follows https://sqlite.org/jsonb.html. SQLite's json_valid() knows the format only from 3.45 on,
 * but older versions read such values from a database too. */
#include "jsonb.h"

#include <stdint.h>

enum {
    TYPE_FALSE = 2,
    TYPE_ARRAY = 11,
    FIRST_LONG_SIZE = 12
};

/* Drops an element's header. Its first byte holds the type in the low half, and in the high half
 * the payload's size, or that 1, 2, 4 or 8 big-endian bytes of size follow. */
static bool drop_header(span *bytes, int *type, size_t *payload_size)
{
    const unsigned char *header = (const unsigned char *)bytes->start;
    uint64_t size = header[0] >> 4;
    size_t extra = size < FIRST_LONG_SIZE ? 0 : (size_t)1 << (size - FIRST_LONG_SIZE);
    if (extra >= bytes->length)
        return false;
    for (size_t i = 1; i <= extra; i++)
        size = (i == 1 ? 0 : size << 8) | header[i];
    *bytes = (span){bytes->start + 1 + extra, bytes->length - 1 - extra};
    *type = header[0] & 15;
    *payload_size = (size_t)size;
    return size <= bytes->length;
}

static bool is_numeral(span text)
{
    static const char characters[] = "0123456789+-.eE";
    for (size_t i = 0; i < text.length; i++)
        if (!memchr(characters, text.start[i], sizeof characters - 1))
            return false;
    return text.length > 0;
}

bool jsonb_is_array(span bytes)
{
    int type;
    size_t size;
    if (bytes.length == 0 || !drop_header(&bytes, &type, &size) || type != TYPE_ARRAY ||
        size != bytes.length)
        return false;
    while (bytes.length > 0) {
        if (!drop_header(&bytes, &type, &size) || type > TYPE_ARRAY)
            return false;
        if (type == TYPE_ARRAY)
            continue; /* Its members follow. */
        if (type <= TYPE_FALSE ? size > 0 : !is_numeral((span){bytes.start, size}))
            return false;
        bytes = (span){bytes.start + size, bytes.length - size};
    }
    return true;
}
