/* Writing and verifying spilled items. */
#include "bulk/spill.h"

#include "base/error.h"
#include "base/little_endian.h"
#include "os/file.h"
#include "os/scratch.h"

#include <unistd.h>

static hopvec_status fail(const hv_spill *spill, int error, const char *action)
{
    hv_system_failure(error, spill->graph->name, action);
    return HOPVEC_IO;
}

hopvec_status hv_spill_open(hv_spill *spill, const hv_graph *graph, const char *path)
{
    *spill = (hv_spill){.graph = graph, .fd = -1};
    int error = hv_open_scratch(path, &spill->fd);
    return error ? fail(spill, error, "create a scratch file beside it") : HOPVEC_OK;
}

void hv_spill_close(hv_spill *spill)
{
    if (spill->fd >= 0)
        close(spill->fd);
    spill->fd = -1;
}

uint64_t hv_spill_extend(hv_spill *spill, uint64_t bytes)
{
    return atomic_fetch_add_explicit(&spill->size, bytes, memory_order_relaxed);
}

static uint64_t checksum(const hv_spill *spill, uint64_t offset, const uint8_t *item, size_t bytes)
{
    return spill->graph->kernels->checksum(item + sizeof(uint64_t), bytes - sizeof(uint64_t),
                                           offset + 1);
}

hopvec_status hv_spill_write(const hv_spill *spill, uint64_t offset, void *items, size_t count,
                             size_t item_bytes)
{
    uint8_t *bytes = items;
    for (size_t at = 0; at < count * item_bytes; at += item_bytes)
        hv_store64(bytes + at, checksum(spill, offset + at, bytes + at, item_bytes));
    int error = hv_write_at(spill->fd, items, count * item_bytes, offset);
    return error ? fail(spill, error, "write to its scratch file") : HOPVEC_OK;
}

hopvec_status hv_spill_read(const hv_spill *spill, uint64_t offset, void *item, size_t item_bytes)
{
    size_t got;
    int error = hv_read_at(spill->fd, item, item_bytes, offset, &got);
    if (error)
        return fail(spill, error, "read its scratch file");
    if (got < item_bytes || hv_load64(item) != checksum(spill, offset, item, item_bytes))
        return HV_FAIL(HOPVEC_IO, "%s: its scratch file does not hold what was written to it",
                       spill->graph->name);
    return HOPVEC_OK;
}
