/* The option sketch_bits: what it accepts, what keeps it, and what the metadata says of it. */
#include "base/hash.h"
#include "base/little_endian.h"
#include "graph/record/record.h"
#include "kernels.h"
#include "support/contents.h"
#include "support/host.h"

#include <stdlib.h>
#include <string.h>

#define AT_REQUIRED_FEATURES 12
#define AT_BITS 28

static hopvec_options options_for(uint32_t dim, uint64_t bits)
{
    return (hopvec_options){sizeof(hopvec_options), .dim = dim, .sketch_bits = bits};
}

static void every_length_is_honoured_or_refused(void **state)
{
    (void)state;
    static const uint32_t dims[][2] = {{1, 256}, {100, 256}, {256, 256}, {257, 288}, {768, 768}};
    for (size_t nth = 0; nth < COUNT_OF(dims); nth++) {
        uint32_t dim = dims[nth][0], most = dims[nth][1];
        for (uint64_t bits = 0; bits <= most + 64; bits += 16) {
            describe_case("%u bits at %u dimensions", (unsigned)bits, dim);
            hopvec_options options = options_for(dim, bits);
            hopvec_index *index = NULL;
            if (bits && (bits < 64 || bits > most || bits % 32)) {
                require_error(hopvec_create(NULL, &options, &index), HOPVEC_INVALID,
                              "must be a multiple of 32 from 64 to");
                continue;
            }
            require_ok(hopvec_create(NULL, &options, &index));
            require(stats_of(index).sketch_bits == (bits ? bits : most));
            hopvec_close(index);
        }
    }
    hopvec_index *index = NULL;
    hopvec_options options = options_for(100, (1ull << 32) + 64);
    require_error(hopvec_create("file", &options, &index), HOPVEC_INVALID, "is 4294967360");
    options.sketch_bits = 64;
    options.no_sketches = true;
    require_error(hopvec_create("file", &options, &index), HOPVEC_INVALID, "sketches are off");
    require(!file_exists("file"));
    options.sketch_bits = 0;
    require_ok(hopvec_create("file", &options, &index));
    require(stats_of(index).sketch_bits == 0);
    hopvec_close(index);
}

static void require_file(const char *path, uint64_t bits, const contents *model)
{
    hopvec_options options = options_for(0, bits + 32);
    hopvec_index *index = NULL;
    options.read_only = true;
    require_error(hopvec_open(path, &options, &index), HOPVEC_INVALID, "has sketch_bits");
    options.sketch_bits = bits;
    require_ok(hopvec_open(path, &options, &index));
    require(stats_of(index).sketch_bits == bits);
    require_contents(index, model);
    hopvec_close(index);
}

static void every_copy_keeps_the_length(void **state)
{
    (void)state;
    hopvec_options options = options_for(200, 96);
    hopvec_index *index = NULL;
    contents model = {0};
    require_ok(hopvec_create("file", &options, &index));
    hopvec_index *reader = open_index("file", true);
    change_randomly(index, &model, 100, 300, 1);
    require_ok(hopvec_save(index, "saved", NULL));
    require_ok(hopvec_compact(index, NULL));
    hopvec_close(index);
    require_ok(hopvec_refresh(reader, NULL));
    require(stats_of(reader).sketch_bits == 96);
    require_contents(reader, &model);
    hopvec_close(reader);
    require_ok(hopvec_salvage("file", "salvaged", NULL, NULL, NULL));
    require_file("file", 96, &model);
    require_file("saved", 96, &model);
    require_file("salvaged", 96, &model);
}

/* Opens the store with one word of its metadata changed, under a valid checksum. */
static hopvec_status open_forged(host *server, size_t at, uint32_t value)
{
    host_table *before = host_savepoint(server);
    size_t size = before->blobs[0]->size;
    uint8_t *meta = memcpy(allocate(size, 1), before->blobs[0]->bytes, size);
    hv_store32(meta + at, value);
    hv_store64(meta, hv_kernels_at(0)->checksum(meta + 8, size - 8, hv_mix(0)));
    host_set(server, 0, meta, size);
    hopvec_options options = {sizeof options, .store = &server->store};
    hopvec_index *index = NULL;
    hopvec_status status = hopvec_open(NULL, &options, &index);
    hopvec_close(index);
    host_return_to(server, before);
    host_release(before);
    free(meta);
    return status;
}

static void only_short_sketches_require_a_feature(void **state)
{
    (void)state;
    static const struct {
        uint32_t dim, bits, features;
    } cases[] = {{8, 64, 1},    {96, 96, 1},   {8, 128, 0},   {128, 128, 0}, {129, 128, 1},
                 {129, 160, 0}, {768, 736, 1}, {768, 768, 0}, {768, 0, 0}};
    for (size_t nth = 0; nth < COUNT_OF(cases); nth++) {
        describe_case("%u bits at %u dimensions", cases[nth].bits, cases[nth].dim);
        uint32_t features = cases[nth].features;
        host *server = host_create(true);
        hopvec_options options = options_for(cases[nth].dim, cases[nth].bits);
        hopvec_index *index = NULL;
        options.no_sketches = !cases[nth].bits;
        options.store = &server->store;
        require_ok(hopvec_create(NULL, &options, &index));
        hopvec_close(index);
        require(hv_load32(server->table.blobs[0]->bytes + AT_REQUIRED_FEATURES) == features);
        require(open_forged(server, AT_REQUIRED_FEATURES, features) == HOPVEC_OK);
        require(open_forged(server, AT_REQUIRED_FEATURES, !features) == HOPVEC_CORRUPT);
        require(open_forged(server, AT_REQUIRED_FEATURES, features | 2) == HOPVEC_NEWER_FORMAT);
        require(open_forged(server, AT_BITS, 32) == HOPVEC_CORRUPT);
        require(open_forged(server, AT_BITS, 80) == HOPVEC_CORRUPT);
        host_destroy(server);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_length_is_honoured_or_refused),
        scratch_test(every_copy_keeps_the_length),
        scratch_test(only_short_sketches_require_a_feature),
    };
    return run_scratch_tests(tests, argc, argv);
}
