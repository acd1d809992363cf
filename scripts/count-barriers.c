/* For count-barriers.py, under qemu-ppc64le: turns every barrier in this program into a trap, runs
 * each kind of search on one thread, and prints how often each trap was reached. It keeps its
 * indexes in the current folder. */
#define _DEFAULT_SOURCE
#include "hopvec.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define COUNT 1500 /* Enough that a filtered search walks, and does not scan. */
#define CLASSIC_COUNT 300
#define DIM 8
#define K 10
#define EF 40
#define QUERIES 8

#define SYNC 0x7c0004acu
#define SYNC_KIND 0x00600000u /* The field that tells lwsync from hwsync. */
#define ISYNC 0x4c00012cu
#define TRAP 0x7fe00008u

#ifdef __powerpc64__
#include "api/handle.h"
#define PROGRAM_COUNTER(context) (&(context)->uc_mcontext.gp_regs[32])
#else /* It is only analysed there. */
#define PROGRAM_COUNTER(context) ((unsigned long *)&(context)->uc_mcontext)
#endif

/* The linker's bounds of the code. */
extern uint32_t code[] __asm__("__executable_start");
extern uint32_t end_of_code[] __asm__("etext");

static volatile unsigned *reached; /* By word of the code. */
static float vectors[COUNT + QUERIES][DIM];

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    (void)fprintf(stderr, "count-barriers: %s failed: %s\n", what, hopvec_last_error());
    exit(1);
}

#define REQUIRE_OK(call) require((call) == HOPVEC_OK, #call)

static void on_trap(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    unsigned long *address = PROGRAM_COUNTER((ucontext_t *)context);
    reached[(*address - (uintptr_t)code) / sizeof *code]++;
    *address += sizeof *code;
}

static size_t words_of_code(void)
{
    return ((uintptr_t)end_of_code - (uintptr_t)code) / sizeof *code;
}

static void set_traps(void)
{
    size_t words = words_of_code();
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    reached = calloc(words, sizeof *reached);
    require(reached && sigaction(SIGTRAP, &action, NULL) == 0 &&
                mprotect(code, words * sizeof *code, PROT_READ | PROT_WRITE | PROT_EXEC) == 0,
            "setting the traps");
    for (size_t at = 0; at < words; at++)
        if ((code[at] & ~SYNC_KIND) == SYNC || code[at] == ISYNC)
            code[at] = TRAP;
}

static void make_index(const char *path, bool no_sketches)
{
    hopvec_options options = HOPVEC_OPTIONS_INIT;
    hopvec_index *index;
    options.dim = DIM;
    options.no_sketches = no_sketches;
    options.sketch_bits = no_sketches ? 0 : 64;
    options.ef_construction = 4;
    REQUIRE_OK(hopvec_create(path, &options, &index));
    for (uint64_t id = 0; id < (no_sketches ? CLASSIC_COUNT : COUNT); id++)
        REQUIRE_OK(hopvec_add(index, id, vectors[id], DIM));
    REQUIRE_OK(hopvec_commit(index, NULL, 0));
    hopvec_close(index);
}

/* Building is slow under qemu, so the file serves the next run too. */
static hopvec_index *open_index(const char *path, bool no_sketches)
{
    hopvec_index *index;
    if (access(path, F_OK) != 0)
        make_index(path, no_sketches);
    REQUIRE_OK(hopvec_open(path, NULL, &index));
    REQUIRE_OK(hopvec_warm(index, NULL));
    return index;
}

typedef enum kind {
    TOP_K,
    FILTERED,
    CURSOR
} kind;

static bool passes(void *context, uint64_t id)
{
    (void)context;
    return id % 16 != 0;
}

static void search(hopvec_index *index, kind how, uint32_t ef, const float *query)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    uint64_t ids[K];
    size_t found;
    options.ef = ef;
    options.filter = how == FILTERED ? passes : NULL;
    if (how == CURSOR) {
        hopvec_cursor *cursor;
        REQUIRE_OK(hopvec_cursor_open(index, query, DIM, &options, &cursor));
        REQUIRE_OK(hopvec_cursor_next(cursor, K, ids, NULL, &found));
        hopvec_cursor_close(cursor);
    } else {
        REQUIRE_OK(hopvec_search(index, query, DIM, K, &options, ids, NULL, &found));
    }
    require(found == K, "a search");
}

typedef struct tally {
    long hops, pins;
    long *reached;
} tally;

static void add_searches(tally *sum, long sign, hopvec_index *index, kind how, uint32_t ef)
{
    hopvec_stats before = HOPVEC_STATS_INIT, after = HOPVEC_STATS_INIT;
    REQUIRE_OK(hopvec_get_stats(index, &before));
    for (size_t at = 0; at < words_of_code(); at++)
        reached[at] = 0;
    for (size_t nth = 0; nth < QUERIES; nth++)
        search(index, how, ef, vectors[COUNT + nth]);
    for (size_t at = 0; at < words_of_code(); at++)
        sum->reached[at] += sign * reached[at];
    REQUIRE_OK(hopvec_get_stats(index, &after));
    sum->hops += sign * (long)(after.hops - before.hops);
    sum->pins += sign * (long)(after.hits - before.hits);
}

/* Prints the name, the hops and the records pinned, and then each address with its count. All are
 * of long searches less short ones, which leaves out what a search does only once. */
static void count(const char *name, hopvec_index *index, kind how)
{
    tally sum = {.reached = calloc(words_of_code(), sizeof *sum.reached)};
    require(sum.reached != NULL, "calloc");
    add_searches(&sum, 0, index, how, EF); /* The scratch grows. */
    add_searches(&sum, 1, index, how, EF);
    add_searches(&sum, -1, index, how, K);
    printf("%s %ld %ld", name, sum.hops, sum.pins);
    for (size_t at = 0; at < words_of_code(); at++)
        if (sum.reached[at])
            printf(" %p=%ld", (void *)&code[at], sum.reached[at]);
    printf("\n");
    free(sum.reached);
}

int main(void)
{
    uint32_t random = 1;
    for (size_t row = 0; row < COUNT + QUERIES; row++)
        for (size_t i = 0; i < DIM; i++)
            vectors[row][i] = (float)((random = random * 1664525 + 1013904223) >> 16);
    hopvec_index *index = open_index("sketches.hv", false);
    hopvec_index *classic = open_index("classic.hv", true);
    set_traps();
    count("top-k", index, TOP_K);
    count("filtered", index, FILTERED);
    count("cursor", index, CURSOR);
    count("classic", classic, TOP_K);
#ifdef HV_SLOT_HOT /* Earlier sources can be counted too. */
    for (uint32_t node = 0; node < hv_node_limit(&index->graph.nodes); node++)
        hv_slot_make_hot(hv_slot_of(&index->graph.pool, node));
    count("hot", index, TOP_K);
#endif
    return 0;
}
