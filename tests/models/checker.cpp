/* Runs the scenarios under Relacy, which tries schedules, and for each load the stale values that
 * the C11 memory model allows. It does not model load buffering, or stores that take effect out of
 * the order in which they ran.
 *
 * Then it makes each ordered access of the library relaxed, one at a time. Some scenario must fail
 * without it, which shows both that the order is needed and that the scenarios can tell. */
extern "C" {
#include "checker.h"
}

#include <array>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <sys/wait.h>
#include <unistd.h>

#include <relacy/relacy.hpp>

namespace
{

constexpr unsigned PREEMPTIONS = 2; /* Every schedule with so few is tried. */
constexpr unsigned RANDOM_RUNS = 20000;

std::array<model_site, 64> sites; /* The ordered accesses. */
size_t site_count;
const model_site *weakened;
const model_scenario *scenario;

bool is_same(const model_site &one, const model_site &other)
{
    return one.line == other.line && std::strcmp(one.file, other.file) == 0;
}

/* The checker's objects, by the addresses of those that they stand for. */
template <typename object, size_t capacity> struct stand_ins {
    std::array<object, capacity> objects;
    std::array<const void *, capacity> addresses{};

    object &of(const void *address)
    {
        size_t nth = 0;
        while (addresses.at(nth) && addresses[nth] != address)
            nth++;
        addresses[nth] = address;
        return objects[nth];
    }
};

struct world {
    stand_ins<rl::atomic<uint64_t>, 16> atomics;
    stand_ins<rl::mutex, 2> mutexes;
    stand_ins<rl::condition_variable, 2> conditions;
    rl::var<int> data;
} * current;

template <unsigned threads> struct run : rl::test_suite<run<threads>, threads> {
    world state;

    void before()
    {
        current = &state;
        for (auto &atomic : state.atomics.objects)
            atomic.store(0, rl::mo_relaxed, $);
        model_write();
        scenario->set_up();
    }

    void thread(unsigned nth)
    {
        scenario->threads[nth]();
    }

    void after()
    {
        scenario->check();
    }
};

rl::memory_order order_at(model_order order, const model_site &site)
{
    static const rl::memory_order orders[] = {rl::mo_relaxed, rl::mo_acquire, rl::mo_release,
                                              rl::mo_acq_rel, rl::mo_seq_cst};
    return weakened && is_same(site, *weakened) ? rl::mo_relaxed : orders[order];
}

/* The count of a chunked array orders plain pointers, which the checker does not see. */
void note(model_order order, const model_site &site)
{
    if (order == MODEL_RELAXED || std::strncmp(site.file, "src/", 4) != 0 ||
        std::strstr(site.file, "chunks.h"))
        return;
    for (size_t nth = 0; nth < site_count; nth++)
        if (is_same(sites[nth], site))
            return;
    sites.at(site_count++) = site;
}

bool passes(rl::scheduler_type_e scheduler)
{
    std::ostream nowhere(nullptr);
    rl::test_params parameters;
    parameters.search_type = scheduler;
    parameters.context_bound = PREEMPTIONS;
    parameters.iteration_count = RANDOM_RUNS;
    parameters.progress_stream = &nowhere;
    parameters.output_stream = &nowhere;
    bool passed =
        scenario->threads[2] ? rl::simulate<run<3>>(parameters) : rl::simulate<run<2>>(parameters);
    if (!weakened)
        std::printf("%s: %s after %llu runs of the %s\n", scenario->name,
                    rl::test_result_str(parameters.test_result),
                    static_cast<unsigned long long>(parameters.stop_iteration),
                    rl::format(scheduler));
    return passed;
}

bool all_pass()
{
    for (auto scheduler : {rl::sched_random, rl::sched_bound})
        for (scenario = model_scenarios; scenario < model_scenarios + model_scenario_count;
             scenario++)
            if (!passes(scheduler))
                return false;
    return true;
}

/* In a child, since a run that fails is left half done. */
bool is_needed(const model_site &site)
{
    const int failed = 3;
    int status = 0;
    std::fflush(stdout);
    if (fork() == 0) {
        weakened = &site;
        _exit(all_pass() ? 0 : failed);
    }
    return wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == failed;
}

} // namespace

void model_read()
{
    (void)current->data($).load();
}

void model_write()
{
    current->data($) = 0;
}

void model_require(bool condition)
{
    RL_ASSERT(condition);
}

unsigned model_thread()
{
    return rl::thread_index();
}

uint64_t model_atomic(const void *object, model_operation operation, uint64_t operand,
                      model_order order, model_site site)
{
    rl::debug_info where("", site.file, site.line);
    rl::memory_order used = order_at(order, site);
    /* The one acquire fence keeps two stores in order, as Relacy always does. */
    if (operation != MODEL_FENCE || order != MODEL_ACQUIRE)
        note(order, site);
    if (operation == MODEL_FENCE) {
        if (used != rl::mo_relaxed)
            rl::atomic_thread_fence(used, where);
        return 0;
    }
    auto atomic = current->atomics.of(object)(where);
    switch (operation) {
    case MODEL_STORE:
        atomic.store(operand, used);
        return 0;
    case MODEL_EXCHANGE:
        return atomic.exchange(operand, used);
    case MODEL_ADD:
        return atomic.fetch_add(operand, used);
    case MODEL_SUB:
        return atomic.fetch_sub(operand, used);
    case MODEL_AND:
        return atomic.fetch_and(operand, used);
    case MODEL_OR:
        return atomic.fetch_or(operand, used);
    default:
        return atomic.load(used);
    }
}

uint64_t model_compare_exchange(const void *object, uint64_t expected, uint64_t desired,
                                model_order success, model_order failure, model_site site)
{
    note(success, site);
    current->atomics.of(object)(rl::debug_info("", site.file, site.line))
        .compare_exchange_strong(expected, desired, order_at(success, site),
                                 order_at(failure, site));
    return expected;
}

void model_lock(const void *mutex)
{
    current->mutexes.of(mutex).lock($);
}

void model_unlock(const void *mutex)
{
    current->mutexes.of(mutex).unlock($);
}

void model_wait(const void *condition, const void *mutex)
{
    current->conditions.of(condition).wait(current->mutexes.of(mutex), $);
}

void model_broadcast(const void *condition)
{
    current->conditions.of(condition).notify_all($);
}

int main()
{
    if (!all_pass())
        return 1;
    unsigned needless = 0;
    for (size_t nth = 0; nth < site_count; nth++) {
        bool needed = is_needed(sites[nth]);
        needless += !needed;
        std::printf("%s:%u: %s without its order\n", sites[nth].file, sites[nth].line,
                    needed ? "fails, as it should," : "NOTHING FAILS");
    }
    return needless != 0 || site_count == 0;
}
