/* A libFuzzer target for everything that reads an index file, salvage included. Checksums depend on
 * their seed alone here, so damage gets past them all. An input picks a sample with its first byte,
 * and may cut it short. It patches it with each six bytes that follow: a block, an offset of two
 * bytes, a manner, and a value of two bytes. */
#include "store/sample.h"

#include "base/little_endian.h"
#include "checksum.h"
#include "kernels.h"
#include "store/header.h"
#include "support/faults.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PATCH_BYTES 6
#define HEADER_FIELD_BYTES 224 /* Up to the end of the metadata. */
#define OLDER_OFFSET 2688
#define OLDER_BYTES 64 /* The count of older commits, and the first of them. */

const hv_kernels *__real_hv_kernels_at(size_t nth);
const hv_kernels *__wrap_hv_kernels_at(size_t nth);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct {
    uint8_t *bytes;
    size_t size;
} samples[SAMPLE_KINDS];

static void absorb_nothing(uint64_t lanes[HV_CHECKSUM_LANES], const uint8_t *stripes, size_t count)
{
    (void)lanes;
    (void)stripes;
    (void)count;
}

static uint64_t no_checksum(const void *data, size_t size, uint64_t seed)
{
    return hv_checksum_with(absorb_nothing, data, size, seed);
}

const hv_kernels *__wrap_hv_kernels_at(size_t nth)
{
    static hv_kernels kernels;
    if (!kernels.name) {
        kernels = *__real_hv_kernels_at(0);
        kernels.checksum = no_checksum;
    }
    return nth ? NULL : &kernels;
}

static void patch(uint8_t *image, size_t size, const uint8_t *how)
{
    static const uint32_t awkward[] = {UINT32_MAX, INT32_MAX,  0x80000000, 0x7f800000,
                                       0xff800000, 0x7fc00000, 0x7f7fffff, 1};
    size_t blob_bytes = hv_load32(image + HV_HEADER_BYTES + 20);
    size_t blocks = (size - HV_BLOCKS_START) / blob_bytes;
    size_t offset = how[1] | (size_t)how[2] << 8;
    uint32_t value = how[4] | (uint32_t)how[5] << 8;
    uint8_t *at = image + offset % HEADER_FIELD_BYTES;
    if (how[0] < 224) /* Half of the time among the links, which come first. */
        at = image + hv_block_offset(how[0] % blocks + 1, blob_bytes) +
             offset % (how[3] & 4 ? blob_bytes - 3 : 192);
    else if (how[0] >= 248)
        at = image + OLDER_OFFSET + offset % OLDER_BYTES;
    uint8_t *word = at - (at - image) % 4;
    if (how[3] % 4 == 0)
        *at = (uint8_t)value;
    else if (how[3] % 4 == 1)
        hv_store32(word, how[3] & 8 ? value : value % 64);
    else if (how[3] % 4 == 2)
        hv_store32(word, awkward[value % COUNT_OF(awkward)]);
    else
        hv_store32(word, hv_load32(word) + value % 8 - 4);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char path[1100];
    if (!path[0]) {
        const char *folder = getenv("TMPDIR");
        snprintf(path, sizeof path, "%.1000s/hopvec-fuzz-%ld", folder ? folder : "/tmp",
                 (long)getpid());
        faults_reset(false);
        for (unsigned kind = 0; kind < SAMPLE_KINDS; kind++) {
            contents model;
            make_sample(path, kind, &model);
            samples[kind].bytes = read_file(path, &samples[kind].size);
            require(hv_load64(samples[kind].bytes + HV_HEADER_BYTES - 8) ==
                    no_checksum(samples[kind].bytes, HV_HEADER_BYTES - 8, 0));
            unlink(path);
        }
    }
    if (size == 0)
        return 0;
    size_t file_bytes = samples[data[0] % SAMPLE_KINDS].size;
    uint8_t *image = allocate(file_bytes, 1);
    memcpy(image, samples[data[0] % SAMPLE_KINDS].bytes, file_bytes);
    for (size_t at = 1; at + PATCH_BYTES <= size; at += PATCH_BYTES)
        patch(image, file_bytes, data + at);
    for (size_t copy = 1; copy < HV_HEADER_COPIES; copy++)
        memcpy(image + copy * HV_HEADER_BYTES, image, HV_HEADER_BYTES);
    if (data[0] >= 192) /* By 17ths of its blocks. */
        file_bytes -= (file_bytes - HV_BLOCKS_START) * (data[0] / SAMPLE_KINDS % 16 + 1) / 17;
    write_file(path, image, file_bytes);
    free(image);
    exercise_file(path);
    unlink(path);
    return 0;
}
