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

static bool concatenate_together(const fh_view *flat, const fh_view *parts, size_t count)
{
    fh_view *slots = malloc(count * sizeof *slots);
    if (!slots)
        return false;
    char *next = flat->data;
    for (size_t i = 0; i < count; i++)
        slots[i] = next_slot(flat, &next, &parts[i]);
    const bool done = fh_copy_together(slots, parts, count);
    free(slots);
    return done;
}

/* No part may overlap flat. */
static void concatenate(const fh_view *flat, const fh_view *parts, size_t count)
{
    if (fh_view_bytes(flat) >= FH_BYTES_PER_THREAD && concatenate_together(flat, parts, count))
        return;
    char *next = flat->data;
    for (const fh_view *part = parts; part < parts + count; part++) {
        const fh_view slot = next_slot(flat, &next, part);
        const int64_t plain = fh_count_plain(&slot, part);
        if (plain)
            fh_copy_plain(&slot, part, plain);
        else
            fh_copy_pair(&slot, part, NULL);
    }
}

/* The quick check: whether the parts are row-major, of flat's dtype, apart from it and fill it. */
static bool are_plain_parts(const fh_view *flat, const fh_view *parts, size_t count)
{
    int64_t room = flat && parts && flat->rank == 1 ? fh_count_plain(flat, flat) : 0;
    if (room == 0)
        return false;
    const int64_t item_size = fh_item_size(flat->dtype);
    const fh_span whole = fh_span_of(flat->data, room * item_size);
    for (const fh_view *part = parts; part < parts + count; part++) {
        const int64_t size = part->dtype == flat->dtype ? fh_count_plain(part, part) : 0;
        if (size == 0 || size > room ||
            fh_spans_meet(fh_span_of(part->data, size * item_size), whole))
            return false;
        room -= size;
    }
    return room == 0;
}

static void concatenate_plain(const fh_view *flat, const fh_view *parts, size_t count)
{
    if (fh_view_bytes(flat) >= FH_BYTES_PER_THREAD && concatenate_together(flat, parts, count))
        return;
    const int64_t item_size = fh_item_size(flat->dtype);
    char *next = flat->data;
    for (const fh_view *part = parts; part < parts + count; part++)
        next = mempcpy(next, part->data, (size_t)(fh_element_count(part) * item_size));
}

fh_status fh_flatten(const fh_view *flat, const fh_view *parts, size_t count, fh_error *err)
{
    if (are_plain_parts(flat, parts, count)) {
        concatenate_plain(flat, parts, count);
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
    concatenate(&staged, parts, count);
    if (overlap) {
        fh_copy_pair(flat, &staged, NULL);
        free(staged.data);
    }
    return FH_OK;
}
