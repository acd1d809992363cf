/* An index's statistics as a JSON object. */
#ifndef HOPVEC_SQL_STATS_H
#define HOPVEC_SQL_STATS_H

#include "hopvec.h"

#define SQL_STATS_BYTES 1536

hopvec_status sql_write_stats(hopvec_index *index, char json[SQL_STATS_BYTES]);

#endif
