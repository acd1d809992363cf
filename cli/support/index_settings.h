/* The options of an index as the command line and the driver both spell them. */
#ifndef CLI_SUPPORT_INDEX_SETTINGS_H
#define CLI_SUPPORT_INDEX_SETTINGS_H

#include "cli/support/arguments.h"
#include "formats/stream/reader.h"
#include "hopvec.h"

typedef struct index_settings {
    const char *metric, *vector_type, *pages, *kernel;
    bool no_sketches;
    uint64_t sketch_bits, ef_construction, seed, cache_bytes, threads;
} index_settings;

/* Entries of an option table, for a settings struct whose first member is an index_settings. */
/* clang-format off */
#define INDEX_FIELD(name) offsetof(index_settings, name)
#define STORED_INDEX_OPTIONS(commands)                                                             \
    {"--metric", "l2|cosine|ip", OPTION_CHOICE, INDEX_FIELD(metric), 0, 0, commands,               \
     "the distance (default l2)"},                                                                 \
    {"--vector-type", "f32|f16|i8", OPTION_CHOICE, INDEX_FIELD(vector_type), 0, 0, commands,       \
     "how vectors are stored (default f32, which is exact)"},                                      \
    {"--no-sketches", NULL, OPTION_FLAG, INDEX_FIELD(no_sketches), 0, 0, commands,                 \
     "smaller records and slower searches"},                                                       \
    {"--sketch-bits", "N", OPTION_NUMBER, INDEX_FIELD(sketch_bits), 0, HOPVEC_MAX_DIM + 1,         \
     commands, "a multiple of 32, from 64: fewer make smaller records"},                           \
    {"--ef-construction", "N", OPTION_NUMBER, INDEX_FIELD(ef_construction), 1,                     \
     HOPVEC_MAX_EF_CONSTRUCTION, commands, "neighbours considered for a new vector"},              \
    {"--seed", "N", OPTION_NUMBER, INDEX_FIELD(seed), 0, UINT64_MAX, commands,                     \
     "one seed and budget give one graph"}
#define HANDLE_OPTIONS(commands)                                                                   \
    {"--cache", "SIZE", OPTION_SIZE, INDEX_FIELD(cache_bytes), HOPVEC_MIN_CACHE_BYTES, SIZE_MAX,   \
     commands, "memory for records, as in 64M (default half of all)"},                             \
    {"--pages", "auto|require|off", OPTION_CHOICE, INDEX_FIELD(pages), 0, 0, commands,             \
     "large pages for the cache (default auto)"},                                                  \
    {"--kernel", "NAME", OPTION_TEXT, INDEX_FIELD(kernel), 0, 0, commands,                         \
     "force an instruction set, such as scalar"}
/* clang-format on */

hopvec_options index_settings_options(const index_settings *settings);

/* --threads, or one for each processor. */
uint32_t index_settings_threads(const index_settings *settings);

/* True for HOPVEC_OK; otherwise takes the library's message. */
bool library_ok(hopvec_status status, data_error *error);

/* The same for a call on the last `count` rows that `reader` gave. Where the library names a row
 * of the batch, the message names the row or line of the file. `lines` may be NULL. */
bool library_batch_ok(hopvec_status status, const vector_reader *reader, const uint64_t *lines,
                      size_t count, data_error *error);

/* The same for hopvec_build(), which has been given all that `reader` gave. `lines` are those of
 * the last `count` rows. */
bool library_build_ok(hopvec_status status, const vector_reader *reader, const uint64_t *lines,
                      size_t count, data_error *error);

/* How many rows of a dimension to handle at a time. */
size_t batch_rows(size_t dim);

#endif
