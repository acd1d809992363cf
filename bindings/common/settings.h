/* The "dim=768, metric=cosine" lists that describe an index in SQL, and sizes. */
#ifndef HOPVEC_SQL_SETTINGS_H
#define HOPVEC_SQL_SETTINGS_H

#include "bindings/common/error.h"
#include "hopvec.h"

/* Reads a size above 0, such as 1048576 or '64M', called `name` in the message. */
bool sql_read_size(const char *name, span text, size_t *size, sql_error *error);

typedef struct sql_settings {
    hopvec_options options;
    unsigned seen; /* One bit for each setting already given. */
} sql_settings;

/* Applies a list of settings. The library checks the ranges. */
bool sql_read_settings(span text, sql_settings *settings, sql_error *error);

#endif
