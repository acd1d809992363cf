/* The flat binary formats, all little-endian. TEXMEX's (.fvecs, .ivecs, .bvecs) put the dimension
 * before each row. Those of the Big ANN Benchmarks (.fbin, .ibin, .u8bin, .i8bin) start with the
 * count of rows and the dimension. Each of these numbers has 32 bits. */
#ifndef FORMATS_BINARY_FLAT_LAYOUT_H
#define FORMATS_BINARY_FLAT_LAYOUT_H

#include "formats/binary/npy_header.h"
#include "formats/stream/format.h"

typedef struct flat_layout {
    element_type component; /* Of a vector. */
    uint64_t max_id;        /* 0 if the format is not for ids. */
    bool rows_repeat_dim;
} flat_layout;

/* NULL for any other format. */
const flat_layout *flat_layout_of(data_format format);

#endif
