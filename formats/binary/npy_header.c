/* Reads and writes the Python dictionary that opens a .npy file. Nothing in it is evaluated. */
#include "formats/binary/npy_header.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/little_endian.h"

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES 6
#define MAX_HEADER_BYTES 10000 /* NumPy's own limit. */

/* Returns the start of the value of `key`, or "". */
static const char *find_value(const char *dictionary, const char *key)
{
    const char *at = strstr(dictionary, key);
    if (!at)
        return "";
    at += strlen(key);
    if (*at != '\'' && *at != '"')
        return "";
    at += 1 + strspn(at + 1, " ");
    return *at == ':' ? at + 1 + strspn(at + 1, " ") : "";
}

static bool parse_element(const char *text, element_type *element)
{
    if ((text[0] != '\'' && text[0] != '"') || !text[1] || !strchr("<>|", text[1]) || !text[2] ||
        !isdigit((unsigned char)text[3]))
        return false;
    char *end;
    size_t size = strtoul(text + 3, &end, 10);
    *element = (element_type){.kind = text[2], .size = size, .big_endian = text[1] == '>'};
    if (*end != text[0])
        return false;
    if (element->kind == 'f')
        return size == 2 || size == 4 || size == 8 || size == sizeof(long double);
    return (element->kind == 'i' || element->kind == 'u') &&
           (size == 1 || size == 2 || size == 4 || size == 8);
}

static bool parse_shape(const char *text, npy_header *header)
{
    if (*text++ != '(')
        return false;
    for (header->axis_count = 0;; header->axis_count++) {
        text += strspn(text, " ");
        if (*text == ')')
            return header->axis_count > 0;
        if (header->axis_count == 2 || !isdigit((unsigned char)*text))
            return false;
        char *end;
        errno = 0;
        header->shape[header->axis_count] = strtoull(text, &end, 10);
        if (errno)
            return false;
        text = end + strspn(end, "L ");
        text += *text == ',';
    }
}

static bool parse_dictionary(const char *text, const char *name, npy_header *header,
                             data_error *error)
{
    const char *descr = find_value(text, "descr");
    const char *order = find_value(text, "fortran_order");
    const char *shape = find_value(text, "shape");
    header->column_major = strncmp(order, "True", 4) == 0;
    if (!*descr || !*shape || (!header->column_major && strncmp(order, "False", 5) != 0))
        return data_fail(error, "%s: the .npy header lacks descr, fortran_order or shape", name);
    if (!parse_element(descr, &header->element))
        return data_fail(error, "%s: the type %.*s is not a float or an integer of this machine",
                         name, (int)(strcspn(descr, ",") % 64), descr);
    if (!parse_shape(shape, header))
        return data_fail(error, "%s: the shape %.*s) is not (rows, dimensions)", name,
                         (int)(strcspn(shape, ")") % 64), shape);
    return true;
}

bool npy_header_read(byte_source *source, const char *name, npy_header *header, data_error *error)
{
    unsigned char start[MAGIC_BYTES + 2];
    if (bytes_read(source, start, sizeof start) != sizeof start ||
        memcmp(start, MAGIC, MAGIC_BYTES) != 0)
        return data_fail(error, "%s: is not a .npy file: it lacks NumPy's signature", name);
    unsigned version = start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return data_fail(error, "%s: is .npy version %u; versions 1 to 3 are known", name, version);
    unsigned char length_bytes[4] = {0};
    size_t length_size = version == 1 ? 2 : 4;
    if (bytes_read(source, length_bytes, length_size) != length_size)
        return data_fail(error, "%s: ends inside its header", name);
    uint32_t length = hv_load32(length_bytes);
    if (length > MAX_HEADER_BYTES)
        return data_fail(error, "%s: claims a header of %" PRIu32 " bytes; the limit is %d", name,
                         length, MAX_HEADER_BYTES);
    char text[MAX_HEADER_BYTES + 1];
    if (bytes_read(source, text, length) != length)
        return data_fail(error, "%s: ends inside its header", name);
    text[length] = '\0';
    return parse_dictionary(text, name, header, error);
}

bool npy_header_write(FILE *file, const char *descr, uint64_t rows, size_t columns)
{
    enum {
        PREFIX_BYTES = MAGIC_BYTES + 4,
        TEXT_BYTES = 128 - PREFIX_BYTES
    };
    char second_axis[24] = "";
    if (columns)
        (void)snprintf(second_axis, sizeof second_axis, " %zu", columns);
    char text[TEXT_BYTES];
    (void)snprintf(text, sizeof text,
                   "{'descr': '%.4s', 'fortran_order': False, 'shape': (%" PRIu64 ",%s), }", descr,
                   rows, second_axis);
    return fprintf(file, MAGIC "%c%c%c%c%-*s\n", 1, 0, TEXT_BYTES, 0, TEXT_BYTES - 1, text) > 0;
}
