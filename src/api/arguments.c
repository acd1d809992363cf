/* Copying structs that begin with their own size. */
#include "api/arguments.h"

#include "base/error.h"

#include <string.h>

#define MAX_STRUCT_BYTES 4096

static hopvec_status given_size(const void *given, const char *name, size_t *size)
{
    memcpy(size, given, sizeof *size);
    if (*size < sizeof *size || *size > MAX_STRUCT_BYTES)
        return HV_FAIL(HOPVEC_INVALID, "%s: struct_size is %zu; start from its _INIT macro", name,
                       *size);
    return HOPVEC_OK;
}

hopvec_status hv_read_struct(void *copy, size_t size, const void *given, const char *name)
{
    size_t theirs = 0;
    memset(copy, 0, size);
    if (!given)
        return HOPVEC_OK;
    HV_TRY(given_size(given, name, &theirs));
    for (size_t at = size; at < theirs; at++)
        if (((const uint8_t *)given)[at])
            return HV_FAIL(HOPVEC_UNSUPPORTED, "%s: sets a field that hopvec %s does not have",
                           name, HOPVEC_VERSION);
    memcpy(copy, given, theirs < size ? theirs : size);
    return HOPVEC_OK;
}

hopvec_status hv_write_struct(void *given, const void *value, size_t size, const char *name)
{
    size_t theirs = 0;
    if (!given)
        return HV_FAIL(HOPVEC_INVALID, "%s is NULL", name);
    HV_TRY(given_size(given, name, &theirs));
    memset(given, 0, theirs);
    memcpy(given, value, theirs < size ? theirs : size);
    memcpy(given, &theirs, sizeof theirs);
    return HOPVEC_OK;
}

hopvec_status hv_check_allocator(const hopvec_allocator *allocator)
{
    hopvec_allocator copy;
    HV_TRY(hv_read_struct(&copy, sizeof copy, allocator, "hopvec_allocator"));
    if (allocator && (!copy.allocate || !copy.release))
        return HV_FAIL(HOPVEC_INVALID, "an allocator needs both allocate and release");
    return HOPVEC_OK;
}
