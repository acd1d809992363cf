/* Files to read, where the path "-" stands for standard input. */
#ifndef FORMATS_STREAM_INPUT_H
#define FORMATS_STREAM_INPUT_H

#include <stdio.h>

#include "formats/support/data_error.h"

/* NULL on failure. A folder is refused. */
FILE *input_open(const char *path, data_error *error);

/* What messages call the path. */
const char *input_name(const char *path);

/* Accepts NULL, and leaves standard input open. */
void input_close(FILE *file);

#endif
