/* Failing allocations and file calls. Counters are relaxed, so they hide no race from a checker. */
#include "support/faults.h"

#include "os/file.h"
#include "support/support.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define add(counter, amount) atomic_fetch_add_explicit(counter, amount, memory_order_relaxed)
#define load(counter) atomic_load_explicit(counter, memory_order_relaxed)

#define SIZE_PREFIX 16 /* Keeps malloc's alignment. */

const char *const fault_names[FAULT_KINDS] = {"allocation", "read", "write", "sync", "callback"};

static atomic_uint calls[FAULT_KINDS];
static atomic_uint armed_calls;
static fault_kind armed_kind = FAULT_KINDS;
static unsigned armed_nth;
static bool armed_lasting;
static bool syncs_are_real;
static atomic_size_t bytes_out;
static atomic_size_t peak_bytes;

void fault_arm(fault_kind kind, unsigned nth, bool lasting)
{
    armed_calls = 0;
    armed_kind = kind;
    armed_nth = nth;
    armed_lasting = lasting;
}

bool fault_disarm(void)
{
    armed_kind = FAULT_KINDS;
    return armed_calls >= armed_nth;
}

bool fault_strikes(fault_kind kind)
{
    add(&calls[kind], 1);
    if (kind != armed_kind)
        return false;
    unsigned nth = add(&armed_calls, 1) + 1;
    return nth == armed_nth || (armed_lasting && nth > armed_nth);
}

unsigned take_call_count(fault_kind kind)
{
    return atomic_exchange(&calls[kind], 0);
}

static int refuse(int error)
{
    errno = error;
    return -1;
}

static ssize_t faulty_read(int fd, void *buffer, size_t size, off_t offset)
{
    if (!fault_strikes(FAULT_READ))
        return pread(fd, buffer, size, offset);
    memset(buffer, 0xa5, size);
    return refuse(EIO);
}

static ssize_t faulty_write(int fd, const void *data, size_t size, off_t offset)
{
    if (!fault_strikes(FAULT_WRITE))
        return pwrite(fd, data, size, offset);
    require(pwrite(fd, data, size / 2, offset) >= 0);
    return refuse(ENOSPC);
}

static int faulty_sync(int fd)
{
    if (fault_strikes(FAULT_SYNC))
        return refuse(EIO);
    return syncs_are_real ? fsync(fd) : 0;
}

void faults_reset(bool real_syncs)
{
    static const hv_io faulty_io = {faulty_read, faulty_write, faulty_sync, ftruncate, faulty_sync};
    hv_io_replace(&faulty_io);
    syncs_are_real = real_syncs;
    fault_disarm();
}

static void *counting_allocate(void *context, size_t size)
{
    require(context == &bytes_out);
    char *start = fault_strikes(FAULT_ALLOCATE) ? NULL : malloc(size + SIZE_PREFIX);
    if (!start)
        return NULL;
    memcpy(start, &size, sizeof size);
    memset(start + SIZE_PREFIX, 0xcd, size < 4096 ? size : 4096);
    size_t total = add(&bytes_out, size) + size;
    if (total > load(&peak_bytes))
        atomic_store_explicit(&peak_bytes, total, memory_order_relaxed);
    return start + SIZE_PREFIX;
}

static void counting_release(void *context, void *memory, size_t size)
{
    char *start = (char *)memory - SIZE_PREFIX;
    require(context == &bytes_out && memcmp(start, &size, sizeof size) == 0);
    memset(start, 0xdd, SIZE_PREFIX + (size < 4096 ? size : 4096));
    add(&bytes_out, 0 - size);
    free(start);
}

const hopvec_allocator counting_allocator = {sizeof(hopvec_allocator), &bytes_out,
                                             counting_allocate, counting_release};

size_t allocated_bytes(void)
{
    return bytes_out;
}

size_t take_peak_bytes(void)
{
    return atomic_exchange(&peak_bytes, bytes_out);
}
