/* Each level below the top is padded to whole groups, so a group is read without a bound. */
#include "base/marks.h"

#define GROUP 32 /* Masks under one union: a cache line of them. */

static size_t size_of_level(const hv_marks *marks, unsigned level)
{
    return marks->starts[level + 1] - marks->starts[level];
}

static unsigned union_of(const hv_marks *marks, unsigned level, size_t group)
{
    const uint16_t *masks = marks->masks + marks->starts[level] + group * GROUP;
    uint16_t all = 0;
    for (size_t nth = 0; nth < GROUP; nth++)
        all |= masks[nth];
    return all;
}

hopvec_status hv_marks_reserve(hv_marks *marks, hv_memory *memory, size_t count)
{
    size_t had = size_of_level(marks, 0);
    if (count <= had)
        return HOPVEC_OK;
    hv_marks grown = {0};
    for (size_t size = hv_max(hv_max(count, 2 * had), GROUP); size > 1; size /= GROUP) {
        size = hv_round_up(size, GROUP);
        grown.starts[grown.top + 1] = grown.starts[grown.top] + size;
        grown.top++;
    }
    grown.starts[grown.top + 1] = grown.starts[grown.top] + 1;
    grown.masks = hv_allocate_zeroed(memory, grown.starts[grown.top + 1], sizeof *grown.masks);
    if (!grown.masks)
        return HOPVEC_NO_MEMORY;
    for (size_t item = 0; item < had; item++)
        grown.masks[item] = marks->masks[item];
    for (unsigned level = 0; level < grown.top; level++)
        for (size_t group = 0; group < size_of_level(&grown, level) / GROUP; group++)
            grown.masks[grown.starts[level + 1] + group] = (uint16_t)union_of(&grown, level, group);
    hv_release(memory, marks->masks);
    *marks = grown;
    return HOPVEC_OK;
}

void hv_marks_free(hv_marks *marks, hv_memory *memory)
{
    hv_release(memory, marks->masks);
    *marks = (hv_marks){0};
}

void hv_marks_set(hv_marks *marks, size_t item, unsigned mask)
{
    for (unsigned level = 0; marks->masks[marks->starts[level] + item] != mask; level++) {
        marks->masks[marks->starts[level] + item] = (uint16_t)mask;
        if (level == marks->top)
            return;
        item /= GROUP;
        mask = union_of(marks, level, item);
    }
}

/* Goes along a group, up at its end, and down wherever it meets a wanted mark. */
size_t hv_marks_next(const hv_marks *marks, size_t from, unsigned wanted)
{
    if (!marks->masks || !(marks->masks[marks->starts[marks->top]] & wanted))
        return HV_UNMARKED;
    unsigned level = 0;
    for (size_t at = from; at < size_of_level(marks, level);) {
        if (marks->masks[marks->starts[level] + at] & wanted) {
            if (level-- == 0)
                return at;
            at *= GROUP;
        } else if (++at % GROUP == 0) {
            at /= GROUP;
            level++;
        }
    }
    return HV_UNMARKED;
}
