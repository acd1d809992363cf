/* Failures: a status, and the calling thread's message. A function that returns any status but
 * HOPVEC_OK has set the message. Outcomes that are no failure travel in other ways. */
#ifndef HOPVEC_BASE_ERROR_H
#define HOPVEC_BASE_ERROR_H

#include "base/compiler.h"
#include "hopvec.h"

#define HV_MESSAGE_BYTES 1024

/* Ends a message about damage. */
#define HV_SALVAGE_ADVICE "'hopvec salvage' copies all that is intact to a new index"

/* Sets the message. An argument may be hopvec_last_error(), to add to it. */
void hv_set_message(const char *format, ...) HV_PRINTF(1, 2);

/* Keeps the message from calls that would replace it. */
void hv_copy_message(char copy[HV_MESSAGE_BYTES]);

/* Sets the message and gives `status`. A macro, so that analysers see the value. */
#define HV_FAIL(status, ...) (hv_set_message(__VA_ARGS__), (status))

/* Returns from the function unless `call` gives HOPVEC_OK. */
#define HV_TRY(call)                                                                               \
    do {                                                                                           \
        hopvec_status hv_tried = (call);                                                           \
        if (hv_tried != HOPVEC_OK)                                                                 \
            return hv_tried;                                                                       \
    } while (0)

#endif
