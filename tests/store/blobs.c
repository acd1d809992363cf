/* Blobs that can tell whether they were mixed up, torn or cut short. */
#include "store/blobs.h"

#include "base/hash.h"
#include "base/little_endian.h"

#include <string.h>

#define MAX_TEST_BLOB 8192

hv_memory *blob_memory(void)
{
    static hv_memory memory;
    if (!memory.allocator.allocate)
        hv_memory_init(&memory, &counting_allocator);
    return &memory;
}

hv_file *create_blobs(const char *path, size_t blob_bytes)
{
    hv_file *file;
    require_ok(hv_file_create(path, NULL, blob_bytes, blob_memory(), &file));
    return file;
}

hv_file *open_blobs(const char *path, bool read_only)
{
    hv_file *file;
    require_ok(hv_file_open(path, read_only, blob_memory(), &file));
    return file;
}

hopvec_status try_open_blobs(const char *path, bool read_only)
{
    hv_file *file;
    hopvec_status status = hv_file_open(path, read_only, blob_memory(), &file);
    hv_file_close(file);
    return status;
}

static void spell(uint8_t *bytes, uint64_t key, uint32_t version, size_t size)
{
    uint64_t word = hv_mix(key << 32 | version);
    for (size_t at = 0; at < size; at += 8)
        hv_store64(bytes + at, word + at);
    hv_store32(bytes, version);
}

hopvec_status put_blob(hv_file *file, uint64_t key, uint32_t version, size_t blob_bytes)
{
    uint8_t bytes[MAX_TEST_BLOB];
    size_t size = key ? blob_bytes : 64;
    if (version == 0)
        return hv_file_store(file).remove(file, NULL, key);
    spell(bytes, key, version, size);
    return hv_file_store(file).put(file, NULL, key, bytes, size);
}

uint32_t get_blob(hv_file *file, uint64_t key)
{
    uint8_t bytes[MAX_TEST_BLOB], expected[MAX_TEST_BLOB];
    size_t size;
    hopvec_status status = hv_file_store(file).get(file, NULL, key, bytes, sizeof bytes, &size);
    if (status == HOPVEC_NOT_FOUND)
        return 0;
    require_ok(status);
    spell(expected, key, hv_load32(bytes), size);
    require(memcmp(bytes, expected, size) == 0);
    return hv_load32(bytes);
}

hopvec_status commit_blobs(hv_file *file)
{
    return hv_file_store(file).commit(file, NULL);
}

hopvec_status rollback_blobs(hv_file *file)
{
    return hv_file_store(file).rollback(file, NULL);
}

void commit_version(hv_file *file, uint64_t last, uint32_t version)
{
    for (uint64_t key = 0; key <= last; key++)
        require_ok(put_blob(file, key, version, BLOB));
    require_ok(commit_blobs(file));
}

uint32_t common_version(hv_file *file, uint64_t last)
{
    uint32_t version = get_blob(file, 0);
    for (uint64_t key = 1; key <= last; key++)
        require(get_blob(file, key) == version);
    return version;
}
