/* Which slots the writer may use. The file stores no free list: a slot is free if neither the last
 * commit, nor the open transaction, nor a commit that a reader holds has it. One thread only. */
#ifndef HOPVEC_STORE_SPACE_H
#define HOPVEC_STORE_SPACE_H

#include "base/memory.h"
#include "os/lock.h"
#include "store/header.h"

#define HV_MAX_HOLDS (HV_MAX_OLDER - 1) /* A header lists them, and the commit before its own. */

/* A set of slots. Bits beyond `count` words are clear. */
typedef struct hv_slot_set {
    uint64_t *words;
    size_t count;
} hv_slot_set;

/* The slots of older commits that someone was reading when we looked. */
typedef struct hv_hold {
    hv_older commits;
    hv_slot_set slots;
} hv_hold;

typedef struct hv_space {
    hv_memory *memory;
    const hv_lock *lock;
    hv_slot_set committed;
    hv_slot_set current;
    hv_hold holds[HV_MAX_HOLDS]; /* Oldest first. */
    unsigned hold_count;
    unsigned until_look; /* Slots to hand out before looking for departed readers again. */
    size_t first_word;   /* No slot before this word is free. */
} hv_space;

/* Makes room for slots up to `highest`. */
hopvec_status hv_slot_set_reserve(hv_slot_set *set, hv_memory *memory, uint32_t highest);
void hv_slot_set_free(hv_slot_set *set, hv_memory *memory);
uint32_t hv_slot_set_highest(const hv_slot_set *set);

static inline bool hv_slot_set_has(const hv_slot_set *set, uint32_t slot)
{
    return slot / 64 < set->count && set->words[slot / 64] >> slot % 64 & 1;
}

static inline void hv_slot_set_add(hv_slot_set *set, uint32_t slot)
{
    set->words[slot / 64] |= (uint64_t)1 << slot % 64;
}

/* Adds every slot up to `highest`. */
hopvec_status hv_slot_set_fill(hv_slot_set *set, hv_memory *memory, uint32_t highest);

/* Keeps a hold's slots from use until its readers have gone. Takes over its memory. */
void hv_space_hold(hv_space *space, hv_hold hold);

/* Lists the commits that still have readers, oldest first, and returns their number. */
uint32_t hv_space_list_holds(hv_space *space, hv_older older[HV_MAX_HOLDS]);

/* Where the next version of what is in slot `old` (or 0) goes: the same slot if this transaction
 * wrote it first, else the lowest free one. hv_space_move() takes it. */
hopvec_status hv_space_choose(hv_space *space, uint32_t old, uint32_t *slot);

/* Either slot may be 0. */
void hv_space_move(hv_space *space, uint32_t old, uint32_t slot);

/* A commit takes two steps so that the second cannot fail. `next` starts as a copy of `used`... */
hopvec_status hv_space_prepare(hv_space *space, const hv_slot_set *used, hv_slot_set *next);

/* ...and becomes the committed set. The former one stays held if `former`, the commits that it
 * belongs to, have readers. NULL means that it is no older commit's. */
void hv_space_advance(hv_space *space, hv_slot_set *next, const hv_older *former);

/* After a commit that may or may not have happened, both outcomes keep their slots. */
void hv_space_freeze(hv_space *space, hv_slot_set *next);

/* The highest slot that anyone needs, once the transaction is discarded. */
uint32_t hv_space_needed(hv_space *space);

void hv_space_free(hv_space *space);

#endif
