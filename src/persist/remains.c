/* Recovering the node table.
 *
 * Free blocks hold older versions of pages, with valid checksums, and those would bring back
 * removed and replaced vectors. So a page counts only if something proves it current. A record
 * needs no more than its checksum, which covers the stamp in its entry. */
#include "persist/remains.h"

#include "base/little_endian.h"
#include "persist/blobs.h"

#include <stdlib.h>

#define MAX_COMBINATIONS (1u << 22) /* So the odds that a wrong one adds up are 2^-41. */

/* ---- Finding blobs without the maps ---------------------------------------------------------- */

static int compare_blobs(const void *left, const void *right)
{
    const hv_found_blob *one = left, *other = right;
    if (one->seed != other->seed)
        return one->seed < other->seed ? -1 : 1;
    return (one->checksum > other->checksum) - (one->checksum < other->checksum);
}

static hopvec_status scan_blocks(hv_remains *remains)
{
    hv_storage *source = remains->source;
    uint32_t blocks = hv_file_blocks(source->file);
    remains->blobs = hv_allocate(source->graph->memory, blocks, sizeof *remains->blobs);
    if (!remains->blobs)
        return HOPVEC_NO_MEMORY;
    for (uint32_t block = 1; block <= blocks; block++) {
        if (block % HV_STEPS_PER_REPORT == 0)
            HV_TRY(hv_report_progress(remains->progress, 0, remains->meta.node_limit));
        if (hv_file_read_block(source->file, block, source->buffer, source->graph->layout.bytes) ==
            HOPVEC_OK)
            remains->blobs[remains->blob_count++] = (hv_found_blob){
                hv_seed_of_blob(source, source->buffer), hv_load64(source->buffer), block};
    }
    qsort(remains->blobs, remains->blob_count, sizeof *remains->blobs, compare_blobs);
    return HOPVEC_OK;
}

/* The blobs with a seed lie from `*first` up to the one returned. */
static size_t find_blobs(const hv_remains *remains, uint64_t seed, size_t *first)
{
    size_t end = remains->blob_count;
    for (*first = 0; *first < end;) {
        size_t middle = *first + (end - *first) / 2;
        if (remains->blobs[middle].seed < seed)
            *first = middle + 1;
        else
            end = middle;
    }
    while (end < remains->blob_count && remains->blobs[end].seed == seed)
        end++;
    return end;
}

/* Whether the way to a key may have been lost with a page of the maps. */
static bool is_unmapped(const hv_remains *remains, uint64_t key)
{
    return remains->blobs && hv_file_block_of(remains->source->file, key) == 0;
}

/* Reads a blob that the scan found, and verifies that it is still that one. */
static hopvec_status read_found(hv_remains *remains, const hv_found_blob *found, uint8_t *blob)
{
    hv_storage *source = remains->source;
    HV_TRY(hv_file_read_block(source->file, found->block, blob, source->graph->layout.bytes));
    if (hv_load64(blob) != found->checksum || hv_seed_of_blob(source, blob) != found->seed)
        return HV_FAIL(HOPVEC_CORRUPT, "%s: block %u reads differently each time",
                       source->graph->name, found->block);
    return HOPVEC_OK;
}

hopvec_status hv_remains_get_record(hv_remains *remains, uint32_t node, hv_record *record)
{
    uint64_t key = hv_record_key(node);
    uint32_t stamp = remains->entries[node].stamp;
    size_t first, end = find_blobs(remains, hv_blob_seed(key, stamp), &first);
    if (!is_unmapped(remains, key) || first == end ||
        remains->blobs[first].checksum != remains->blobs[end - 1].checksum)
        return hv_get_record(remains->source, node, stamp, record);
    HV_TRY(read_found(remains, &remains->blobs[first], (uint8_t *)record));
    hv_record_swap(&remains->source->graph->layout, record);
    record->lost = 0;
    return HOPVEC_OK;
}

/* ---- Choosing the pages ---------------------------------------------------------------------- */

typedef struct version {
    const hv_found_blob *found; /* NULL if the map leads to it. */
    uint64_t checksum;
    bool of_last_flush;
    size_t misfits; /* Entries that disagree with the records in the file. */
} version;

/* The versions of one page are adjacent, and the one that fits best is first. */
typedef struct page_versions {
    size_t first, count, chosen;
} page_versions;

typedef struct table_search {
    hv_remains *remains;
    size_t per_page, page_count;
    page_versions *pages;
    HV_ARRAY(version) versions;
    bool all_mapped, all_present;
} table_search;

static size_t entries_in(const table_search *search, size_t page)
{
    size_t left = search->remains->meta.node_limit - page * search->per_page;
    return left < search->per_page ? left : search->per_page;
}

static bool entry_fits(const hv_remains *remains, size_t node, hv_stored_entry entry)
{
    uint32_t mapped = hv_file_block_of(remains->source->file, hv_record_key(node));
    if (!hv_state_has_record(entry.state))
        return mapped == 0;
    size_t nth, end = find_blobs(remains, hv_blob_seed(hv_record_key(node), entry.stamp), &nth);
    while (nth < end && mapped && remains->blobs[nth].block != mapped)
        nth++;
    return nth < end;
}

/* Adds the page in the source's buffer. */
static hopvec_status add_version(table_search *search, size_t page, const hv_found_blob *found)
{
    const hv_remains *remains = search->remains;
    const uint8_t *blob = remains->source->buffer;
    version added = {found, hv_load64(blob), hv_page_stamp(blob) == (uint32_t)remains->meta.stamp,
                     0};
    if (found && !added.of_last_flush) {
        added.misfits = 1;
        for (size_t nth = 0; nth < entries_in(search, page); nth++)
            added.misfits +=
                !entry_fits(remains, page * search->per_page + nth, hv_page_entry(blob, nth));
    }
    HV_TRY(HV_RESERVE(remains->source->graph->memory, &search->versions, 1));
    version *items = search->versions.items;
    size_t at = search->versions.count++;
    for (; at > search->pages[page].first && items[at - 1].misfits > added.misfits; at--)
        items[at] = items[at - 1];
    items[at] = added;
    search->pages[page].count++;
    return HOPVEC_OK;
}

static hopvec_status read_version(hv_remains *remains, size_t page, const hv_found_blob *found)
{
    uint8_t *blob = remains->source->buffer;
    return found ? read_found(remains, found, blob) : hv_get_page(remains->source, page, blob);
}

static hopvec_status list_versions(table_search *search, size_t page)
{
    hv_remains *remains = search->remains;
    uint64_t key = hv_page_key(page);
    size_t nth, end = find_blobs(remains, hv_blob_seed(key, 0), &nth);
    search->pages[page].first = search->versions.count;
    if (is_unmapped(remains, key) && nth < end) {
        search->all_mapped = false;
        for (; nth < end; nth++)
            if (read_version(remains, page, &remains->blobs[nth]) == HOPVEC_OK)
                HV_TRY(add_version(search, page, &remains->blobs[nth]));
    } else {
        hopvec_status status = read_version(remains, page, NULL);
        if (status == HOPVEC_OK)
            status = add_version(search, page, NULL);
        if (!hv_is_damage(remains, status))
            return status;
    }
    if (search->pages[page].count == 0) {
        search->all_present = false;
        hv_report_finding(remains->findings, NULL);
    }
    return HOPVEC_OK;
}

static const version *chosen_version(const table_search *search, size_t page)
{
    return &search->versions.items[search->pages[page].first + search->pages[page].chosen];
}

/* Moves a page on to its next version, or back to its first. Returns whether it moved on. */
static bool advance_page(table_search *search, size_t page, bool ties_only, uint64_t *sum)
{
    page_versions *choice = &search->pages[page];
    const version *all = &search->versions.items[choice->first];
    size_t next = choice->chosen + 1;
    if (next == choice->count || (ties_only && all[next].misfits != all[0].misfits))
        next = 0;
    *sum += all[next].checksum - all[choice->chosen].checksum;
    choice->chosen = next;
    return next != 0;
}

/* Looks for the versions whose checksums add up to the sum in the metadata, counting through them
 * like an odometer. `digits` has room for a number a page. */
static bool find_combination(table_search *search, bool ties_only, size_t *digits)
{
    uint64_t sum = 0;
    size_t digit_count = 0;
    for (size_t page = 0; page < search->page_count; page++) {
        search->pages[page].chosen = 0;
        sum += chosen_version(search, page)->checksum;
        if (advance_page(search, page, ties_only, &sum))
            digits[digit_count++] = page;
        while (search->pages[page].chosen)
            advance_page(search, page, ties_only, &sum);
    }
    for (unsigned tries = 0; tries < MAX_COMBINATIONS; tries++) {
        if (sum == search->remains->meta.page_sum)
            return true;
        size_t digit = 0;
        while (digit < digit_count && !advance_page(search, digits[digit], ties_only, &sum))
            digit++;
        if (digit == digit_count)
            break;
    }
    return false;
}

static hopvec_status prove_by_sum(table_search *search, bool *proven)
{
    hv_memory *memory = search->remains->source->graph->memory;
    size_t *digits = hv_allocate(memory, search->page_count, sizeof *digits);
    if (!digits)
        return HOPVEC_NO_MEMORY;
    *proven = search->all_present &&
              (find_combination(search, true, digits) || find_combination(search, false, digits));
    for (size_t page = 0; page < search->page_count && !*proven; page++)
        search->pages[page].chosen = 0;
    hv_release(memory, digits);
    return HOPVEC_OK;
}

/* The map vouches for a page, unless the sum shows that one of those it vouches for is stale. */
static hopvec_status take_page(const table_search *search, size_t page, bool proven)
{
    hv_remains *remains = search->remains;
    const version *chosen = chosen_version(search, page);
    bool trusts_map = !(search->all_mapped && search->all_present);
    if (!proven && !chosen->of_last_flush && (chosen->found || !trusts_map))
        return HV_FAIL(HOPVEC_CORRUPT, "%s: node table page %zu may be left from an earlier commit",
                       remains->source->graph->name, page);
    HV_TRY(read_version(remains, page, chosen->found));
    for (size_t nth = 0; nth < entries_in(search, page); nth++)
        remains->entries[page * search->per_page + nth] =
            hv_page_entry(remains->source->buffer, nth);
    return HOPVEC_OK;
}

static hopvec_status recover_table(table_search *search)
{
    hv_remains *remains = search->remains;
    bool proven = false;
    for (size_t page = 0; page < search->page_count; page++) {
        HV_TRY(hv_report_progress(remains->progress, 0, remains->meta.node_limit));
        HV_TRY(list_versions(search, page));
    }
    HV_TRY(prove_by_sum(search, &proven));
    for (size_t page = 0; page < search->page_count; page++) {
        hopvec_status status = HOPVEC_CORRUPT;
        if (search->pages[page].count) {
            status = take_page(search, page, proven);
            if (hv_is_damage(remains, status))
                hv_report_finding(remains->findings, NULL);
            else
                HV_TRY(status);
        }
        remains->lost_entries += status == HOPVEC_OK ? 0 : entries_in(search, page);
    }
    return HOPVEC_OK;
}

hopvec_status hv_remains_gather(hv_remains *remains)
{
    hv_storage *source = remains->source;
    size_t limit = remains->meta.node_limit, bytes = source->graph->layout.bytes;
    table_search search = {.remains = remains,
                           .per_page = hv_entries_per_page(bytes),
                           .all_mapped = true,
                           .all_present = true};
    search.page_count = (limit + search.per_page - 1) / search.per_page;
    if (remains->findings->count) /* So far these can only be of the file's size and its maps. */
        HV_TRY(scan_blocks(remains));
    remains->entries = hv_allocate_zeroed(source->graph->memory, limit, sizeof *remains->entries);
    if (!remains->entries)
        return HOPVEC_NO_MEMORY;
    search.pages =
        hv_allocate_zeroed(source->graph->memory, search.page_count, sizeof *search.pages);
    hopvec_status status = search.pages ? recover_table(&search) : HOPVEC_NO_MEMORY;
    hv_release(source->graph->memory, search.pages);
    hv_release(source->graph->memory, search.versions.items);
    return status;
}

void hv_remains_free(hv_remains *remains)
{
    if (!remains->source)
        return;
    hv_release(remains->source->graph->memory, remains->blobs);
    hv_release(remains->source->graph->memory, remains->entries);
}
