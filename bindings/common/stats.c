/* Writes every field of hopvec_stats that means something in SQL. */
#include "bindings/common/stats.h"

#include <inttypes.h>
#include <stdio.h>

static const char *json_boolean(bool value)
{
    return value ? "true" : "false";
}

hopvec_status sql_write_stats(hopvec_index *index, char json[SQL_STATS_BYTES])
{
    hopvec_stats stats = HOPVEC_STATS_INIT;
    hopvec_status status = hopvec_get_stats(index, &stats);
    if (status != HOPVEC_OK)
        return status;

    const struct {
        const char *name;
        uint64_t value;
    } numbers[] = {
        {"dim", stats.dim},
        {"sketch_bits", stats.sketch_bits},
        {"ef_construction", stats.ef_construction},
        {"format_version", stats.format_version},
        {"seed", stats.seed},
        {"count", stats.count},
        {"records", stats.records},
        {"removed_records", stats.removed_records},
        {"record_bytes", stats.record_bytes},
        {"levels", stats.levels},
        {"file_bytes", stats.file_bytes},
        {"cache_bytes", stats.cache_bytes},
        {"cache_used_bytes", stats.cache_used_bytes},
        {"full_cache_bytes", stats.full_cache_bytes},
        {"overhead_bytes", stats.overhead_bytes},
        {"page_bytes", stats.page_bytes},
        {"hits", stats.hits},
        {"misses", stats.misses},
        {"evictions", stats.evictions},
        {"searches", stats.searches},
        {"hops", stats.hops},
        {"bytes_read", stats.bytes_read},
        {"file_overwritten", stats.file_overwritten},
    };
    /* No entry takes more than 48 bytes, and the names after them take under 200. */
    _Static_assert(sizeof numbers / sizeof *numbers * 48 + 200 < SQL_STATS_BYTES, "room for stats");

    size_t length = 0;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        length += (size_t)snprintf(json + length, SQL_STATS_BYTES - length, "%c\"%s\":%" PRIu64,
                                   i == 0 ? '{' : ',', numbers[i].name, numbers[i].value);
    snprintf(json + length, SQL_STATS_BYTES - length,
             ",\"metric\":\"%s\",\"vector_type\":\"%s\",\"sketches\":%s,\"uncommitted\":%s,"
             "\"kernel\":\"%s\"}",
             hopvec_metric_name(stats.metric), hopvec_vector_type_name(stats.vector_type),
             json_boolean(!stats.no_sketches), json_boolean(stats.uncommitted), stats.kernel);
    return HOPVEC_OK;
}
