/* Small indexes with everything in them, and a workout for whatever is left of one. */
#ifndef HOPVEC_TESTS_SAMPLE_H
#define HOPVEC_TESTS_SAMPLE_H

#include "support/contents.h"

#define SAMPLE_KINDS 4
#define SHORT_SAMPLE_KINDS 2 /* These follow the others, and have short sketches. */
#define SAMPLE_IDS 48

/* Between them: every metric and vector type, with and without sketches. */
hopvec_options sample_options(unsigned kind);

/* Makes three commits that leave duplicates, removed records and free blocks. The last has the
 * number 3. With no path it fills only the model. */
void make_sample(const char *path, unsigned kind, contents *model);

/* Salvages, reads and changes a file in every way. Each call may refuse it, but only as damaged,
 * and none may if hopvec_check() passed. Returns whether that did. */
bool exercise_file(const char *path);

#endif
