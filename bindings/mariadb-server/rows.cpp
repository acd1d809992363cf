#include "bindings/mariadb-server/rows.h"

#include "bindings/mariadb-server/settings.h"

#include <key.h>

#include <cmath>

namespace hopvec_server
{
namespace
{

Field *vector_field(const TABLE *table)
{
    return table->key_info[table->s->keys].key_part->field;
}

} // namespace

hopvec_options shape_of(const TABLE *table)
{
    hopvec_options shape = HOPVEC_OPTIONS_INIT;
    shape.dim = vector_field(table)->field_length / sizeof(float);
    shape.metric = table->s->key_info[table->s->keys].option_struct->is_cosine
                       ? HOPVEC_METRIC_COSINE
                       : HOPVEC_METRIC_L2;
    return shape;
}

std::vector<float> decode(const String &value, const hopvec_options &shape)
{
    std::vector<float> vector(value.length() == shape.dim * sizeof(float) ? shape.dim : 0);
    const char *bytes = value.ptr();
    for (size_t i = 0; i < vector.size(); i++)
        float4get(vector[i], bytes + i * sizeof(float));
    return vector;
}

/* Magnitudes order as their bits do, with NaN above infinity. */
float largest_of(const std::vector<float> &vector)
{
    int32_t most = 0, bits;
    for (float component : vector) {
        memcpy(&bits, &component, sizeof bits);
        most = std::max(most, bits & INT32_MAX);
    }
    float largest;
    memcpy(&largest, &most, sizeof largest);
    return std::isnan(largest) ? INFINITY : largest;
}

/* It keeps clear of the limits, so that rounding cannot matter. */
bool fits(const std::vector<float> &vector, const hopvec_options &shape)
{
    bool cosine = shape.metric == HOPVEC_METRIC_COSINE;
    double largest = largest_of(vector), least = HOPVEC_MIN_COMPONENT, most = HOPVEC_MAX_COMPONENT;
    if (largest == 0)
        return !vector.empty() && !cosine;
    return largest > 2 * (cosine ? least * least : least) &&
           largest < (cosine ? most * most : most) / 2;
}

Rows::Rows(TABLE *table) : table(table), field(vector_field(table))
{
}

void Rows::open()
{
    table->file->ha_index_or_rnd_end();
    table->mark_column_with_deps(field);
    table->prepare_for_position();
    check(table->file->ha_rnd_init(false));
}

Rows::Match Rows::read(const Entry &entry)
{
    handler *file = table->file;
    if (entry.kind != ROW || entry.key.size() != file->ref_length)
        return MISSING;
    memcpy(file->ref, entry.key.data(), file->ref_length);
    if (!found(file->ha_rnd_pos(table->record[0], file->ref)))
        return MISSING;
    bool same = checksum(table->record[0]) == entry.fact && key(table->record[0]) == entry.key;
    return same ? SAME : CHANGED;
}

void Rows::restore_key(const Entry &entry)
{
    key_restore(table->record[0], reinterpret_cast<const uchar *>(entry.key.data()),
                &table->key_info[table->s->primary_key], 0);
    table->status = 0;
}

void Rows::scan(const std::function<void()> &take)
{
    table->file->ha_index_or_rnd_end();
    table->mark_column_with_deps(field);
    table->prepare_for_position();
    check(table->file->ha_rnd_init(true));
    while (found(table->file->ha_rnd_next(table->record[0])))
        take();
    open();
}

std::string Rows::key(const uchar *record) const
{
    handler *file = table->file;
    file->position(record);
    return {file->ref, file->ref + file->ref_length};
}

String Rows::value(const uchar *record) const
{
    const uchar *at = field->ptr_in_record(record);
    uint prefix = field->pack_length() - field->field_length;
    uint length = prefix == 1 ? *at : uint2korr(at);
    return {reinterpret_cast<const char *>(at + prefix), std::min(length, field->field_length),
            &my_charset_bin};
}

uint32_t Rows::checksum(const uchar *record) const
{
    String bytes = value(record);
    return my_crc32c(0, bytes.ptr(), bytes.length());
}

} // namespace hopvec_server
