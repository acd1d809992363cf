/* What file.c, which opens and closes an index file, shares with changes.c, which changes it. */
#ifndef HOPVEC_STORE_FILE_STATE_H
#define HOPVEC_STORE_FILE_STATE_H

#include "os/file_draft.h"
#include "store/map.h"

/* One file at one commit, with the writer's changes to it. A refresh swaps it for another. */
typedef struct hv_file_view {
    hv_lock lock;
    hv_slots slots;
    hv_map maps[2];
    hv_header header;
} hv_file_view;

struct hv_file {
    hv_memory *memory;
    hv_file_view *view;
    char *name; /* As the caller gave it, for messages. */
    char *path; /* Absolute. A writer's has no symbolic link at its end; a reader's may. */
    bool read_only;
    uint32_t meta_bytes;
    uint8_t meta[HV_FILE_MAX_META];

    hv_space space;
    hv_draft draft;
    bool published;
    bool changed;
    bool wrote;         /* Ever, so closing may have something to trim. */
    bool in_doubt;      /* A sync or a header failed, so we do not know what the disk holds. */
    uint64_t attempted; /* The checksum of the header that the last commit tried to write. */
};

/* The size of a file whose highest slot is `slots`. */
static inline uint64_t hv_bytes_for_slots(const hv_file_view *view, uint32_t slots)
{
    return HV_SLOTS_START + (uint64_t)slots * view->header.blob_bytes;
}

/* As hv_system_failure(), and knows what the errors of locks and drafts mean. */
hopvec_status hv_file_failure(int error, const char *name, const char *action);

hopvec_status hv_file_check_writable(const hv_file *file);

/* Begins a transaction on the view's header. */
void hv_file_begin(hv_file *file);

/* Makes an interrupted commit durable. Until then, the slots that it freed are not free. */
hopvec_status hv_file_settle(const hv_file *file, hv_header *header);

/* After hv_slots_check_ours(): gives back the end of the file if nobody needs it. A failure costs
 * only the space. */
void hv_file_trim(hv_file *file);

#endif
