/* Adding vectors that are already in records, for salvage. */
#ifndef HOPVEC_API_WRITE_H
#define HOPVEC_API_WRITE_H

#include "api/arguments.h"

/* As hopvec_add_batch(), from sound records that lie one after another. */
hopvec_status hv_add_records(hopvec_index *index, const uint64_t *ids, const uint8_t *records,
                             size_t count, const hv_job *job);

#endif
