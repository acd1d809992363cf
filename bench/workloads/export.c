/* --export: writes the base, the queries and the ground truth, for other programs to use. */
#include "bench/workloads/export.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench/shared/data.h"
#include "datasets/truth_file.h"
#include "formats/writer.h"

static bool copy_rows(bench *self, vector_reader *reader, data_writer *writer)
{
    vector_row row = {.values = data_allocate(self->dim, sizeof(float), &self->error)};
    read_result result = READ_ERROR;
    while (row.values && (result = reader_next(reader, &row, &self->error)) == READ_ROW &&
           writer_put_vector(writer, row.id, row.values, &self->error))
        continue;
    free(row.values);
    return result == READ_END;
}

static bool export_part(bench *self, dataset_part part, const char *stem)
{
    const char *name = part == PART_BASE ? "base" : "query";
    char path[DATA_PATH_MAX];
    if (!data_path(path, &self->error, "%s-%s.fbin", stem, name))
        return false;
    uint64_t count = part == PART_BASE ? self->count : self->queries.count;
    vector_reader *reader = dataset_open(&self->set, part, &self->error);
    data_writer *writer =
        reader ? writer_open_vectors(path, FORMAT_FBIN, count, self->dim, &self->error) : NULL;
    bool ok = writer && copy_rows(self, reader, writer);
    reader_close(reader);
    if (!ok)
        writer_discard(writer);
    if (!ok || !writer_finish(writer, &self->error))
        return false;
    report_text(&self->out, name, path);
    return true;
}

bool run_export(bench *self)
{
    /* A prefix gets a name of its own, so it never replaces the whole set. */
    char counts[64] = "", stem[DATA_PATH_MAX], path[DATA_PATH_MAX];
    if (self->set.count || self->set.query_count)
        (void)snprintf(counts, sizeof counts, "-%" PRIu64 "-%zu", self->count, self->queries.count);
    const char *metric = self->index.metric;
    bool is_own = strcmp(metric, dataset_metric(&self->set)) == 0;
    if (!data_path(stem, &self->error, "%s/%s%s", self->export_folder,
                   self->set.name ? self->set.name : "exported", counts) ||
        !data_path(path, &self->error, "%s-truth%s%s.ibin", stem, is_own ? "" : "-",
                   is_own ? "" : metric) ||
        !data_make_folder(self->export_folder, &self->error) || !bench_load_truth(self))
        return false;
    report_section(&self->out, "export");
    if (!export_part(self, PART_BASE, stem) || !export_part(self, PART_QUERIES, stem) ||
        !truth_save(path, &self->truth, &self->error))
        return false;
    report_text(&self->out, "truth", path);
    return true;
}
