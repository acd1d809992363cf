/* An id as text. */
#ifndef FORMATS_TEXT_ID_H
#define FORMATS_TEXT_ID_H

#include <stdint.h>

#include "formats/text/span.h"

/* Returns NULL, or the cause of failure as words that can follow the quoted text. */
const char *id_parse(span text, uint64_t *id);

#endif
