/* Counts the library's allocations and file calls, and fails the nth on request. */
#ifndef HOPVEC_TESTS_FAULTS_H
#define HOPVEC_TESTS_FAULTS_H

#include "hopvec.h"

typedef enum fault_kind {
    FAULT_ALLOCATE,
    FAULT_READ,
    FAULT_WRITE, /* Writes half, then finds the disk full. */
    FAULT_SYNC,
    FAULT_HOST, /* Any callback of the tests' host store. */
    FAULT_KINDS
} fault_kind;

extern const char *const fault_names[FAULT_KINDS];

/* Takes over the file calls and disarms. Without `real_syncs` a sync is only counted. */
void faults_reset(bool real_syncs);

/* Fails the nth call from now, counting from 1; with `lasting`, all later ones too. */
void fault_arm(fault_kind kind, unsigned nth, bool lasting);

/* Whether the fault was reached. */
bool fault_disarm(void);

/* Counts one call, and tells whether it is to fail. */
bool fault_strikes(fault_kind kind);

/* Calls since the last time that this was asked. */
unsigned take_call_count(fault_kind kind);

/* Checks that each block comes back once, with its size. */
extern const hopvec_allocator counting_allocator;
size_t allocated_bytes(void);

/* The most that was allocated since the last time that this was asked. */
size_t take_peak_bytes(void);

#endif
