/* Reads a file's layout as docs/format.md and docs/records.md specify it. */
#include "store/anatomy.h"

#include "base/little_endian.h"
#include "store/blobs.h"
#include "store/header.h"

#include <stdlib.h>
#include <string.h>

#define AT_META 128

size_t block_offset(const anatomy *file, uint32_t block)
{
    return hv_block_offset(block, file->blob_bytes);
}

/* Found by its checksum, which is the first thing in it. */
static uint32_t block_of(const anatomy *file, hv_file *blobs, uint64_t key)
{
    uint8_t checksum[8];
    size_t size;
    require_ok(hv_file_store(blobs).get(blobs, NULL, key, checksum, sizeof checksum, &size));
    uint32_t found = 0;
    for (uint32_t block = 1; block <= file->blocks; block++) {
        if (memcmp(file->image + block_offset(file, block), checksum, sizeof checksum) == 0) {
            require(!found);
            found = block;
        }
    }
    return found;
}

static void read_node(anatomy *file, hv_file *blobs, uint32_t node)
{
    node_place *place = &file->nodes[node];
    size_t nth = node % file->per_page;
    place->page_block =
        nth ? place[-1].page_block : block_of(file, blobs, node / file->per_page * 2 + 1);
    const uint8_t *entry =
        file->image + block_offset(file, place->page_block) + 8 + nth * HV_ENTRY_BYTES;
    place->id = hv_load64(entry);
    place->state = entry[20];
    place->level = entry[21];
    place->owner = place->state == HV_ALIAS ? hv_load32(entry + 8) : HV_NONE;
    place->above = HV_NONE;
    if (place->state >= HV_LIVE)
        place->record_block = block_of(file, blobs, 2 * (uint64_t)node + 2);
    if (place->state == HV_LIVE && place->level == 0) {
        place->owner = node;
        place->above = hv_load32(file->image + block_offset(file, place->record_block) + 12);
    }
}

anatomy *dissect(const char *path)
{
    anatomy *file = allocate(1, sizeof *file);
    file->image = read_file(path, &file->size);
    file->blob_bytes = hv_load32(file->image + 20);
    file->per_page = (file->blob_bytes - 8) / HV_ENTRY_BYTES;
    file->blocks = (uint32_t)((file->size - HV_BLOCKS_START) / file->blob_bytes);
    file->map_roots[0] = hv_load32(file->image + 44);
    file->map_roots[1] = hv_load32(file->image + 60);
    file->node_count = hv_load32(file->image + AT_META + 36);
    file->entry = hv_load32(file->image + AT_META + 40);
    file->root = hv_load32(file->image + AT_META + 44);
    require(file->node_count <= MAX_NODES);
    hv_file *blobs = open_blobs(path, true);
    for (uint32_t node = 0; node < file->node_count; node++)
        read_node(file, blobs, node);
    hv_file_close(blobs);
    return file;
}

void anatomy_free(anatomy *file)
{
    free(file->image);
    free(file);
}

void flip_a_bit(const char *path, const anatomy *file, uint32_t block, uint64_t *seed)
{
    size_t at = block_offset(file, block) + random_below(seed, HV_FILE_MIN_BLOB);
    uint8_t changed = (uint8_t)(file->image[at] ^ 1u << random_below(seed, 8));
    patch_file(path, at, &changed, 1);
}

static void log_damage(void *context, const uint64_t *id, const char *message)
{
    damage_log *log = context;
    require(message[0]);
    log->count++;
    if (!id)
        return;
    require(*id < MAX_IDS && !log->lost[*id]);
    log->lost[*id] = true;
    log->ids++;
}

hopvec_job logging_job(damage_log *log)
{
    *log = (damage_log){0};
    return (hopvec_job){sizeof(hopvec_job), .damage = log_damage, .damage_context = log};
}
