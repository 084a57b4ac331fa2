/* Lists where the rows of a tiling lie, in the tensors and in the buffers. */
#include "copy/tiles.h"
#include "copy/walk.h"

/* Repeats the first filled offsets at this stride, until there are count. */
static void repeat_offsets(int64_t *offsets, int64_t filled, int64_t count, int64_t stride)
{
    if (filled == 1) {
        fh_list_multiples(offsets, count, stride);
        return;
    }
    for (int64_t i = filled; i < count; i++)
        offsets[i] = offsets[i - filled] + stride;
}

/* The far offsets of an axis repeat with its period, so one short list serves every tile. */
static const int64_t *list_offsets(fh_arena *room, const fh_tile_axis *axis, int64_t layers,
                                   int64_t layer_stride)
{
    const int64_t count = fh_min(axis->size, axis->period - 1 + axis->longest);
    int64_t *offsets = fh_take(room, count * layers * (int64_t)sizeof *offsets);
    if (!offsets)
        return NULL;
    offsets[0] = 0;
    for (int64_t d = 0, filled = 1; d < axis->digit_count; filled *= axis->digits[d++].size)
        repeat_offsets(offsets, filled, fh_min(count, filled * axis->digits[d].size),
                       axis->digits[d].far_stride);
    repeat_offsets(offsets, count, count * layers, layer_stride);
    return offsets;
}

/* Rows that are not packed are an odd number of lines apart, to spread over the cache's sets. */
static bool plan_buffer(fh_tile_buffer *buffer, fh_arena *room, int64_t *used, int64_t count,
                        int64_t row_bytes, bool packed)
{
    const int64_t pitch = packed ? row_bytes : (fh_divide_up(row_bytes, FH_LINE) | 1) * FH_LINE;
    int64_t *offsets = fh_take(room, count * (int64_t)sizeof *offsets);
    if (!offsets)
        return false;
    fh_list_multiples(offsets, count, pitch);
    *buffer = (fh_tile_buffer){*used, offsets, pitch};
    *used += fh_round_up(count * pitch + FH_LANE, FH_LINE);
    return true;
}

/* Returns false unless the buffers fit in a thread's scratch, even after the tables. */
static bool plan_buffers(fh_tiles *tiles, fh_arena *room)
{
    const fh_tiling *t = &tiles->tiling;
    const int64_t width = t->across.longest, height = fh_longest_strip(t);
    int64_t used = 0;
    if (t->stages && !plan_buffer(&tiles->stage, room, &used, width * t->layers, height * t->bytes,
                                  t->across.group > 1 || t->down.size * t->bytes < FH_LINE))
        return false;
    if (t->drains && !plan_buffer(&tiles->drain, room, &used, height * t->layers, width * t->bytes,
                                  t->down.group > 1 || t->across.size * t->bytes < FH_LINE))
        return false;
    tiles->converted_start = used;
    if (t->streams && t->casts_last)
        used += fh_min(t->down.group, height * t->layers) * width * t->across.step;
    return room->at - (char *)tiles + used <= FH_SCRATCH_BYTES;
}

bool fh_plan_tiles(fh_plan *plan, const void *dst, const fh_share *share, fh_arena *room)
{
    fh_tiles *tiles = fh_take(room, sizeof *tiles);
    if (!tiles)
        return false;
    fh_tiling *t = &tiles->tiling;
    fh_choose_tiling(t, plan, dst, share);
    fh_give_back(room, t->loops + t->loop_count);
    tiles->transpose = FH_ISA_PICK(fh_transpose_kernels)->transpose;
    tiles->count = fh_count_positions(t->loops, t->loop_count);
    tiles->dst_offsets = list_offsets(room, &t->down, t->layers, t->stack.dst_stride);
    tiles->src_offsets = list_offsets(room, &t->across, t->layers, t->stack.src_stride);
    if (tiles->dst_offsets && tiles->src_offsets && plan_buffers(tiles, room))
        plan->tiles = tiles;
    return plan->tiles;
}
