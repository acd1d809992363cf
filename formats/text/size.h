/* A size in bytes as text, for the command line and for SQL. */
#ifndef FORMATS_TEXT_SIZE_H
#define FORMATS_TEXT_SIZE_H

#include <stdint.h>

#include "formats/text/span.h"

/* Reads the likes of "1048576", "64M", "1.5 GiB" and "512 bytes", in any case. K, M, G and T are
 * powers of 1,024, and a fraction of a byte is dropped. False from 2^64 bytes on. */
bool size_parse(span text, uint64_t *bytes);

#endif
