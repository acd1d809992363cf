/* A build's intake: its caller's rows, a round of them at a time. */
#ifndef HOPVEC_API_INTAKE_H
#define HOPVEC_API_INTAKE_H

#include "api/crew.h"

typedef struct hv_intake {
    hv_crew *crew;
    const hopvec_rows *rows;
    size_t capacity;
    uint64_t *ids;
    float *vectors;
    size_t count;    /* Of the rows at hand, */
    uint64_t before; /* and of those before them. */
    bool ended;
} hv_intake;

/* Free it also after a failure. */
hopvec_status hv_intake_init(hv_intake *intake, hv_crew *crew, const hopvec_rows *rows,
                             size_t capacity);
void hv_intake_free(hv_intake *intake);

/* Fetches the next rows: as many as fit, in whatever pieces the caller gives them. */
hopvec_status hv_intake_next(hv_intake *intake);

/* An hv_row_source of the rows at hand. It refuses and names a bad one. */
hopvec_status hv_intake_load(void *intake, size_t row, uint64_t *id, hv_record *record);

#endif
