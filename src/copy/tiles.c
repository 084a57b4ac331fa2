/*
 * Copies a plan tile by tile. The kernel transposes straight from src to dst where it can. Where
 * it cannot, src's rows are staged in a buffer first, or dst's rows are drained from one; those
 * two passes do all the casting, stepping and padding.
 */
#include "copy/tiles.h"

#include "copy/walk.h"
#include "kernels/transpose.h"

#include <string.h>

/* One side of a tile. */
typedef struct {
    char *base;
    const int64_t *offsets;
    int64_t row; /* the number of its first row on the axis that counts them */
} side;

typedef struct {
    side dst, src;
    int64_t width, height, layers;
    bool starts_row, ends_row; /* whether it is the first tile across, and the last */
} tile;

/* What one thread works with. */
typedef struct {
    const fh_plan *plan;
    const fh_tiling *tiling;
    const fh_tiles *tiles;
    char *dst;
    const char *src;
    fh_rows stage, drain;
    char *converted; /* a stretch of dst, between its cast and its streaming */
    fh_lookahead ahead;
} workshop;

/* Moves both sides to a block of an axis, and returns the block's length. */
static int64_t go_to_block(const fh_tile_axis *axis, int64_t block, side *near, side *far)
{
    const int64_t at = far->row = block * axis->block;
    if (at > 0) {
        const int64_t periods = axis->digit_count == 1 ? at : at / axis->period;
        near->base += at * axis->step;
        far->base += periods * axis->digits[axis->digit_count - 1].far_stride;
        far->offsets += at - periods * axis->period;
    }
    return block == axis->blocks - 1 ? axis->size - at : axis->block;
}

static void locate(tile *at, const workshop *w, const fh_walk *walk)
{
    const fh_tiling *t = w->tiling;
    const int64_t column = walk->index[0];
    const int64_t layer = walk->index[t->stack_loop] * t->layers;
    at->dst.base = w->dst + walk->dst + layer * t->stack.dst_stride;
    at->src.base = (char *)w->src + walk->src + layer * t->stack.src_stride;
    at->dst.offsets = w->tiles->dst_offsets;
    at->src.offsets = w->tiles->src_offsets;
    at->layers = fh_min(t->layers, t->stack.size - layer);
    at->starts_row = column == 0;
    at->ends_row = column == t->across.blocks - 1;
    at->width = go_to_block(&t->across, column, &at->dst, &at->src) + (at->ends_row ? 0 : t->skew);
    at->height = go_to_block(&t->down, walk->index[t->down_loop], &at->src, &at->dst);
}

/* How many of count rows, from this one on the axis, make one stretch. */
static int64_t first_stretch(const fh_tile_axis *axis, int64_t row, int64_t count)
{
    return axis->group == 1
               ? 1
               : fh_min(count, axis->group - (row < axis->group ? row : row % axis->group));
}

/* Rows on their way between a tensor and a buffer, which is packed if they come in groups. */
typedef struct {
    char *dst;
    const char *src;
    const int64_t *dst_offsets, *src_offsets;
    int64_t dst_step, src_step;
    int64_t count, length;
    int64_t first, group; /* rows in the first stretch, and in the others */
    bool casts;
} passage;

static void move_stretch(const workshop *w, const passage *p, int64_t row, int64_t rows)
{
    const fh_mover *mover = &w->plan->mover;
    char *dst = p->dst + p->dst_offsets[row];
    const char *src = p->src + p->src_offsets[row];
    if (p->casts)
        fh_move_line(mover, dst, p->dst_step, src, p->src_step, rows * p->length);
    else
        mover->kernels->move(dst, p->dst_step, src, p->src_step, rows * p->length,
                             w->tiling->bytes);
}

static void move_rows(const workshop *w, const passage *p)
{
    move_stretch(w, p, 0, p->first);
    int64_t row = p->first;
    if (!p->casts && p->dst_step == p->src_step && row + p->group <= p->count) {
        const int64_t count = (p->count - row) / p->group * p->group;
        w->plan->mover.kernels->move_rows(p->dst, p->dst_offsets + row, p->src,
                                          p->src_offsets + row, count, p->group,
                                          p->group * p->length * p->dst_step);
        row += count;
    }
    for (; row < p->count; row += p->group)
        move_stretch(w, p, row, fh_min(p->group, p->count - row));
}

/* With a skew, each row gives up its first bytes to the tile before and takes over the next's. */
static void stream_stretch(workshop *w, const tile *at, char *dst, const char *src, int64_t end)
{
    const fh_tiling *t = w->tiling;
    const int64_t block_bytes = t->across.block * t->across.step;
    const int64_t begin = t->skew && !at->starts_row ? fh_bytes_to_line(dst) : 0;
    if (t->skew && !at->ends_row)
        end = block_bytes + fh_bytes_to_line(dst + block_bytes);
    w->plan->mover.kernels->stream(dst + begin, src + begin, end - begin, &w->ahead);
}

static void stream_rows(workshop *w, const tile *at, const passage *p)
{
    const fh_mover *mover = &w->plan->mover;
    for (int64_t row = 0, rows = p->first; row < p->count;
         row += rows, rows = fh_min(p->group, p->count - row)) {
        const char *src = p->src + p->src_offsets[row];
        if (p->casts) {
            fh_convert(&mover->converter, w->converted, src, rows * p->length * mover->items);
            src = w->converted;
        }
        stream_stretch(w, at, p->dst + p->dst_offsets[row], src, rows * p->length * p->dst_step);
    }
}

/* Of src. With no padding, that is all the rows of all the layers. */
static int64_t rows_before_padding(const fh_tiling *t, const tile *at)
{
    return t->padding ? at->width - t->padding : at->width * at->layers;
}

static fh_rows stage(const workshop *w, const tile *at, const fh_rows *src, int64_t height)
{
    const fh_tiling *t = w->tiling;
    /* The rows of zeros after each layer stay as they are. */
    const int64_t count = rows_before_padding(t, at);
    const int64_t first = first_stretch(&t->across, at->src.row, count);
    for (int64_t row = 0; row < at->width * at->layers; row += count + t->padding)
        move_rows(w, &(passage){w->stage.base, src->base, w->stage.offsets + row,
                                src->offsets + row, t->bytes, t->down.step, count, height, first,
                                t->across.group, t->casts_first});
    return w->stage;
}

static void drain(workshop *w, const tile *at, int64_t y, int64_t height)
{
    const fh_tiling *t = w->tiling;
    const int64_t count = height * at->layers;
    const passage p = {at->dst.base,
                       w->drain.base,
                       at->dst.offsets + y,
                       w->drain.offsets,
                       t->across.step,
                       t->bytes,
                       count,
                       at->width,
                       first_stretch(&t->down, at->dst.row + y, count),
                       t->down.group,
                       t->casts_last};
    if (t->streams)
        stream_rows(w, at, &p);
    else
        move_rows(w, &p);
}

static void copy_strip(workshop *w, const tile *at, int64_t y, int64_t height)
{
    const fh_tiling *t = w->tiling;
    const fh_rows dst = {at->dst.base, at->dst.offsets + y, t->down.pitch, false};
    const fh_rows src = {at->src.base + y * t->down.step, at->src.offsets, t->across.pitch, false};
    w->tiles->transpose(&(fh_tile){
        t->drains ? w->drain : dst, t->stages ? stage(w, at, &src, height) : src, at->width, height,
        at->layers, t->bytes, t->streams && !t->drains, t->looks_ahead ? &w->ahead : NULL});
    if (t->drains)
        drain(w, at, y, height);
}

static void copy_tile(workshop *w, const tile *at)
{
    const int64_t longest = fh_longest_strip(w->tiling);
    for (int64_t y = 0, height; y < at->height; y += height) {
        height = at->height - y <= longest ? at->height - y : w->tiling->strip;
        copy_strip(w, at, y, height);
    }
}

/* Sets a pace that gets through next's src during the work on at. */
static void aim_lookahead(workshop *w, const tile *at, const tile *next)
{
    const fh_tiling *t = w->tiling;
    const int64_t count = rows_before_padding(t, next);
    const int64_t rows = first_stretch(&t->across, next->src.row, count) == count ? 1 : count;
    const int64_t row_bytes = next->height * t->down.step * (rows == 1 ? count : 1);
    const int64_t streamed = t->streams && t->drains ? t->across.step : 0;
    const int64_t work = at->width * at->height * at->layers * (t->bytes + streamed);
    const uint64_t edges =
        (uintptr_t)next->src.base | (uint64_t)row_bytes | (uint64_t)t->across.digits[0].far_stride;
    const int64_t fetched = rows * (row_bytes + (edges % FH_LINE ? FH_LINE : 0));
    w->ahead = (fh_lookahead){.base = next->src.base,
                              .rows = next->src.offsets,
                              .rows_end = next->src.offsets + rows,
                              .row_bytes = row_bytes,
                              .pace = FH_UNIT_PACE * fetched / work};
}

static fh_rows rows_in(char *scratch, const fh_tile_buffer *buffer)
{
    return (fh_rows){scratch + buffer->start, buffer->offsets, buffer->pitch, true};
}

static void set_up_buffers(workshop *w, char *scratch)
{
    const fh_tiling *t = w->tiling;
    if (t->stages)
        w->stage = rows_in(scratch, &w->tiles->stage);
    if (t->drains)
        w->drain = rows_in(scratch, &w->tiles->drain);
    w->converted = scratch + w->tiles->converted_start;
    if (t->padding)
        memset(w->stage.base, 0, (size_t)(t->across.size * t->layers * w->stage.pitch));
}

static void copy_share(workshop *w, const fh_share *share)
{
    const fh_tiling *t = w->tiling;
    const int64_t begin = fh_unit_at(share->begin, share->whole, w->tiles->count);
    const int64_t end = fh_unit_at(share->end, share->whole, w->tiles->count);
    fh_walk walk;
    tile tiles[2];
    fh_walk_start(&walk, t->loops, t->loop_count, begin);
    locate(&tiles[begin % 2], w, &walk);
    for (int64_t i = begin; i < end; i++) {
        tile *at = &tiles[i % 2], *next = &tiles[1 - i % 2];
        if (i + 1 < end) {
            fh_walk_on(&walk);
            locate(next, w, &walk);
            if (t->looks_ahead)
                aim_lookahead(w, at, next);
        }
        copy_tile(w, at);
    }
}

bool fh_copy_tiles(const fh_plan *plan, char *dst, const char *src, const fh_share *share,
                   char *scratch)
{
    const fh_tiling *t = &plan->tiles->tiling;
    workshop w;
    w.plan = plan;
    w.tiling = t;
    w.tiles = plan->tiles;
    w.dst = dst;
    w.src = src;
    w.ahead = (fh_lookahead){0};
    if (t->stages || t->drains) {
        scratch = scratch ? scratch : fh_thread_scratch();
        if (!scratch)
            return false;
        set_up_buffers(&w, scratch);
    }
    if (w.tiles->count == 1 && fh_is_whole(share))
        copy_tile(&w, &(tile){{dst, w.tiles->dst_offsets, 0},
                              {(char *)src, w.tiles->src_offsets, 0},
                              t->across.size,
                              t->down.size,
                              t->layers,
                              true,
                              true});
    else
        copy_share(&w, share);
    return true;
}
