/* Assertions, compiled in only with the CMake option HOPVEC_ASSERTIONS, which the tests set.
 *
 * The header of each structure lists its invariants by number, such as G3, and an assertion names
 * the one that it checks. It must hold whatever a file or a caller supplies: faults in those are
 * errors, in every build. */
#ifndef HOPVEC_BASE_INVARIANT_H
#define HOPVEC_BASE_INVARIANT_H

#if defined(HV_ASSERTIONS)
#undef NDEBUG
#include <assert.h>
#define HV_ASSERTING 1
#define HV_ASSERT(invariant, condition) assert(#invariant && (condition))
#else
#define HV_ASSERTING 0
#define HV_ASSERT(invariant, condition) ((void)(0 && (condition)))
#endif

#endif
