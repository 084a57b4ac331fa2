#include <foothill/copy.h>

#include "copy/pair.h"
#include "core/error.h"

#include <stdlib.h>

fh_status fh_flat_offsets(const fh_view *parts, size_t count, int64_t *offsets, fh_error *err)
{
    if (!offsets)
        return FH_FAIL(err, FH_ERR_ARGUMENT, "offsets is NULL");
    int64_t total;
    FH_TRY(fh_count_parts(parts, count, &total, err));
    offsets[0] = 0;
    for (size_t i = 0; i < count; i++)
        offsets[i + 1] = offsets[i] + fh_element_count(&parts[i]);
    return FH_OK;
}

/* Where part belongs in flat, if the parts before it end at *next. */
static fh_view next_slot(const fh_view *flat, char **next, const fh_view *part)
{
    const fh_view slot = {*next, flat->dtype, part->rank, part->shape, NULL, flat->flags};
    *next += fh_view_bytes(&slot);
    return slot;
}

/* No part may overlap flat. */
static void concatenate(const fh_view *flat, const fh_view *parts, size_t count, bool all_plain)
{
    char *next = flat->data;
    if (fh_view_bytes(flat) >= FH_BYTES_PER_THREAD) {
        fh_view *slots = malloc(count * sizeof *slots);
        for (size_t i = 0; slots && i < count; i++)
            slots[i] = next_slot(flat, &next, &parts[i]);
        const bool done = slots && fh_copy_together(slots, parts, count);
        free(slots);
        if (done)
            return;
        next = flat->data;
    }
    for (size_t i = 0; i < count; i++) {
        const fh_view slot = next_slot(flat, &next, &parts[i]);
        if (all_plain || fh_plain_bytes(&slot, &parts[i]))
            fh_copy_plain(&slot, &parts[i], next - (char *)slot.data);
        else
            fh_copy_pair(&slot, &parts[i], NULL);
    }
}

/* The quick check: whether the parts are row-major, of flat's dtype, apart from it and fill it. */
static bool are_plain_parts(const fh_view *flat, const fh_view *parts, size_t count)
{
    int64_t room = flat && parts && flat->rank == 1 ? fh_plain_bytes(flat, flat) : 0;
    if (room == 0)
        return false;
    const fh_span whole = {(uintptr_t)flat->data, (uintptr_t)flat->data + (uintptr_t)room};
    for (const fh_view *part = parts; part < parts + count; part++) {
        const int64_t bytes = fh_plain_bytes(part, part);
        const fh_span span = {(uintptr_t)part->data, (uintptr_t)part->data + (uintptr_t)bytes};
        if (bytes == 0 || bytes > room || part->dtype != flat->dtype || fh_spans_meet(span, whole))
            return false;
        room -= bytes;
    }
    return room == 0;
}

fh_status fh_flatten(const fh_view *flat, const fh_view *parts, size_t count, fh_error *err)
{
    if (are_plain_parts(flat, parts, count)) {
        concatenate(flat, parts, count, true);
        return FH_OK;
    }
    FH_TRY(fh_check_flatten(flat, parts, count, err));
    const int64_t bytes = fh_view_bytes(flat);
    if (bytes == 0)
        return FH_OK;
    bool overlap = false;
    for (size_t i = 0; i < count; i++)
        overlap |= fh_views_overlap(flat, &parts[i]);
    fh_view staged = *flat;
    if (overlap)
        FH_TRY(fh_allocate_staging(&staged.data, bytes, err));
    concatenate(&staged, parts, count, false);
    if (overlap) {
        fh_copy_pair(flat, &staged, NULL);
        free(staged.data);
    }
    return FH_OK;
}
