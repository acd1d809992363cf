/* --churn: rounds that each replace a random half of the ids and commit. The worn index is then
 * compared with a fresh build of the same vectors, before and after compaction. */
#include "bench/workloads/churn.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/shared/build.h"
#include "bench/shared/data.h"
#include "bench/shared/measure.h"
#include "bench/shared/population.h"
#include "datasets/splitmix.h"

#define SELF_SEARCHES 2000

typedef struct churn {
    bench *bench;
    population people;
    uint32_t ef;
    uint64_t *ids; /* All of them; a round shuffles the ones it replaces to the front. */
    float *batch;
    double replace_seconds; /* Of all rounds. */
} churn;

static bool replace_half(churn *self, double *seconds)
{
    bench *run = self->bench;
    population *people = &self->people;
    hopvec_job job = HOPVEC_JOB_INIT;
    job.threads = index_settings_threads(&run->index);
    *seconds = 0;
    for (size_t first = 0, count; first < people->spare; first += count) {
        count = people->spare - first;
        count = count < batch_rows(run->dim) ? count : batch_rows(run->dim);
        for (size_t i = first; i < first + count; i++) {
            size_t other = i + (size_t)(splitmix_next(&people->random) % (people->live - i));
            uint64_t id = self->ids[other];
            self->ids[other] = self->ids[i];
            self->ids[i] = id;
            memcpy(self->batch + (i - first) * run->dim, population_swap(people, (size_t)id, i),
                   run->dim * sizeof(float));
        }
        double began = clock_seconds();
        hopvec_status status = hopvec_add_batch(people->built.index, self->ids + first, self->batch,
                                                count, run->dim, &job, NULL);
        if (status == HOPVEC_OK && first + count == people->spare)
            status = hopvec_commit(people->built.index, NULL, 0);
        *seconds += clock_seconds() - began;
        if (!library_ok(status, &run->error))
            return false;
    }
    return true;
}

static double seconds_per_insert(const churn *self, const built_index *built)
{
    return self->bench->way == BUILD_ADDS ? built->cost.seconds / (double)self->people.live : NAN;
}

static bool report_round(churn *self, uint64_t round, double seconds)
{
    bench *run = self->bench;
    population *people = &self->people;
    load work = {.index = people->built.index, .ef = self->ef, .queries = &run->queries};
    hopvec_stats stats;
    series speed = {0};
    double recall;
    if ((round > 0 && !bench_truth_of(run, people->rows, people->live, &run->truth)) ||
        !measure_recall(run, work.index, work.ef, &run->truth, &recall) ||
        !sample_speed(run, &work, &speed) || !bench_stats(run, work.index, &stats))
        return false;
    report_row(&run->out, NULL,
               (double[]){(double)round, seconds, recall, series_median(&speed),
                          (double)stats.records, (double)stats.removed_records,
                          (double)stats.file_bytes});
    return true;
}

static bool run_rounds(churn *self)
{
    static const report_column columns[] = {
        {"round", "round", 0},
        {"seconds", "seconds", 2},
        {"recall", "recall", 4},
        {"queries_per_second", "queries/s", 0},
        {"records", "records", 0},
        {"removed_records", "removed", 0},
        {"file_bytes", "file", AS_BYTES},
    };
    bench *run = self->bench;
    population *people = &self->people;
    double recall;
    if (!bench_truth_of(run, people->rows, people->live, &run->truth) ||
        !choose_ef(run, people->built.index, &run->truth, &self->ef, &recall))
        return false;
    report_section(&run->out, "churn");
    report_count(&run->out, "count", people->live);
    report_count(&run->out, "ef", self->ef);
    report_table(&run->out, "by_round", NULL, 0, columns, COUNT_OF(columns));
    bool ok = report_round(self, 0, people->built.cost.seconds);
    for (uint64_t round = 1; ok && round <= run->rounds; round++) {
        double seconds;
        ok = replace_half(self, &seconds) && report_round(self, round, seconds);
        self->replace_seconds += seconds;
    }
    return ok;
}

/* The share of a sample of the vectors that find themselves among k results at the default ef. */
static bool measure_self_finds(churn *self, double *share)
{
    bench *run = self->bench;
    const population *people = &self->people;
    size_t count = people->live < SELF_SEARCHES ? people->live : SELF_SEARCHES;
    uint64_t *ids = data_allocate((size_t)run->k, sizeof *ids, &run->error);
    size_t finds = 0, found = 0;
    bool ok = ids != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        size_t id = i * people->live / count;
        ok = library_ok(hopvec_search(people->built.index, people->rows + id * run->dim, run->dim,
                                      (size_t)run->k, NULL, ids, NULL, &found),
                        &run->error);
        for (size_t rank = 0; ok && rank < found; rank++)
            finds += ids[rank] == id;
    }
    free(ids);
    *share = (double)finds / (double)count;
    return ok;
}

static bool compare_searches(churn *self, hopvec_index *fresh_index)
{
    bench *run = self->bench;
    load worn = {.index = self->people.built.index, .ef = self->ef, .queries = &run->queries};
    load fresh = worn;
    fresh.index = fresh_index;
    series worn_speed = {0}, fresh_speed = {0};
    double worn_recall = 0, fresh_recall = 0, self_finds = 0;
    bool ok = measure_recall(run, worn.index, self->ef, &run->truth, &worn_recall) &&
              measure_recall(run, fresh.index, self->ef, &run->truth, &fresh_recall) &&
              measure_self_finds(self, &self_finds);
    for (size_t turn = 0; ok && turn < run->repeat; turn++)
        ok = sample_speed(run, &worn, &worn_speed) && sample_speed(run, &fresh, &fresh_speed);
    if (!ok)
        return false;
    report *out = &run->out;
    report_section(out, "against_fresh_build");
    report_number(out, "recall", worn_recall, 4);
    report_number(out, "fresh_recall", fresh_recall, 4);
    report_number(out, "find_themselves", self_finds, 4);
    report_number(out, "speed_ratio", series_median(&worn_speed) / series_median(&fresh_speed), 2);
    return true;
}

static bool compare_sizes(churn *self, const built_index *fresh_build)
{
    bench *run = self->bench;
    hopvec_index *index = self->people.built.index;
    hopvec_stats worn, fresh, compacted;
    if (!bench_stats(run, index, &worn) || !bench_stats(run, fresh_build->index, &fresh) ||
        !library_ok(hopvec_check(index, NULL), &run->error) ||
        !library_ok(hopvec_compact(index, NULL), &run->error) ||
        !library_ok(hopvec_check(index, NULL), &run->error) || !bench_stats(run, index, &compacted))
        return false;
    double replaces = (double)run->rounds * (double)self->people.spare;
    double insert =
        (seconds_per_insert(self, &self->people.built) + seconds_per_insert(self, fresh_build)) / 2;
    report *out = &run->out;
    report_number(out, "inserts_per_replace", self->replace_seconds / replaces / insert, 2);
    report_number(out, "records_ratio", (double)worn.records / (double)fresh.records, 2);
    report_number(out, "file_ratio", (double)worn.file_bytes / (double)fresh.file_bytes, 2);
    report_number(out, "compacted_file_ratio",
                  (double)compacted.file_bytes / (double)fresh.file_bytes, 2);
    return true;
}

bool run_churn(bench *self)
{
    churn state = {.bench = self};
    built_index fresh = {0};
    bool ok = population_open(self, &state.people);
    if (ok) {
        state.ids = data_allocate(state.people.live, sizeof(uint64_t), &self->error);
        state.batch = data_allocate(batch_rows(self->dim), self->dim * sizeof(float), &self->error);
        ok = state.ids && state.batch;
    }
    for (size_t id = 0; ok && id < state.people.live; id++)
        state.ids[id] = id;
    ok = ok && run_rounds(&state) && population_build(self, &state.people, &fresh) &&
         compare_searches(&state, fresh.index) && compare_sizes(&state, &fresh);
    hopvec_close(fresh.index);
    free(state.ids);
    free(state.batch);
    population_close(&state.people);
    return ok;
}
