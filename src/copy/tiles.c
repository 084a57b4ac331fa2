/*
 * Copies a plan tile by tile. The kernel transposes straight from src to dst where it can. Where
 * it cannot, src's rows are staged in a buffer first, or dst's rows are drained from one; those
 * two passes do all the casting, stepping, padding and streaming.
 */
#include "copy/tiling.h"
#include "copy/walk.h"
#include "core/cache.h"
#include "kernels/transpose.h"

#include <string.h>

typedef struct {
    char *base;
    const int64_t *offsets;
    int64_t step; /* between the elements of a row */
    bool packed;
} rows;

typedef struct {
    rows dst, src;
    int64_t width, height, layers;
    bool starts_row, ends_row; /* whether it is the first tile across, and the last */
} tile;

/* What is left to prefetch of a tile's src. */
typedef struct {
    const char *base;
    const int64_t *row, *end;
    int64_t row_bytes, at;
    int64_t pace; /* src's bytes for each 1024 that are written */
} lookahead;

typedef struct {
    const fh_plan *plan;
    const fh_tiling *tiling;
    void (*transpose)(const fh_tile *);
    const int64_t *dst_offsets, *src_offsets;
    rows stage, drain;
    char *converted; /* a stretch of dst, between its cast and its streaming */
    lookahead ahead;
} workshop;

typedef struct {
    char *base;
    int64_t used;
} arena;

static void *take(arena *a, int64_t bytes)
{
    a->used += (bytes + FH_LINE - 1) & -FH_LINE;
    return a->base + a->used - ((bytes + FH_LINE - 1) & -FH_LINE);
}

/* Repeats the first filled offsets at this stride, until there are count. */
static void repeat_offsets(int64_t *offsets, int64_t filled, int64_t count, int64_t stride)
{
    if (filled == 1) {
        for (int64_t i = 0; i < count; i++)
            offsets[i] = i * stride;
        return;
    }
    for (int64_t i = filled; i < count; i++)
        offsets[i] = offsets[i - filled] + stride;
}

/* The far offsets of an axis repeat with its period, so one short table serves every tile. */
static const int64_t *list_offsets(arena *a, const fh_axis *axis, int64_t layers,
                                   int64_t layer_stride)
{
    const int64_t count = fh_min(axis->size, axis->period - 1 + axis->longest);
    int64_t *offsets = take(a, count * layers * (int64_t)sizeof *offsets);
    offsets[0] = 0;
    for (int64_t d = 0, filled = 1; d < axis->digit_count; filled *= axis->digits[d++].size)
        repeat_offsets(offsets, filled, fh_min(count, filled * axis->digits[d].size),
                       axis->digits[d].far_stride);
    repeat_offsets(offsets, count, count * layers, layer_stride);
    return offsets;
}

/* Rows that cannot be packed are an odd number of lines apart, to spread over the cache's sets. */
static rows make_buffer(arena *a, int64_t count, const fh_axis *along, int64_t bytes)
{
    const int64_t length = along->longest * bytes;
    const bool packed = along->blocks == 1 && length % (8 * FH_LINE) != 0;
    const int64_t pitch = packed ? length : (fh_divide_up(length, FH_LINE) | 1) * FH_LINE;
    int64_t *offsets = take(a, count * (int64_t)sizeof *offsets);
    repeat_offsets(offsets, 1, count, pitch);
    return (rows){take(a, count * pitch), offsets, bytes, packed};
}

static int64_t longest_strip(const fh_tiling *t)
{
    return t->layers > 1 ? t->down.size : fh_min(t->down.longest, t->strip + t->strip / 2);
}

static void set_up(workshop *w, arena *a)
{
    const fh_tiling *t = w->tiling;
    w->transpose = FH_ISA_PICK(fh_transpose_kernels)->transpose;
    w->dst_offsets = list_offsets(a, &t->down, t->layers, t->stack.dst_stride);
    w->src_offsets = list_offsets(a, &t->across, t->layers, t->stack.src_stride);
    if (t->staged)
        w->stage = make_buffer(a, t->across.longest * t->layers, &t->down, t->bytes);
    if (t->drained)
        w->drain = make_buffer(a, longest_strip(t) * t->layers, &t->across, t->bytes);
    for (int64_t x = t->across.size - t->padding; x < t->across.size; x++)
        memset(w->stage.base + w->stage.offsets[x], 0, (size_t)(t->down.longest * t->bytes));
    if (t->streaming && fh_mover_casts(&w->plan->mover) && !t->casts_first)
        w->converted = take(a, (w->drain.packed ? longest_strip(t) * t->layers : 1) *
                                   t->across.longest * t->across.step);
}

static int64_t index_in(const fh_walk *walk, int loop)
{
    return loop < 0 ? 0 : walk->index[loop];
}

/* Moves both sides to a block of an axis, and returns the block's length. */
static int64_t go_to_block(const fh_axis *axis, int64_t block, rows *near, rows *far)
{
    if (block > 0) {
        const int64_t at = block * axis->block;
        near->base += at * axis->step;
        far->base += at / axis->period * axis->digits[axis->digit_count - 1].far_stride;
        far->offsets += at % axis->period;
    }
    return block == axis->blocks - 1 ? axis->size - block * axis->block : axis->block;
}

static tile locate(const workshop *w, const fh_walk *walk)
{
    const fh_tiling *t = w->tiling;
    const int64_t column = index_in(walk, t->across.loop);
    const int64_t layer = index_in(walk, t->stack_loop) * t->layers;
    tile at = {
        .dst = {w->plan->dst + walk->dst + layer * t->stack.dst_stride, w->dst_offsets,
                t->across.step, t->dst_packed},
        .src = {(char *)w->plan->src + walk->src + layer * t->stack.src_stride, w->src_offsets,
                t->down.step, t->src_packed},
        .layers = fh_min(t->layers, t->stack.size - layer),
        .starts_row = column == 0,
        .ends_row = column == t->across.blocks - 1,
    };
    at.width = go_to_block(&t->across, column, &at.dst, &at.src) + (at.ends_row ? 0 : t->skew);
    at.height = go_to_block(&t->down, index_in(walk, t->down.loop), &at.src, &at.dst);
    return at;
}

/* How many rows from first on, up to count, make one stretch. Packed rows do in each layer. */
static int64_t adjoining(const rows *r, int64_t first, int64_t count, int64_t length,
                         int64_t per_layer)
{
    const int64_t leap = r->packed ? per_layer : 1;
    int64_t end = first + leap;
    while (end < count && r->offsets[end] - r->offsets[first] == (end - first) * length * r->step)
        end += leap;
    return end - first;
}

/* Moves layers * per_layer rows between a tensor and a buffer, through the cast if casts. */
static void move_rows(const fh_mover *mover, bool casts, const rows *dst, const rows *src,
                      const rows *tensor, const rows *buffer, int64_t layers, int64_t per_layer,
                      int64_t length)
{
    const int64_t count = layers * per_layer, bytes = buffer->step;
    if (!casts && tensor->step == bytes && !tensor->packed) {
        mover->kernels->move_rows(dst->base, dst->offsets, src->base, src->offsets, count,
                                  length * bytes);
        return;
    }
    for (int64_t i = 0, n; i < count; i += n) {
        n = buffer->packed ? adjoining(tensor, i, count, length, per_layer) : 1;
        char *to = dst->base + dst->offsets[i];
        const char *from = src->base + src->offsets[i];
        if (casts)
            fh_move_line(mover, to, dst->step, from, src->step, n * length);
        else
            mover->kernels->move(to, dst->step, from, src->step, n * length, bytes);
    }
}

static void look_ahead(workshop *w, const tile *next)
{
    const fh_tiling *t = w->tiling;
    const int64_t count = (next->width - t->padding) * next->layers;
    const bool one_stretch = next->src.packed && next->layers == 1;
    const int64_t row_bytes = next->height * next->src.step * (one_stretch ? count : 1);
    const bool dense = next->src.step <= FH_LINE || next->src.step == w->plan->mover.src_bytes;
    w->ahead = (lookahead){next->src.base,
                           next->src.offsets,
                           next->src.offsets + (!dense        ? 0
                                                : one_stretch ? 1
                                                              : count),
                           row_bytes,
                           0,
                           1280 * next->src.step / t->across.step};
}

static void prefetch(lookahead *a, int64_t written)
{
    int64_t lines = (written * a->pace >> 16) + 1;
    while (lines > 0 && a->row < a->end) {
        const char *start = a->base + *a->row;
        const int64_t lead = (int64_t)((uintptr_t)start % FH_LINE);
        for (; lines > 0 && a->at < lead + a->row_bytes; lines--, a->at += FH_LINE)
            __builtin_prefetch(start - lead + a->at, 0, 2);
        if (lines > 0) {
            a->row++;
            a->at = 0;
        }
    }
}

/* Reading the next tile while this one is written keeps memory busy in both directions. */
static void stream_stretch(workshop *w, char *dst, const char *src, int64_t begin, int64_t end)
{
    while (begin < end) {
        const int64_t piece = 512;
        const int64_t bytes =
            end - begin < 2 * piece ? end - begin : piece + fh_bytes_to_line(dst + begin);
        prefetch(&w->ahead, bytes);
        w->plan->mover.kernels->stream(dst + begin, src + begin, bytes);
        begin += bytes;
    }
}

static void stream_rows(workshop *w, const tile *at, const rows *dst, int64_t height)
{
    const fh_tiling *t = w->tiling;
    const fh_mover *mover = &w->plan->mover;
    const bool casts = fh_mover_casts(mover) && !t->casts_first;
    const int64_t count = height * at->layers;
    for (int64_t y = 0, n; y < count; y += n) {
        n = w->drain.packed ? adjoining(dst, y, count, at->width, height) : 1;
        char *to = dst->base + dst->offsets[y];
        const char *from = w->drain.base + w->drain.offsets[y];
        if (casts) {
            fh_convert(&mover->converter, w->converted, from, n * at->width * mover->items);
            from = w->converted;
        }
        int64_t begin = 0, end = n * at->width * dst->step;
        if (t->skew && !at->starts_row)
            begin = fh_bytes_to_line(to);
        if (t->skew && !at->ends_row)
            end = t->across.block * dst->step + fh_bytes_to_line(to + t->across.block * dst->step);
        stream_stretch(w, to, from, begin, end);
    }
}

static void copy_strip(workshop *w, const tile *at, const rows *src, int64_t y, int64_t height)
{
    const fh_tiling *t = w->tiling;
    const fh_mover *mover = &w->plan->mover;
    const rows dst = {at->dst.base, at->dst.offsets + y, at->dst.step, at->dst.packed};
    const rows *out = t->drained ? &w->drain : &dst;
    w->transpose(&(fh_tile){out->base, src->base + y * t->bytes, out->offsets, src->offsets,
                            at->width, height, at->layers, t->bytes, out->packed,
                            src->packed && height == at->height});
    if (t->streaming)
        stream_rows(w, at, &dst, height);
    else if (t->drained)
        move_rows(mover, fh_mover_casts(mover) && !t->casts_first, &dst, out, &dst, out, at->layers,
                  height, at->width);
}

static void copy_tile(workshop *w, const tile *at)
{
    const fh_tiling *t = w->tiling;
    if (t->staged)
        move_rows(&w->plan->mover, t->casts_first, &w->stage, &at->src, &at->src, &w->stage,
                  at->layers, at->width - t->padding, at->height);
    const int64_t longest = t->drained || t->staged ? longest_strip(t) : at->height;
    for (int64_t y = 0, height; y < at->height; y += height) {
        height = at->height - y <= longest ? at->height - y : t->strip;
        copy_strip(w, at, t->staged ? &w->stage : &at->src, y, height);
    }
}

bool fh_copy_tiles(fh_plan *plan, const fh_share *share)
{
    arena scratch = {fh_thread_scratch(), 0};
    if (!scratch.base)
        return false;
    fh_tiling tiling;
    fh_choose_tiling(&tiling, plan, share->streaming);
    const int64_t count = fh_count_positions(tiling.loops, tiling.loop_count);
    const int64_t begin = fh_unit_at(share->begin, share->whole, count);
    const int64_t end = fh_unit_at(share->end, share->whole, count);
    workshop w;
    w.plan = plan;
    w.tiling = &tiling;
    set_up(&w, &scratch);
    fh_walk walk;
    fh_walk_start(&walk, tiling.loops, tiling.loop_count, begin);
    tile next = locate(&w, &walk);
    for (int64_t i = begin; i < end; i++) {
        const tile at = next;
        if (i + 1 < end) {
            fh_walk_on(&walk);
            next = locate(&w, &walk);
        }
        if (tiling.streaming)
            look_ahead(&w, &next);
        copy_tile(&w, &at);
    }
    return true;
}
