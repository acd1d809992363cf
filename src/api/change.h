/* Running a change as the writer, and going on around the damaged records that it meets. */
#ifndef HOPVEC_API_CHANGE_H
#define HOPVEC_API_CHANGE_H

#include "api/handle.h"

/* After a failure the graph is valid, and it may be called again. */
typedef hopvec_status (*hv_change_fn)(hopvec_index *index, hv_updater *updater, void *context);

/* For the writer. If the change fails at a damaged record, mends that and tries again. */
hopvec_status hv_change_and_mend(hopvec_index *index, hv_updater *updater, hv_change_fn change,
                                 void *context);

/* The same, but it takes the writer's lock. */
hopvec_status hv_run_change(hopvec_index *index, hv_updater *updater, hv_change_fn change,
                            void *context);

/* That, for a caller that has no workspace. */
hopvec_status hv_run_change_alone(hopvec_index *index, hv_change_fn change, void *context);

#endif
