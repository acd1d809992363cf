/* The SQL functions that change, search and read an index's vectors. */
#include "bindings/common/vector.h"
#include "call.h"

#include <inttypes.h>
#include <string.h>

#define IDS_AT_ONCE 512

static bool read_id(call *self, uint64_t *id)
{
    return call_number(self, 1, "the id", UINT64_MAX, id);
}

/* Reads an argument into `self->vectors`, and sets `self->dim`. */
static bool read_vector(call *self, unsigned nth)
{
    self->dim = hopvec_dim(self->index);
    return call_reserve(self, &self->vectors, self->dim * sizeof(float)) &&
           call_vector(self, nth, self->vectors.data, self->dim);
}

static bool run_add(call *self)
{
    uint64_t id;
    self->integer = 1;
    return read_id(self, &id) && read_vector(self, 2) &&
           call_ok(self, hopvec_add(self->index, id, self->vectors.data, self->dim));
}

static bool run_remove(call *self)
{
    uint64_t id;
    bool removed = false;
    bool ok = read_id(self, &id) && call_ok(self, hopvec_remove(self->index, id, &removed));
    self->integer = removed;
    return ok;
}

static bool run_contains(call *self)
{
    uint64_t id;
    bool contained = false;
    bool ok = read_id(self, &id) && call_ok(self, hopvec_try_contains(self->index, id, &contained));
    self->integer = contained;
    return ok;
}

static bool run_count(call *self)
{
    uint64_t count = 0;
    bool ok = call_ok(self, hopvec_try_count(self->index, &count));
    self->integer = (long long)count;
    return ok;
}

static bool run_get(call *self)
{
    uint64_t id;
    size_t dim = hopvec_dim(self->index);
    if (!read_id(self, &id) || !call_reserve(self, &self->vectors, dim * sizeof(float)) ||
        !call_reserve(self, &self->text, 4 * dim) ||
        !call_ok(self, hopvec_get(self->index, id, self->vectors.data, dim)))
        return false;
    sql_write_vector(self->vectors.data, dim, self->text.data);
    self->length = 4 * dim;
    return true;
}

static bool run_ids(call *self)
{
    uint64_t lowest = 0;
    uint64_t highest = UINT64_MAX;
    if ((call_has(self, 1) && !call_number(self, 1, "lowest", UINT64_MAX, &lowest)) ||
        (call_has(self, 2) && !call_number(self, 2, "highest", UINT64_MAX, &highest)) ||
        !call_print(self, "["))
        return false;
    uint64_t ids[IDS_AT_ONCE];
    uint64_t position = 0;
    for (size_t found = IDS_AT_ONCE; found == IDS_AT_ONCE;) {
        if (!call_ok(self, hopvec_list_ids(self->index, &position, IDS_AT_ONCE, ids, &found)))
            return false;
        for (size_t i = 0; i < found; i++)
            if (ids[i] >= lowest && ids[i] <= highest &&
                !call_print(self, "%s%" PRIu64, self->length > 1 ? "," : "", ids[i]))
                return false;
    }
    return call_print(self, "]");
}

/* ---- Searching ------------------------------------------------------------------------------- */

static bool take_token(span *text, const char *token)
{
    span_skip_space(text);
    return span_drop_prefix(text, token);
}

/* After a failure the text is still at the id, for the message. */
static bool take_id(span *text, uint64_t *id)
{
    span_skip_space(text);
    span rest = *text;
    size_t length = 0;
    while (length < rest.length && rest.start[length] != ',' && rest.start[length] != ']' &&
           !is_space(rest.start[length]))
        length++;
    if (!call_parse_number(span_take(&rest, length), id))
        return false;
    *text = rest;
    return true;
}

static void forget_allowed(call *self)
{
    hopvec_id_set_free(self->own);
    self->own = NULL;
}

/* Makes `self->own` the set of the argument's ids. */
static bool read_allowed(call *self, unsigned nth)
{
    span text;
    self->end = forget_allowed;
    forget_allowed(self);
    if (!call_text(self, nth, "allow (write '[]' for no ids)", &text) ||
        !call_reserve(self, &self->allowed, sizeof(uint64_t)))
        return false;
    size_t count = 0;
    bool valid = take_token(&text, "[");
    if (valid && !take_token(&text, "]")) {
        do {
            if (!call_reserve(self, &self->allowed, (count + 1) * sizeof(uint64_t)))
                return false;
            valid = take_id(&text, (uint64_t *)self->allowed.data + count++);
        } while (valid && take_token(&text, ","));
        valid = valid && take_token(&text, "]");
    }
    span_skip_space(&text);
    if (!valid || text.length > 0)
        return sql_fail(&self->error, "allow must be a JSON array of ids, but goes wrong at %s",
                        text.length == 0 ? "its end" : sql_quote(text).text);
    hopvec_id_set *set;
    hopvec_status status = hopvec_id_set_create(self->allowed.data, count, &quota_allocator, &set);
    self->own = set;
    return call_ok(self, status);
}

static bool print_results(call *self, size_t found)
{
    const uint64_t *ids = self->ids.data;
    const float *distances = self->distances.data;
    bool ok = call_print(self, "[");
    for (size_t i = 0; ok && i < found; i++)
        ok = call_print(self, "%s{\"id\":%" PRIu64 ",\"distance\":%.9g}", i ? "," : "", ids[i],
                        (double)distances[i]);
    return ok && call_print(self, "]");
}

static bool search(call *self, bool same_list)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    uint64_t k;
    uint64_t ef = 0;
    if (!read_vector(self, 1) || !call_number(self, 2, "k", MAX_K, &k) ||
        (call_has(self, 3) && !call_number(self, 3, "ef", HOPVEC_MAX_EF, &ef)) ||
        (call_has(self, 4) && !same_list && !read_allowed(self, 4)))
        return false;
    options.allow_set = self->own;
    options.ef = (uint32_t)ef;

    size_t found;
    return call_reserve(self, &self->ids, k * sizeof(uint64_t)) &&
           call_reserve(self, &self->distances, k * sizeof(float)) &&
           call_ok(self, hopvec_search(self->index, self->vectors.data, self->dim, k, &options,
                                       self->ids.data, self->distances.data, &found)) &&
           print_results(self, found);
}

/* Replaces the remembered arguments with this call's, and counts how many were the same, from the
 * last one backwards. So a list keeps its place whatever the length of the query. */
static bool remember_arguments(call *self, unsigned *same_count)
{
    size_t size = 0;
    bool same = self->remembered_length > 0;
    for (unsigned nth = self->arguments->count; nth--;) {
        /* A NULL passes for an empty value, with which no search succeeds. */
        span bytes = call_bytes(self, nth);
        size_t length = bytes.length;
        const char *value = bytes.start;
        if (!call_reserve(self, &self->remembered, size + sizeof length + length))
            return false;
        char *at = (char *)self->remembered.data + size;
        same = same && memcmp(at, &length, sizeof length) == 0 &&
               memcmp(at + sizeof length, value, length) == 0;
        *same_count += same;
        if (!same) {
            memcpy(at, &length, sizeof length);
            memcpy(at + sizeof length, value, length);
        }
        size += sizeof length + length;
    }
    return true;
}

/* To sort a JSON_TABLE the server evaluates its argument twice. Giving the first result again
 * halves the work, and keeps the two alike while other connections write. A list that is the same,
 * byte for byte, as the last row's is not read again. */
static bool run_search(call *self)
{
    unsigned same_count = 0;
    if (!remember_arguments(self, &same_count))
        return false;
    if (same_count == self->arguments->count)
        self->length = self->remembered_length;
    else if (!search(self, same_count > 0))
        return false;
    self->remembered_length = self->length;
    return true;
}

INTEGER_FUNCTION(add, "name, id, vector", 3, 3, true, .numbers = ARGUMENT(1))
INTEGER_FUNCTION(remove, "name, id", 2, 2, true, .numbers = ARGUMENT(1))
INTEGER_FUNCTION(contains, "name, id", 2, 2, true, .numbers = ARGUMENT(1))
INTEGER_FUNCTION(count, "name", 1, 1, true)
TEXT_FUNCTION(get, "name, id", 2, 2, true, .numbers = ARGUMENT(1))
TEXT_FUNCTION(ids, "name [, lowest [, highest]]", 1, 3, true, .numbers = ARGUMENT(1) | ARGUMENT(2))
TEXT_FUNCTION(search, "name, query, k [, ef [, allow]]", 3, 5, true,
              .numbers = ARGUMENT(2) | ARGUMENT(3))
