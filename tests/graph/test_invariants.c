/* In a build with assertions, breaking an invariant ends the process and names it. Each case breaks
 * one through the core's own functions, in a child. */
#include "api/handle.h"
#include "cache/vacate.h"
#include "graph/corpus.h"
#include "graph/update/link.h"
#include "graph/update/tree.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST 0 /* The first node, which is live and the root. */

static void hold_two_pins(hopvec_index *index)
{
    hv_pin pins[2];
    for (uint32_t node = 0; node < 2; node++)
        require_ok(hv_pool_pin(&index->graph.pool, node, HV_ACCESS_NORMAL, &pins[node]));
}

static void drop_a_record_as_a_reader(hopvec_index *index)
{
    hv_pool_drop(&index->graph.pool, FIRST);
}

static void take_a_slab_without_a_claim(hopvec_index *index)
{
    hv_vacate(&index->graph.pool);
}

static void change_the_table_as_a_reader(hopvec_index *index)
{
    hv_nodes_set_stamp(&index->graph.nodes, FIRST, 0);
}

static void free_a_live_node(hopvec_index *index)
{
    require_ok(hv_become_writer(index));
    hv_nodes_give_back(&index->graph.nodes, FIRST);
}

static void remove_an_id_without_the_lock(hopvec_index *index)
{
    require_ok(hv_become_writer(index));
    hv_nodes_remove_id(&index->graph.nodes, FIRST);
}

static void link_to(hopvec_index *index, uint32_t node)
{
    hv_workspace *work = NULL;
    hv_planned_link planned = {0};
    require_ok(hv_workspace_take(&index->workspaces, HV_FOR_UPDATING, &work));
    require_ok(hv_apply_link(&work->updater->pair, &planned, NULL, FIRST, node));
}

static void link_to_a_free_node(hopvec_index *index)
{
    require_ok(hv_become_writer(index));
    link_to(index, hv_nodes_take(&index->graph.nodes));
}

static void detach_a_parent(hopvec_index *index)
{
    require_ok(hv_become_writer(index));
    hv_tree_detach_leaf(&index->graph, FIRST);
}

static void link_to_a_doomed_node(hopvec_index *index)
{
    uint32_t node = hv_nodes_find_owner(&index->graph.nodes, 7);
    require_ok(hopvec_remove(index, 7, NULL));
    require_ok(hv_become_writer(index));
    hv_nodes_doom_the_dead(&index->graph.nodes, SIZE_MAX);
    link_to(index, node);
}

static void reload_with_the_gate_open(hopvec_index *index)
{
    require_ok(hv_become_writer(index));
    require_ok(hv_follow_store(index, &(hv_handle_state){HV_COMMITTED}, &(bool){false}));
}

static void write_from_inside_the_gate(hopvec_index *index)
{
    require_ok(hv_enter(index));
    require_ok(hopvec_remove(index, 7, NULL));
}

static void require_assertion(hopvec_index *index, const char *invariant,
                              void (*misuse)(hopvec_index *))
{
    child process;
    describe_case("%s", invariant);
    if (child_start(&process)) {
        require(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
        require(freopen("stderr", "w", stderr) && setvbuf(stderr, NULL, _IONBF, 0) == 0);
        signal(SIGABRT, SIG_DFL);
        misuse(index);
        child_exit();
    }
    int status;
    require(waitpid(process.pid, &status, 0) == process.pid);
    close(process.from);
    close(process.to);
    require(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);

    char quoted[8], said[1024] = "";
    size_t size;
    uint8_t *bytes = read_file("stderr", &size);
    memcpy(said, bytes, hv_min(size, sizeof said - 1));
    free(bytes);
    snprintf(quoted, sizeof quoted, "\"%s\"", invariant);
    describe_case("%s, which said: %.200s", invariant, said);
    require(strstr(said, quoted));
}

static void a_broken_invariant_is_named(void **state)
{
    (void)state;
    static const struct {
        const char *invariant;
        void (*misuse)(hopvec_index *);
    } cases[] = {
        {"C1", hold_two_pins},
        {"C2", drop_a_record_as_a_reader},
        {"C5", take_a_slab_without_a_claim},
        {"N1", change_the_table_as_a_reader},
        {"N2", free_a_live_node},
        {"N3", remove_an_id_without_the_lock},
        {"G1", link_to_a_free_node},
        {"G2", detach_a_parent},
        {"G3", link_to_a_doomed_node},
        {"H1", reload_with_the_gate_open},
        {"H2", write_from_inside_the_gate},
    };
    corpus *set = corpus_make(100, 8, HOPVEC_METRIC_L2, false);
    build(set, NULL, NULL);
    for (size_t nth = 0; nth < COUNT_OF(cases); nth++)
        require_assertion(set->index, cases[nth].invariant, cases[nth].misuse);
    corpus_free(set);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {scratch_test(a_broken_invariant_is_named)};
    return run_scratch_tests(tests, argc, argv);
}
