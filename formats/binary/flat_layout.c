/* The table that the reader and the writer share. */
#include "formats/binary/flat_layout.h"

static const flat_layout layouts[FORMAT_COUNT] = {
    [FORMAT_FVECS] = {.component = {.kind = 'f', .size = 4}, .rows_repeat_dim = true},
    [FORMAT_IVECS] = {.component = {.kind = 'i', .size = 4},
                      .rows_repeat_dim = true,
                      .max_id = INT32_MAX},
    [FORMAT_BVECS] = {.component = {.kind = 'u', .size = 1}, .rows_repeat_dim = true},
    [FORMAT_FBIN] = {.component = {.kind = 'f', .size = 4}},
    [FORMAT_IBIN] = {.component = {.kind = 'i', .size = 4}, .max_id = UINT32_MAX},
    [FORMAT_U8BIN] = {.component = {.kind = 'u', .size = 1}},
    [FORMAT_I8BIN] = {.component = {.kind = 'i', .size = 1}},
};

const flat_layout *flat_layout_of(data_format format)
{
    return layouts[format].component.size ? &layouts[format] : NULL;
}
