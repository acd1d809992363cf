/* An open index file as a store: the same callbacks that a host would supply. */
#ifndef HOPVEC_STORE_FILE_STORE_H
#define HOPVEC_STORE_FILE_STORE_H

#include "store/file.h"

/* A failed put or remove changes nothing. Rollback moves a read-only handle nowhere. After a failed
 * sync, commits are refused until a rollback, which ends at the last commit or at the failed one,
 * whichever the file shows. */
hopvec_store hv_file_store(hv_file *file);

/* The commit callback in two halves. The first writes all but the header, which it fills; later
 * changes belong to the next commit. If it succeeds, the second must come before any other seal,
 * rollback or close. That syncs, beside a thread that puts and removes. */
hopvec_status hv_file_seal(hv_file *file, hv_header *header);
hopvec_status hv_file_finish_commit(hv_file *file, const hv_header *header);

/* Writer: fails unless this handle may write, and no other program has overwritten the file. Every
 * write asks this itself. */
hopvec_status hv_file_check_ours(hv_file *file);

/* Writer: whether that has happened. It then sets the message. */
bool hv_file_overwritten(hv_file *file);

/* Whether it has been noticed. This does not look, and does not wait. */
bool hv_file_found_overwritten(const hv_file *file);

/* ---- For salvage ---- */

/* The block of a key other than 0, or 0 if it is absent. */
uint32_t hv_file_block_of(hv_file *file, uint64_t key);

/* `size` must be that of the file's blobs. */
hopvec_status hv_file_read_block(hv_file *file, uint32_t block, void *buffer, size_t size);

#endif
