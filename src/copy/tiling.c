#include "copy/tiling.h"

#include "core/cache.h"
#include "kernels/transpose.h"

enum {
    WIDEST_TILED_ELEMENT = 256, /* a wider one fills cache lines by itself */
    WIDEST_PADDED_ROW = 512,
    LONG_LINE = 32,       /* elements that make up for the cost of starting a line */
    FEW_LINES = 20,       /* that cost less to start than a tiling does to choose */
    LONG_RUN = 512,       /* bytes in a row that make good use of memory */
    LONGEST_PERIOD = 512, /* keeps the tables of offsets short */
    LONGEST_BLOCK = 2048,
    MOST_BUFFERED = FH_SCRATCH_BYTES / 3,
    SMALL_JOB = 16384, /* bytes that stay in the nearest cache however they lie */
};

/* The dimension that src is nearest to adjacent in. */
static int nearest_in_src(const fh_plan *plan)
{
    int nearest = 0;
    for (int d = 1; d < plan->rank; d++) {
        const int64_t stride = fh_abs(plan->dims[d].src_stride);
        const int64_t best = fh_abs(plan->dims[nearest].src_stride);
        if (stride > 0 && (stride < best || best == 0))
            nearest = d;
    }
    return nearest;
}

/* Wider elements than this move as fast line by line. */
static int64_t widest_to_gain(const fh_plan *plan, const fh_share *share)
{
    if (share->streaming)
        return WIDEST_TILED_ELEMENT;
    if (fh_mover_casts(&plan->mover))
        return 2 * FH_LINE;
    return fh_plan_bytes(plan) > 3 * SMALL_JOB ? FH_LINE : FH_LINE / 2 - 1;
}

bool fh_plan_wants_tiles(const fh_plan *plan, const fh_share *share)
{
    const fh_dim *line = &plan->dims[0];
    const int64_t bytes = plan->mover.dst_bytes, widest = fh_max(bytes, plan->mover.src_bytes);
    if (plan->rank < 2 || plan->element_padding || plan->reads_zeros ||
        widest > WIDEST_TILED_ELEMENT)
        return false;
    const bool transposes = nearest_in_src(plan) != 0;
    if (plan->line_padding)
        return transposes && line->size * bytes + plan->line_padding <= WIDEST_PADDED_ROW;
    const bool few_lines = plan->count <= FEW_LINES * line->size;
    if (line->size < LONG_LINE && line->size * bytes < LONG_RUN / 2 && !few_lines)
        return true;
    return transposes && line->src_stride != 0 && widest <= widest_to_gain(plan, share);
}

/* The plan's dimensions, as they are handed out. */
typedef struct {
    const fh_plan *plan;
    uint64_t taken;
} dim_pool;

static int64_t near_stride(const fh_dim *dim, bool across)
{
    return across ? dim->dst_stride : dim->src_stride;
}

static void add_digit(fh_tile_axis *axis, dim_pool *pool, int d, bool across)
{
    const fh_dim *dim = &pool->plan->dims[d];
    pool->taken |= UINT64_C(1) << d;
    axis->digits[axis->digit_count].size = dim->size;
    axis->digits[axis->digit_count++].far_stride = near_stride(dim, !across);
    axis->period = axis->size;
    axis->size *= dim->size;
}

static void start_axis(fh_tile_axis *axis, int64_t step)
{
    axis->size = axis->period = 1;
    axis->step = step;
    axis->digit_count = 0;
    axis->digits[0].far_stride = 0;
}

/* Adds the dimension that takes up where the axis ends, if it is still free. */
static bool lengthen(fh_tile_axis *axis, dim_pool *pool, bool across)
{
    for (int d = 1; d < pool->plan->rank && axis->size <= LONGEST_PERIOD; d++) {
        if (!(pool->taken >> d & 1) &&
            fh_continues(axis->size, axis->step, near_stride(&pool->plan->dims[d], across))) {
            add_digit(axis, pool, d, across);
            return true;
        }
    }
    return false;
}

/* The shorter axis has the first claim to each further dimension. */
static void grow_axes(fh_tiling *t, dim_pool *pool, bool streaming)
{
    bool across_grows = !t->padding, down_grows = t->down.digit_count > 0;
    while (across_grows || down_grows) {
        const int64_t across = t->across.size * t->bytes, down = t->down.size * t->bytes;
        if (across_grows && (!down_grows || across <= down * (streaming ? 4 : 1)))
            across_grows = across < 4 * LONG_RUN && lengthen(&t->across, pool, true);
        else
            down_grows = down < 2 * LONG_RUN && lengthen(&t->down, pool, false);
    }
}

/* With no dimension to go down, a tile is one row, gathered through the table of offsets. */
static void choose_axes(fh_tiling *t, dim_pool *pool, int down, bool streaming)
{
    const fh_plan *plan = pool->plan;
    pool->taken = 0;
    start_axis(&t->across, plan->dims[0].dst_stride);
    add_digit(&t->across, pool, 0, true);
    t->across.size += t->padding;
    start_axis(&t->down, down > 0 ? plan->dims[down].src_stride : plan->mover.src_bytes);
    if (down > 0)
        add_digit(&t->down, pool, down, false);
    grow_axes(t, pool, streaming);
}

/* Whether a tile would be too small for the kernel to pay. */
static bool is_tiny(const fh_tiling *t)
{
    const int64_t longer = fh_max(t->across.size, t->down.size);
    return !t->padding && (longer * t->bytes < FH_LANE || t->across.size * t->down.size < 16);
}

/* How many of the rows that an axis counts make one stretch, if they are whole. */
static int64_t adjoining_rows(const fh_tile_axis *rows, const fh_tile_axis *along)
{
    return fh_continues(along->size, along->step, rows->digits[0].far_stride) ? rows->digits[0].size
                                                                              : 1;
}

/* The narrower dtype is cheaper to transpose, but a cast needs long stretches to work on. */
static bool should_cast_first(const fh_tiling *t, const fh_mover *mover)
{
    const int64_t in_src = t->down.size * t->across.group, in_dst = t->across.size * t->down.group;
    if (t->padding)
        return true;
    if (fh_min(in_src, in_dst) * mover->items < 2 * FH_CAST_BLOCK)
        return in_src > in_dst;
    return mover->dst_bytes <= mover->src_bytes;
}

static bool is_power_of_two(int64_t n)
{
    return (n & (n - 1)) == 0;
}

/* Whether the rows that a kernel works on together crowd into a few sets of the nearest cache. */
static bool rows_collide(const fh_tile_axis *rows, int64_t together, int ways)
{
    enum { SETS = 64 };
    uint8_t in_set[SETS] = {0};
    const int64_t stride = rows->digits[0].far_stride;
    for (int64_t i = 0; fh_abs(stride) >= FH_LINE && i < fh_min(together, rows->digits[0].size);
         i++) {
        if (++in_set[(uint64_t)(i * stride) / FH_LINE % SETS] > ways)
            return true;
    }
    return false;
}

/* The largest power of two, up to a cache line, that the ends of all dst's rows are aligned to. */
static int64_t row_alignment(const fh_tiling *t, const fh_plan *plan, const char *dst)
{
    uint64_t bits =
        FH_LINE | (uintptr_t)(dst + plan->dst) | (uint64_t)(t->across.size * t->across.step);
    for (int d = t->across.digit_count; d < plan->rank; d++)
        bits |= (uint64_t)plan->dims[d].dst_stride;
    return (int64_t)(bits & -bits);
}

static bool suits_vectors(const fh_tiling *t)
{
    return t->bytes < FH_LANE && is_power_of_two(t->bytes) && t->down.size > 1;
}

/* The distance between the rows that an axis counts, if a kernel can go by it; otherwise 0. */
static int64_t pitch_of(const fh_tiling *t, const fh_tile_axis *rows)
{
    const bool whole_lanes = suits_vectors(t) && rows->digits[0].size * t->bytes % FH_LANE == 0;
    return rows->digit_count == 1 || whole_lanes ? rows->digits[0].far_stride : 0;
}

/* Whether the kernel needs rows along this axis to be in a buffer; see FH_LANE. */
static bool is_too_short(const fh_tiling *t, const fh_tile_axis *along, const fh_tile_axis *rows)
{
    const bool channels = fh_are_channels(along->size, t->bytes) && rows->group > 1 &&
                          pitch_of(t, rows) && rows->size * t->bytes >= FH_LINE;
    return suits_vectors(t) && along->size * t->bytes < FH_LANE && !channels;
}

/* Whether the kernel can stream to dst itself, which is faster than draining a buffer. */
static bool kernel_can_stream(const fh_tiling *t, int64_t alignment)
{
    const bool half_lines =
        alignment == FH_LINE / 2 && t->across.size * t->bytes == alignment && t->down.group > 1;
    if (alignment < FH_LINE && !half_lines)
        return false;
    if (!suits_vectors(t))
        return t->bytes % FH_LANE == 0;
    return t->down.size * t->bytes >= FH_LANE && !rows_collide(&t->down, 16, 1);
}

static void choose_passes(fh_tiling *t, const fh_plan *plan, const fh_share *share,
                          int64_t alignment)
{
    const fh_mover *mover = &plan->mover;
    t->casts_first = fh_mover_casts(mover) && should_cast_first(t, mover);
    t->casts_last = fh_mover_casts(mover) && !t->casts_first;
    t->bytes = t->casts_first ? mover->dst_bytes : mover->src_bytes;
    const bool dst_steps = t->across.step != mover->dst_bytes;
    const bool src_steps = t->down.step != mover->src_bytes;
    const int64_t stretch = t->across.size * t->down.group * mover->dst_bytes;
    t->streams = share->streaming && !dst_steps && (alignment == FH_LINE || stretch >= LONG_RUN);
    t->looks_ahead = share->streaming && (!src_steps || t->down.step <= FH_LINE);
    t->stages =
        t->casts_first || t->padding || src_steps || is_too_short(t, &t->down, &t->across) ||
        (fh_plan_bytes(plan) > SMALL_JOB && suits_vectors(t) &&
         t->down.size * t->bytes > FH_LANE * 2 && rows_collide(&t->across, FH_LINE / t->bytes, 8));
    t->drains = t->casts_last || dst_steps || is_too_short(t, &t->across, &t->down) ||
                (t->streams && !kernel_can_stream(t, alignment));
}

static void cut(fh_tile_axis *axis, int64_t block)
{
    axis->blocks = axis->size < block + block / 2 ? 1 : (axis->size + block / 2) / block;
    axis->block = axis->blocks == 1 ? axis->size : block;
    axis->longest = fh_max(axis->block, axis->size - (axis->blocks - 1) * axis->block);
}

/* Roughly a / b, without a division. */
static int64_t scale_down(int64_t a, int64_t b)
{
    return a >> (63 - __builtin_clzll((uint64_t)b));
}

/* About this many bytes of elements, in whole cache lines unless an odd size makes that too many.
 */
static int64_t elements_in(int64_t bytes, int64_t element_bytes)
{
    const int64_t in_lines = fh_max(1, FH_LINE >> __builtin_ctzll((uint64_t)element_bytes));
    const int64_t unit = is_power_of_two(element_bytes) ? in_lines : fh_min(in_lines, 16);
    return fh_min(LONGEST_BLOCK, fh_round_up(fh_max(1, scale_down(bytes, element_bytes)), unit));
}

/* The last tile, which may be half a block, must cover the skew of the one before. */
static void cut_across(fh_tiling *t, int64_t bytes)
{
    const int64_t least = t->streams ? 2 * fh_divide_up(FH_LINE, t->across.step) * t->bytes : 0;
    cut(&t->across, t->padding ? t->across.size : elements_in(fh_max(bytes, least), t->bytes));
}

static void choose_blocks(fh_tiling *t, bool aligned, int64_t most)
{
    const int64_t bytes = t->bytes;
    const bool buffered = t->stages || t->drains;
    int64_t across = t->streams ? (aligned ? 512 : 1024) : t->drains ? 512 : 128;
    int64_t down = t->streams ? (t->drains ? 256 : 512) : 1024;
    if (bytes >= 16)
        across = fh_max(384, 12 * bytes), down = fh_min(128 * bytes, 8192);
    const int64_t area = fh_min(16384, most);
    down = fh_min(down, fh_max(256, scale_down(most * bytes, across)));
    /* Where one axis falls short, the other makes up the area. */
    if (t->down.size * bytes < down)
        across = fh_max(across, scale_down(area, t->down.size));
    else if (t->across.size * bytes < across)
        down = fh_max(down, scale_down(area, t->across.size));
    cut_across(t, across);
    cut(&t->down, elements_in(down, bytes));
    t->strip = t->down.longest;
    if (buffered && t->down.size * bytes > 2 * FH_LINE)
        t->strip = elements_in(fh_max(t->casts_first || !t->streams ? 256 : FH_LINE,
                                      scale_down(8192, t->across.block)),
                               bytes);
}

static bool buffers_too_much(const fh_tiling *t)
{
    const int64_t converted = t->streams && t->casts_last && t->down.group > 1 ? t->across.step : 0;
    const int64_t per_element = (t->stages + t->drains) * t->bytes + converted;
    return t->across.longest * fh_longest_strip(t) * per_element > MOST_BUFFERED;
}

/* Shortens the strip, and then narrows the tile, until the buffers stay in a near cache. */
static void fit_buffers(fh_tiling *t)
{
    for (int64_t bytes = t->strip * t->bytes / 2; bytes > 0 && buffers_too_much(t); bytes /= 2)
        t->strip = fh_min(t->strip, elements_in(bytes, t->bytes));
    for (int64_t bytes = t->across.block * t->bytes / 2; bytes > 0 && buffers_too_much(t);
         bytes /= 2)
        cut_across(t, bytes);
}

static void choose_stack(fh_tiling *t, dim_pool *pool)
{
    const int d = __builtin_ctzll(~pool->taken);
    t->stack = (fh_dim){1, 0, 0};
    t->layers = 1;
    if (d >= pool->plan->rank || t->across.blocks > 1 || t->down.blocks > 1)
        return;
    const int64_t fitting = scale_down(8192, t->across.size * t->down.size * t->bytes);
    if (fitting < 2)
        return;
    pool->taken |= UINT64_C(1) << d;
    t->stack = pool->plan->dims[d];
    t->layers = fh_min(
        t->stack.size,
        fh_min(fitting, 1 + scale_down(LONGEST_PERIOD, fh_max(t->across.size, t->down.size))));
    t->strip = t->down.size;
}

/* A group is a stretch only if its rows are whole. It runs on through layers that adjoin. */
static void settle_group(fh_tile_axis *rows, const fh_tile_axis *along, bool whole, int64_t layers,
                         int64_t layer_stride)
{
    if (!whole)
        rows->group = 1;
    else if (rows->group == rows->size &&
             fh_continues(rows->size * along->size, along->step, layer_stride))
        rows->group *= layers;
}

static int add_loop(fh_tiling *t, fh_dim loop)
{
    t->loops[t->loop_count] = loop;
    return t->loop_count++;
}

/* Adds the dimensions that are still free and step through dst by less than limit. */
static void add_free_loops(fh_tiling *t, dim_pool *pool, int64_t limit)
{
    for (int d = 0; d < pool->plan->rank && pool->plan->dims[d].dst_stride < limit; d++) {
        if (!(pool->taken >> d & 1))
            add_loop(t, pool->plan->dims[d]);
        pool->taken |= UINT64_C(1) << d;
    }
}

/* Tiles go in dst's order, which also keeps threads out of each other's cache lines. */
static void order_loops(fh_tiling *t, dim_pool *pool)
{
    t->loop_count = 0;
    add_loop(t, (fh_dim){t->across.blocks, 0, 0});
    if (t->down.blocks > 1)
        add_free_loops(t, pool, t->down.digits[t->down.digit_count - 1].far_stride);
    t->down_loop = add_loop(t, (fh_dim){t->down.blocks, 0, 0});
    t->stack_loop = add_loop(t, (fh_dim){fh_divide_up(t->stack.size, t->layers), 0, 0});
    add_free_loops(t, pool, INT64_MAX);
}

void fh_choose_tiling(fh_tiling *t, fh_plan *plan, const void *dst, const fh_share *share)
{
    const fh_mover *mover = &plan->mover;
    const int down = nearest_in_src(plan);
    if (down > 0 && plan->dims[down].src_stride < 0)
        fh_plan_flip(plan, down);
    dim_pool pool = {plan, 0};
    t->bytes = fh_min(mover->dst_bytes, mover->src_bytes);
    t->padding = plan->line_padding ? plan->line_padding / mover->dst_bytes : 0;
    choose_axes(t, &pool, down, share->streaming);
    if (down > 0 && is_tiny(t))
        choose_axes(t, &pool, 0, share->streaming);
    t->across.group = adjoining_rows(&t->across, &t->down);
    t->down.group = adjoining_rows(&t->down, &t->across);

    const int64_t alignment = share->streaming ? row_alignment(t, plan, dst) : 1;
    choose_passes(t, plan, share, alignment);
    choose_blocks(t, alignment == FH_LINE,
                  !fh_is_whole(share) ? fh_max(2048, fh_plan_bytes(plan) / 64) : 1 << 20);
    fit_buffers(t);
    const bool ends_on_lines =
        alignment == FH_LINE && t->across.block * t->across.step % FH_LINE == 0;
    t->skew = t->streams && t->across.blocks > 1 && !ends_on_lines
                  ? fh_divide_up(FH_LINE, mover->dst_bytes)
                  : 0;
    t->across.longest += t->skew;
    t->across.pitch = t->skew && t->across.digit_count > 1 ? 0 : pitch_of(t, &t->across);
    t->down.pitch = pitch_of(t, &t->down);
    choose_stack(t, &pool);
    settle_group(&t->across, &t->down, t->down.blocks == 1 && t->down.size == fh_longest_strip(t),
                 t->layers, t->stack.src_stride);
    settle_group(&t->down, &t->across, t->across.blocks == 1, t->layers, t->stack.dst_stride);
    order_loops(t, &pool);
}
