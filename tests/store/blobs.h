/* The index file as a bare store of blobs, whose bytes follow from their key and a version. */
#ifndef HOPVEC_TESTS_BLOBS_H
#define HOPVEC_TESTS_BLOBS_H

#include "store/file_store.h"
#include "support/faults.h"
#include "support/support.h"

#define BLOB 256

/* Uses the counting allocator. */
hv_memory *blob_memory(void);

hv_file *create_blobs(const char *path, size_t blob_bytes);
hv_file *open_blobs(const char *path, bool read_only);
hopvec_status try_open_blobs(const char *path, bool read_only);

/* Version 0 removes. */
hopvec_status put_blob(hv_file *file, uint64_t key, uint32_t version, size_t blob_bytes);

/* The version that the blob's bytes spell, or 0 if it is absent. */
uint32_t get_blob(hv_file *file, uint64_t key);

hopvec_status commit_blobs(hv_file *file);
hopvec_status rollback_blobs(hv_file *file);

/* Commits keys 0 to `last`, of BLOB bytes, at one version; and tells which version they have. */
void commit_version(hv_file *file, uint64_t last, uint32_t version);
uint32_t common_version(hv_file *file, uint64_t last);

#endif
