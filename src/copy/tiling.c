#include "copy/tiling.h"

#include "core/cache.h"
#include "kernels/transpose.h"

enum {
    WIDEST_TILED_ELEMENT = 256, /* a wider one fills cache lines by itself */
    WIDEST_PADDED_ROW = 512,
    LONG_LINE = 32,       /* elements that make up for the cost of starting a line */
    LONG_RUN = 512,       /* bytes in a row that make good use of memory */
    LONGEST_PERIOD = 512, /* keeps the tables of offsets short */
    LONGEST_BLOCK = 2048,
    NONE = -1,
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

bool fh_plan_wants_tiles(const fh_plan *plan)
{
    const fh_dim line = plan->dims[0];
    const int64_t bytes = plan->mover.dst_bytes;
    if (plan->rank < 2 || plan->element_padding || plan->src == fh_zeros ||
        fh_max(bytes, plan->mover.src_bytes) > WIDEST_TILED_ELEMENT)
        return false;
    if (plan->line_padding)
        return nearest_in_src(plan) != 0 && plan->line_padding % bytes == 0 &&
               line.size * bytes + plan->line_padding <= WIDEST_PADDED_ROW;
    if (line.size < LONG_LINE && line.size * bytes < LONG_RUN / 2)
        return true;
    return line.src_stride != 0 && nearest_in_src(plan) != 0;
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

static void add_digit(fh_axis *axis, dim_pool *pool, int d, bool across)
{
    const fh_dim *dim = &pool->plan->dims[d];
    pool->taken |= UINT64_C(1) << d;
    axis->digits[axis->digit_count].size = dim->size;
    axis->digits[axis->digit_count++].far_stride = near_stride(dim, !across);
    axis->period = axis->size;
    axis->size *= dim->size;
}

static void start_axis(fh_axis *axis, int64_t step)
{
    axis->size = axis->period = 1;
    axis->step = step;
    axis->digit_count = 0;
    axis->digits[0].far_stride = 0;
}

/* Adds the dimension that takes up where the axis ends, if it is still free. */
static bool lengthen(fh_axis *axis, dim_pool *pool, bool across)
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

/* Whether no vector kernel would get going in such a tile. */
static bool is_tiny(const fh_tiling *t)
{
    const int64_t shorter = fh_min(t->across.size, t->down.size);
    const int64_t longer = fh_max(t->across.size, t->down.size);
    return !t->padding && longer * t->bytes < 2 * FH_LINE && shorter * t->bytes < FH_SHORT_ROW;
}

/* The far stride between the first rows is the length of a row. */
static bool rows_adjoin(const fh_axis *rows, const fh_axis *along)
{
    return fh_continues(along->size, along->step, rows->digits[0].far_stride);
}

/* How many elements lie in one stretch on the side where along is near. */
static int64_t stretch(const fh_axis *along, const fh_axis *rows)
{
    return along->size * (rows->digit_count && rows_adjoin(rows, along) ? rows->digits[0].size : 1);
}

/* The narrower dtype is cheaper to transpose, but a cast needs long stretches to work on. */
static bool should_cast_first(const fh_tiling *t, const fh_mover *mover)
{
    const int64_t in_src = stretch(&t->down, &t->across), in_dst = stretch(&t->across, &t->down);
    if (t->padding)
        return true;
    if (fh_min(in_src, in_dst) * mover->items < FH_CAST_BLOCK)
        return in_src > in_dst;
    return mover->dst_bytes <= mover->src_bytes;
}

/* Whether the rows that a kernel reads together compete for a few sets of the first-level cache. */
static bool rows_collide(const fh_axis *rows, int64_t bytes)
{
    enum { SETS = 64, WAYS = 8 };
    uint8_t in_set[SETS] = {0};
    const int64_t together = fh_min(rows->digits[0].size, fh_divide_up(FH_LINE, bytes));
    for (int64_t i = 0; i < together; i++) {
        if (++in_set[(uint64_t)(i * rows->digits[0].far_stride) / FH_LINE % SETS] > WAYS)
            return true;
    }
    return false;
}

/* Whether each row of dst starts on a cache line and has whole lines. */
static bool rows_are_aligned(const fh_tiling *t, const dim_pool *pool)
{
    const fh_plan *plan = pool->plan;
    uint64_t bits = (uintptr_t)plan->dst | (uint64_t)(t->across.size * t->across.step);
    for (int d = t->across.digit_count; d < plan->rank; d++)
        bits |= (uint64_t)plan->dims[d].dst_stride;
    return bits % FH_LINE == 0;
}

static void cut(fh_axis *axis, int64_t block)
{
    axis->blocks = axis->size < block + block / 2 ? 1 : (axis->size + block / 2) / block;
    axis->block = axis->blocks == 1 ? axis->size : block;
    axis->longest = fh_max(axis->block, axis->size - (axis->blocks - 1) * axis->block);
}

/* At least this many bytes, in whole cache lines where the element's size allows. */
static int64_t elements_in(int64_t bytes, int64_t element_bytes)
{
    const int64_t unit = FH_LINE >> fh_min(6, __builtin_ctzll((uint64_t)element_bytes));
    return fh_min(LONGEST_BLOCK, (fh_divide_up(bytes, element_bytes) + unit - 1) & -unit);
}

static void choose_blocks(fh_tiling *t, bool aligned)
{
    const int64_t bytes = t->bytes;
    int64_t across = t->streaming ? (aligned ? 512 : 1024) : t->staged ? 256 : 512;
    int64_t down = t->streaming ? 256 : t->staged ? 256 : 512;
    if (!t->streaming && bytes == 1)
        across = 128, down = t->staged ? 128 : 512;
    if (bytes >= 16)
        across = fh_max(across, 16 * bytes), down = fh_max(down, 4 * bytes);
    const int64_t area = 16384;
    /* Where one axis falls short, the other makes up the area. */
    if (t->down.size * bytes < down)
        across = fh_max(across, area / t->down.size);
    else if (t->across.size * bytes < across)
        down = fh_max(down, area / t->across.size);
    cut(&t->across, t->padding ? t->across.size : elements_in(across, bytes));
    cut(&t->down, elements_in(down, bytes));
    t->strip = fh_max(elements_in(FH_LINE, bytes), elements_in(4096 / t->across.block, bytes));
}

static int add_loop(fh_tiling *t, fh_dim loop)
{
    t->loops[t->loop_count] = loop;
    return t->loop_count++;
}

static void choose_stack(fh_tiling *t, dim_pool *pool)
{
    const int64_t area = t->across.size * t->down.size;
    const int d = __builtin_ctzll(~pool->taken);
    t->stack = (fh_dim){1, 0, 0};
    t->layers = 1;
    if (d >= pool->plan->rank || t->padding || t->across.blocks > 1 || t->down.blocks > 1 ||
        area * t->bytes > 4096)
        return;
    pool->taken |= UINT64_C(1) << d;
    t->stack = pool->plan->dims[d];
    t->layers =
        fh_min(t->stack.size,
               fh_min(2 * 4096 / (area * t->bytes),
                      fh_divide_up(LONGEST_BLOCK / 4, fh_max(t->across.size, t->down.size))));
}

/* How far apart the tiles of a loop lie. Streamed writes cost the same wherever they go. */
static int64_t spread(const fh_tiling *t, const fh_dim *loop)
{
    const int64_t dst = fh_abs(loop->dst_stride), src = fh_abs(loop->src_stride);
    const int mode = t->streaming ? 1 : 2;
    return mode == 0 ? dst : mode == 1 ? src : fh_min(dst, 2 * src);
}

static void order_loops(fh_tiling *t, const dim_pool *pool)
{
    const int64_t far = INT64_MAX / 4;
    fh_dim keys[3] = {
        {t->across.blocks, t->across.block * t->across.step, far},
        {t->down.blocks, far, t->down.block * t->down.step},
        {fh_divide_up(t->stack.size, t->layers), t->stack.dst_stride, t->stack.src_stride}};
    int *const places[3] = {&t->across.loop, &t->down.loop, &t->stack_loop};
    t->loop_count = 0;
    for (int i = 0; i < 3; i++)
        *places[i] = NONE;
    const fh_plan *plan = pool->plan;
    for (int i = 0; i < 3 + plan->rank; i++) {
        const fh_dim loop = i < 3 ? keys[i] : plan->dims[i - 3];
        if (loop.size == 1 || (i >= 3 && (pool->taken >> (i - 3) & 1)))
            continue;
        int at = add_loop(t, loop);
        for (; at > 0 && spread(t, &t->loops[at - 1]) > spread(t, &loop); at--)
            t->loops[at] = t->loops[at - 1];
        t->loops[at] = loop;
        for (int k = 0; k < 3; k++)
            *places[k] += *places[k] >= at;
        if (i < 3)
            *places[i] = at;
    }
    for (int i = 0; i < 3; i++) {
        if (*places[i] != NONE)
            t->loops[*places[i]].dst_stride = t->loops[*places[i]].src_stride = 0;
    }
}

void fh_choose_tiling(fh_tiling *t, fh_plan *plan, bool streaming)
{
    const fh_mover *mover = &plan->mover;
    const bool casts = fh_mover_casts(mover);
    const int down = nearest_in_src(plan);
    if (down > 0 && plan->dims[down].src_stride < 0)
        fh_plan_flip(plan, down);
    dim_pool pool = {plan, 0};
    t->bytes = fh_min(mover->dst_bytes, mover->src_bytes);
    t->padding = plan->line_padding ? plan->line_padding / mover->dst_bytes : 0;
    choose_axes(t, &pool, down, streaming);
    if (down > 0 && is_tiny(t))
        choose_axes(t, &pool, 0, streaming);

    t->casts_first = casts && should_cast_first(t, mover);
    t->bytes = t->casts_first ? mover->dst_bytes : mover->src_bytes;
    const bool dst_dense = t->across.step == mover->dst_bytes,
               src_dense = t->down.step == mover->src_bytes;
    const bool aligned = streaming && rows_are_aligned(t, &pool);
    t->streaming = streaming && dst_dense &&
                   (aligned || stretch(&t->across, &t->down) * mover->dst_bytes >= LONG_RUN);
    t->dst_packed = dst_dense && t->down.digit_count == 1 && rows_adjoin(&t->down, &t->across);
    t->src_packed = src_dense && t->across.digit_count == 1 && rows_adjoin(&t->across, &t->down);

    const bool vectors =
        t->bytes < FH_SHORT_ROW && (t->bytes & (t->bytes - 1)) == 0 && t->down.size > 1;
    const bool short_src = vectors && t->down.size * t->bytes < FH_SHORT_ROW;
    const bool short_dst = vectors && t->across.size * t->bytes < FH_SHORT_ROW;
    t->staged =
        (vectors && t->down.size * t->bytes >= 2 * FH_LINE && rows_collide(&t->across, t->bytes)) ||
        t->casts_first || t->padding || !src_dense || (short_src && !t->src_packed);
    t->drained =
        (casts && !t->casts_first) || t->streaming || !dst_dense || (short_dst && !t->dst_packed);

    choose_blocks(t, aligned);
    t->dst_packed &= t->across.blocks == 1;
    t->src_packed &= t->down.blocks == 1;
    const bool ends_on_lines = aligned && t->across.block * t->across.step % FH_LINE == 0;
    t->skew = t->streaming && t->across.blocks > 1 && !ends_on_lines
                  ? fh_divide_up(FH_LINE, mover->dst_bytes)
                  : 0;
    t->across.longest += t->skew;
    choose_stack(t, &pool);
    order_loops(t, &pool);
}
