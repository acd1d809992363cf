/* The calling thread's error message. */
#ifndef HOPVEC_ERROR_H
#define HOPVEC_ERROR_H

#include "hopvec.h"

#define HV_MESSAGE_BYTES 1024

#if defined(__GNUC__)
#define HV_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#else
#define HV_PRINTF(format_at, first_at)
#endif

/* Sets the message. An argument may be hopvec_last_error(), to add to it. */
void hv_set_message(const char *format, ...) HV_PRINTF(1, 2);

/* Sets the message and gives `status`. A macro, so that analysers see the value. */
#define HV_FAIL(status, ...) (hv_set_message(__VA_ARGS__), (status))

/* Ends a message about damage. */
#define HV_SALVAGE_ADVICE "'hopvec salvage' copies all that is intact to a new index"

/* Counts the damage that a call finds and goes on past, and passes it to the caller. */
typedef struct hv_findings {
    hopvec_damage_fn report; /* May be NULL. */
    void *context;
    uint64_t count;
    char first[HV_MESSAGE_BYTES];
} hv_findings;

/* Takes the thread's message as a finding. `id` is the id that it costs, or NULL. */
void hv_found(hv_findings *findings, const uint64_t *id);

/* Returns from the function unless `call` gives HOPVEC_OK. */
#define HV_TRY(call)                                                                               \
    do {                                                                                           \
        hopvec_status hv_tried = (call);                                                           \
        if (hv_tried != HOPVEC_OK)                                                                 \
            return hv_tried;                                                                       \
    } while (0)

#endif
