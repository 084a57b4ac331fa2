#include "copy/check.h"
#include "core/error.h"
#include "device/memory.h"
#include "device/queue.h"
#include "device/sanitizer.h"
#include "format/tensor.h"

#include <foothill/copy.h>
#include <foothill/transfer.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A smaller copy on an idle stream is over before a worker could wake. */
enum { MIN_QUEUED_BYTES = 64 << 10 };

/* A view without elements may point past the end of its block, into another. */
static fh_piece *piece_of(const fh_view *view)
{
    fh_piece *piece = fh_piece_find(view->data);
    if (!piece || piece->block.data == view->data || !view->shape || view->rank > FH_MAX_RANK)
        return piece;
    for (int32_t d = 0; d < view->rank; d++) {
        if (view->shape[d] == 0)
            return NULL;
    }
    return piece;
}

static fh_copy_ends resolve(const fh_view *dst, const fh_view *src)
{
    return (fh_copy_ends){dst, src, piece_of(dst), piece_of(src)};
}

static uint32_t device_bit(const fh_piece *piece)
{
    return fh_is_on_device(piece) ? 1U << piece->block.device : 0;
}

static uint32_t devices_of(const fh_copy_ends *t)
{
    return device_bit(t->to) | device_bit(t->from);
}

static fh_status take_turns(uint32_t devices, fh_error *err)
{
    for (; devices; devices &= devices - 1)
        FH_TRY(fh_stream_take_turn(fh_current_stream(__builtin_ctz(devices)), err));
    return FH_OK;
}

static bool is_blocked(const fh_piece *piece)
{
    return piece && piece->block.is_blocked;
}

static fh_tensor tensor_of(const fh_view *view, const fh_piece *piece)
{
    if (is_blocked(piece))
        return (fh_tensor){*view, piece->block.data, piece->block.layout};
    return (fh_tensor){.view = *view};
}

static bool is_whole_block(const fh_view *view, const fh_block *block)
{
    return view->dtype == FH_UINT8 && view->rank == 1 && view->flags == 0 && view->shape &&
           view->data == block->data && view->shape[0] == block->bytes &&
           (!view->strides || view->strides[0] == 1);
}

static bool duplicates_storage(const fh_copy_ends *t)
{
    return fh_is_on_device(t->to) && !t->to->block.layout && t->from && t->from->block.layout &&
           is_whole_block(t->dst, &t->to->block) && is_whole_block(t->src, &t->from->block) &&
           t->to->block.bytes == t->from->block.bytes;
}

static fh_status check(const fh_copy_ends *t, fh_error *err)
{
    const fh_tensor dst = tensor_of(t->dst, t->to);
    const fh_tensor src = tensor_of(t->src, t->from);
    return fh_tensor_copy_check(&dst, &src, err);
}

static fh_status copy_now(const fh_copy_ends *t, fh_error *err)
{
    if (duplicates_storage(t)) {
        FH_TRY(fh_copy(t->dst, t->src, err));
        return fh_block_describe(&t->to->block, t->from->block.layout, err);
    }
    if (!is_blocked(t->to) && !is_blocked(t->from))
        return fh_copy(t->dst, t->src, err);
    const fh_tensor dst = tensor_of(t->dst, t->to);
    const fh_tensor src = tensor_of(t->src, t->from);
    return fh_tensor_copy(&dst, &src, err);
}

/* One end of a queued copy. It owns all that it refers to. */
typedef struct {
    fh_tensor tensor;
    fh_piece *piece;
    fh_layout layout;
    int64_t shape[FH_MAX_RANK], strides[FH_MAX_RANK];
} held_end;

typedef struct {
    fh_work work;
    held_end dst, src;
} queued_copy;

static void hold_end(held_end *end, const fh_view *view, fh_piece *piece)
{
    end->tensor = tensor_of(view, piece);
    end->piece = piece;
    fh_piece_hold(piece);
    if (end->tensor.layout) {
        end->layout = *end->tensor.layout;
        end->tensor.layout = &end->layout;
    }
    for (int32_t d = 0; d < view->rank; d++) {
        end->shape[d] = view->shape[d];
        end->strides[d] = view->strides ? view->strides[d] : 0;
    }
    end->tensor.view.shape = end->shape;
    end->tensor.view.strides = view->strides ? end->strides : NULL;
}

static fh_status run_queued_copy(fh_work *work)
{
    queued_copy *copy = (queued_copy *)work;
    const fh_status status = fh_tensor_copy(&copy->dst.tensor, &copy->src.tensor, NULL);
    fh_piece_drop(copy->dst.piece);
    fh_piece_drop(copy->src.piece);
    return status;
}

static bool joins_pinned_and_device(const fh_copy_ends *t)
{
    return (fh_is_pinned(t->to) && fh_is_on_device(t->from)) ||
           (fh_is_pinned(t->from) && fh_is_on_device(t->to));
}

static fh_status queue_or_copy(const fh_copy_ends *t, fh_error *err)
{
    FH_TRY(check(t, err));
    int64_t count;
    FH_TRY(fh_view_count(t->dst, &count, err));
    const fh_stream stream = fh_current_stream(__builtin_ctz(devices_of(t)));
    fh_queue *queue = fh_queue_of(stream);
    if (count < MIN_QUEUED_BYTES / (int64_t)fh_dtype_size(t->dst->dtype) && fh_queue_is_idle(queue))
        return copy_now(t, err);

    queued_copy *copy = malloc(sizeof *copy);
    if (!copy)
        return FH_FAIL(err, FH_ERR_NO_MEMORY, "the host refused memory to queue a copy");
    copy->work.run = run_queued_copy;
    hold_end(&copy->dst, t->dst, t->to);
    hold_end(&copy->src, t->src, t->from);
    fh_queue_submit(queue, &copy->work);
    return FH_OK;
}

/* Makes the copy as the next work of its devices' streams. */
static fh_status run_in_turn(const fh_copy_ends *t, fh_copy_maker *make, bool is_queued,
                             fh_error *err)
{
    FH_TRY(take_turns(devices_of(t), err));
    if (!fh_is_sanitizing())
        return make(t, err);
    FH_TRY(fh_check_copy(t->dst, t->src, err));
    return fh_sanitize_copy(t, make, is_queued, err);
}

fh_status fh_transfer(const fh_view *dst, const fh_view *src, bool non_blocking, fh_error *err)
{
    if (!dst || !src)
        return fh_check_copy(dst, src, err);
    const fh_copy_ends t = resolve(dst, src);
    const bool is_queued =
        non_blocking && joins_pinned_and_device(&t) && !fh_get_settings()->launch_blocking;
    if (is_queued && !fh_is_sanitizing())
        return queue_or_copy(&t, err);
    return run_in_turn(&t, copy_now, is_queued, err);
}

static fh_status run_singly(const fh_view *dsts, const fh_view *srcs, size_t count,
                            bool non_blocking, fh_error *err)
{
    for (size_t i = 0; i < count; i++) {
        const fh_copy_ends t = resolve(&dsts[i], &srcs[i]);
        FH_TRY(check(&t, err));
    }
    for (size_t i = 0; i < count; i++)
        FH_TRY(fh_transfer(&dsts[i], &srcs[i], non_blocking, err));
    return FH_OK;
}

fh_status fh_transfer_list(const fh_view *dsts, const fh_view *srcs, size_t count,
                           bool non_blocking, fh_error *err)
{
    if (!dsts || !srcs)
        return fh_copy_list(dsts, srcs, count, err);
    if (fh_is_sanitizing())
        return run_singly(dsts, srcs, count, non_blocking, err);
    uint32_t devices = 0;
    for (size_t i = 0; i < count; i++) {
        const fh_copy_ends t = resolve(&dsts[i], &srcs[i]);
        if (is_blocked(t.to) || is_blocked(t.from) || duplicates_storage(&t) ||
            (non_blocking && joins_pinned_and_device(&t)))
            return run_singly(dsts, srcs, count, non_blocking, err);
        devices |= devices_of(&t);
    }
    FH_TRY(take_turns(devices, err));
    return fh_copy_list(dsts, srcs, count, err);
}

static fh_status flatten_singly(const fh_view *flat, const fh_view *parts, size_t count,
                                fh_error *err)
{
    FH_TRY(fh_check_flatten(flat, parts, count, err));
    fh_view *slices = malloc((count + 1) * sizeof *slices);
    if (!slices)
        return FH_FAIL(err, FH_ERR_NO_MEMORY, "the host refused memory for %zu views", count);
    fh_status status = FH_OK;
    char *next = flat->data;
    for (size_t i = 0; i < count && status == FH_OK; i++) {
        int64_t elements = 0;
        status = fh_view_count(&parts[i], &elements, err);
        slices[i] = (fh_view){next, flat->dtype, parts[i].rank, parts[i].shape, NULL, flat->flags};
        if (elements)
            next += elements * (int64_t)fh_dtype_size(flat->dtype);
    }
    if (status == FH_OK)
        status = run_singly(slices, parts, count, false, err);
    free(slices);
    return status;
}

fh_status fh_transfer_flatten(const fh_view *flat, const fh_view *parts, size_t count,
                              fh_error *err)
{
    if (!flat || !parts)
        return fh_flatten(flat, parts, count, err);
    const fh_piece *to = piece_of(flat);
    if (is_blocked(to) || fh_is_sanitizing())
        return flatten_singly(flat, parts, count, err);
    uint32_t devices = device_bit(to);
    for (size_t i = 0; i < count; i++) {
        const fh_piece *from = piece_of(&parts[i]);
        if (is_blocked(from))
            return flatten_singly(flat, parts, count, err);
        devices |= device_bit(from);
    }
    FH_TRY(take_turns(devices, err));
    return fh_flatten(flat, parts, count, err);
}

static fh_status pack_now(const fh_copy_ends *t, fh_error *err)
{
    const fh_tensor src = tensor_of(t->src, t->from);
    return fh_tensor_pack(t->to->block.data, t->to->block.layout, t->dst->dtype, &src, err);
}

fh_status fh_transfer_pack(void *block_data, fh_dtype dtype, const fh_view *src, fh_error *err)
{
    fh_piece *to = fh_piece_find(block_data);
    if (!fh_is_on_device(to) || to->block.data != block_data || !to->block.layout || !src)
        return FH_FAIL(err, FH_ERR_ARGUMENT,
                       "packing needs a source, and the start of a device block with a layout");
    const fh_layout *layout = to->block.layout;
    const fh_view image = {block_data, dtype, layout->rank, layout->shape, NULL, 0};
    const fh_copy_ends t = {&image, src, to, piece_of(src)};
    return run_in_turn(&t, pack_now, false, err);
}

static fh_status check_raw_range(const void *data, size_t bytes, const char *name, fh_error *err)
{
    const fh_piece *piece = fh_piece_find(data);
    if (!fh_is_on_device(piece))
        return FH_FAIL(err, FH_ERR_ARGUMENT, "%s is not in device memory", name);
    const int64_t room = (char *)piece->block.data + piece->block.bytes - (const char *)data;
    if (bytes > (size_t)room)
        return FH_FAIL(err, FH_ERR_SHAPE, "the copy is of %zu bytes, but %s has only %" PRId64,
                       bytes, name, room);
    return FH_OK;
}

static fh_status copy_bytes_now(const fh_copy_ends *t, fh_error *err)
{
    return fh_copy(t->dst, t->src, err);
}

fh_status fh_transfer_raw(void *dst, const void *src, size_t bytes, fh_error *err)
{
    if (bytes == 0)
        return FH_OK;
    FH_TRY(check_raw_range(dst, bytes, "dst", err));
    FH_TRY(check_raw_range(src, bytes, "src", err));
    const int64_t size = (int64_t)bytes;
    const fh_view to = {dst, FH_UINT8, 1, &size, NULL, 0};
    const fh_view from = {(void *)src, FH_UINT8, 1, &size, NULL, 0};
    const fh_copy_ends t = resolve(&to, &from);
    return run_in_turn(&t, copy_bytes_now, false, err);
}
