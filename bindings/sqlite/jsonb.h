/* Recognises SQLite's binary JSON, which would otherwise pass for floats when its size fits. */
#ifndef HOPVEC_SQLITE_JSONB_H
#define HOPVEC_SQLITE_JSONB_H

#include "formats/text/span.h"

/* Whether the bytes are exactly one JSONB array. Its members may be numbers, quoted or not, nulls,
 * booleans and such arrays. Other text would let too many real vectors pass. */
bool jsonb_is_array(span bytes);

#endif
