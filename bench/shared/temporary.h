/* Names for temporary files, which are removed at the end of the run or on a signal. */
#ifndef BENCH_SHARED_TEMPORARY_H
#define BENCH_SHARED_TEMPORARY_H

#include "formats/support/data_error.h"

/* A new name in `folder`, which is created. Valid until temporary_remove_all(). */
const char *temporary_path(const char *folder, const char *extension, data_error *error);

void temporary_remove_all(void);

#endif
