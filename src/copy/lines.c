/* Copies a plan in dst's order, one line along dims[0] after another. */
#include "copy/plan.h"
#include "copy/walk.h"
#include "core/cache.h"
#include "kernels/lookahead.h"

#include <string.h>

/* A chunk of a line stays in the nearest cache between two passes over it. */
enum { CHUNK_BYTES = 4096, SHORTEST_STREAM = 1024, PREFETCH_DISTANCE = 4096 };
enum { LONGEST_FETCHED_LINE = 16384 };

/*
 * Collects adjacent writes, so that they leave as whole cache lines wherever one line of the plan
 * ends and the next begins.
 */
typedef struct {
    char *buffer;
    char *dst; /* where the buffer's first byte belongs */
    int64_t held;
    bool spares_cache; /* for the part of dst that is written through it */
} outbox;

static void send(const fh_mover *mover, outbox *out, int64_t bytes)
{
    mover->kernels->stream(out->dst, out->buffer, bytes, NULL);
    out->dst += bytes;
    out->held -= bytes;
    memmove(out->buffer, out->buffer + bytes, (size_t)out->held);
}

/* Returns where to put the bytes that belong at dst. */
static char *reserve(const fh_mover *mover, outbox *out, char *dst, int64_t bytes)
{
    if (dst != out->dst + out->held) {
        send(mover, out, out->held);
        out->dst = dst;
    } else if (out->held >= SHORTEST_STREAM) {
        send(mover, out, out->held - (int64_t)((uintptr_t)dst % FH_LINE));
    }
    out->held += bytes;
    return out->buffer + out->held - bytes;
}

static void prefetch(const outbox *out, uintptr_t at, int64_t bytes)
{
    for (const uintptr_t end = at + (uintptr_t)bytes; at < end; at += FH_LINE) {
        const void *line = (const void *)at; /* NOLINT(performance-no-int-to-ptr) */
        out->spares_cache ? __builtin_prefetch(line, 0, 0) : __builtin_prefetch(line, 0, 2);
    }
}

/* Fetches as many elements from a little further on, so that reads overlap the streamed writes. */
static void look_ahead(const fh_plan *plan, const outbox *out, const char *src, int64_t count)
{
    const int64_t step = plan->dims[0].src_stride, bytes = plan->mover.src_bytes;
    if (step > 0 && step <= bytes + FH_LINE) {
        prefetch(out, (uintptr_t)src + PREFETCH_DISTANCE, count * step);
    } else if (step != 0 && bytes >= FH_LINE) {
        const uintptr_t first =
            (uintptr_t)src + (uintptr_t)step * (1 + PREFETCH_DISTANCE / 2 / bytes);
        for (int64_t i = 0; i < count; i++)
            prefetch(out, first + (uintptr_t)(i * step), bytes + FH_LINE - 1);
    }
}

static void zero_padding(const fh_plan *plan, char *dst, int64_t count)
{
    const int64_t step = plan->dims[0].dst_stride, bytes = plan->mover.dst_bytes;
    if (step == bytes + plan->element_padding)
        memset(dst, 0, (size_t)(count * step));
    else
        plan->mover.kernels->move(dst + bytes, step, fh_zeros, 0, count, plan->element_padding);
}

/* Writes through out, unless it is NULL. */
static void copy_in_chunks(const fh_plan *plan, outbox *out, char *dst, const char *src,
                           int64_t count)
{
    const fh_dim line = plan->dims[0];
    const int64_t larger = fh_max(plan->mover.dst_bytes + plan->element_padding,
                                  fh_min(line.src_stride, 2 * plan->mover.src_bytes));
    const int64_t chunk = fh_max(1, (out ? SHORTEST_STREAM : CHUNK_BYTES) / larger);
    for (int64_t at = 0; at < count; at += chunk) {
        const int64_t n = fh_min(chunk, count - at);
        const char *from = src + at * line.src_stride;
        char *to = dst + at * line.dst_stride;
        if (out) {
            look_ahead(plan, out, from, n);
            to = reserve(&plan->mover, out, to, n * line.dst_stride);
        }
        if (plan->element_padding)
            zero_padding(plan, to, n);
        fh_move_line(&plan->mover, to, line.dst_stride, from, line.src_stride, n);
    }
}

/* The processor's own prefetcher is slow to follow a jump, so each line fetches the next. */
static void stream_line(const fh_plan *plan, char *dst, const char *src, int64_t bytes)
{
    const int64_t jump = plan->rank > 1 ? plan->dims[1].src_stride : 0;
    fh_lookahead next = {.base = src,
                         .rows = &jump,
                         .rows_end = &jump + 1,
                         .row_bytes = bytes,
                         .pace = FH_UNIT_PACE + FH_UNIT_PACE * 2 * FH_LINE / bytes};
    const bool is_worth_it = bytes <= LONGEST_FETCHED_LINE && fh_abs(jump) >= bytes + 4 * FH_LINE;
    plan->mover.kernels->stream(dst, src, bytes, is_worth_it ? &next : NULL);
}

static void copy_line(const fh_plan *plan, outbox *out, char *dst, const char *src, int64_t count)
{
    const fh_mover *mover = &plan->mover;
    const fh_dim line = plan->dims[0];
    if (out && line.src_stride == mover->src_bytes && !fh_mover_casts(mover) &&
        !plan->element_padding)
        stream_line(plan, dst, src, count * line.dst_stride);
    else if (out || plan->element_padding)
        copy_in_chunks(plan, out, dst, src, count);
    else
        fh_move_line(mover, dst, line.dst_stride, src, line.src_stride, count);
}

/* Streaming pays only for long stretches of dst without a gap. */
static bool can_stream(const fh_plan *plan)
{
    int64_t stretch = plan->mover.dst_bytes + plan->element_padding;
    if (stretch > CHUNK_BYTES || plan->dims[0].dst_stride != stretch || plan->line_padding)
        return false;
    for (int d = 0; d < plan->rank && plan->dims[d].dst_stride == stretch; d++)
        stretch *= plan->dims[d].size;
    return stretch >= SHORTEST_STREAM;
}

static bool only_moves(const fh_plan *plan)
{
    return !fh_mover_casts(&plan->mover) && !plan->element_padding && !plan->line_padding;
}

/* Goes as far along dims[1] as left allows, stops on the last line and returns the elements. */
static int64_t move_whole_lines(const fh_plan *plan, char *dst, const char *src, fh_walk *walk,
                                int64_t left)
{
    const fh_dim *line = &plan->dims[0];
    fh_dim lines = plan->dims[1];
    lines.size -= walk->index[0];
    if (lines.size * line->size > left)
        lines.size = left / line->size;
    plan->mover.kernels->move_lines(dst + walk->dst, src + walk->src, line, &lines,
                                    plan->mover.dst_bytes);
    fh_walk_skip(walk, lines.size - 1);
    return lines.size * line->size;
}

__attribute__((noinline)) static void copy_share(const fh_plan *plan, char *dst, const char *src,
                                                 const fh_share *share, outbox *out)
{
    const fh_dim line = plan->dims[0];
    const int64_t count = plan->count;
    const int64_t begin = fh_unit_at(share->begin, share->whole, count);
    int64_t left = fh_unit_at(share->end, share->whole, count) - begin;
    const bool in_bulk = !out && only_moves(plan) && plan->rank > 1;
    fh_walk walk;
    fh_walk_start(&walk, plan->dims + 1, plan->rank - 1, begin ? begin / line.size : 0);
    for (int64_t at = begin ? begin % line.size : 0; left > 0; at = 0, fh_walk_on(&walk)) {
        if (in_bulk && at == 0 && left >= line.size) {
            left -= move_whole_lines(plan, dst, src, &walk, left);
            continue;
        }
        const int64_t n = fh_min(left, line.size - at);
        char *to = dst + walk.dst + at * line.dst_stride;
        copy_line(plan, out, to, src + walk.src + at * line.src_stride, n);
        if (plan->line_padding && at + n == line.size)
            memset(to + n * line.dst_stride, 0, (size_t)plan->line_padding);
        left -= n;
    }
}

__attribute__((noinline)) static void stream_share(const fh_plan *plan, char *dst, const char *src,
                                                   const fh_share *share, char *scratch)
{
    fh_share streamed = *share, cached = *share;
    streamed.end = cached.begin =
        share->end - (share->end - share->begin) / 100 * share->percent_cached;
    outbox out = {.buffer = scratch, .dst = dst, .spares_cache = share->percent_cached > 0};
    copy_share(plan, dst, src, &streamed, &out);
    send(&plan->mover, &out, out.held);
    copy_share(plan, dst, src, &cached, NULL);
}

void fh_copy_lines(const fh_plan *plan, char *dst, const char *src, const fh_share *share)
{
    char *scratch = share->streaming && can_stream(plan) ? fh_thread_scratch() : NULL;
    if (scratch)
        stream_share(plan, dst, src, share, scratch);
    else if (plan->rank <= 2 && fh_is_whole(share) && only_moves(plan))
        plan->mover.kernels->move_lines(dst, src, &plan->dims[0],
                                        plan->rank == 2 ? &plan->dims[1] : &(fh_dim){1, 0, 0},
                                        plan->mover.dst_bytes);
    else
        copy_share(plan, dst, src, share, NULL);
}
