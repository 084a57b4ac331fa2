/*
 * Each kernel is a small function of its own, made from a few templates. In one large function the
 * compiler keeps the loops' pointers on the stack, which costs a third of the speed.
 */
#include "kernels/transpose.h"

#include "core/arithmetic.h"
#include "kernels/deck.h"
#include "kernels/element.h"

enum { LINE_PARTS = FH_LINE / VECTOR, LINE_LANES = FH_LINE / LANE, PAIR = LANES > 1 ? 2 : 1 };

/* The constants that make a kernel of a template. */
typedef struct {
    int size;         /* of an element */
    int parts, lanes; /* a block gives each dst row this many vectors, of this many lanes */
    int channels;     /* if not 0, the elements in each of one side's packed rows */
    bool even;        /* src's rows, or for a tall block dst's, go by their pitch */
    bool far;         /* the tile may stream or look ahead */
} form;

/* Where size is no multiple of block, the last block overlaps the one before. */
#define FOR_BLOCKS(at, from, size, block)                                                          \
    for (int64_t at##_last = (size) - (block), (at) = fh_min(from, at##_last), at##_more = true;   \
         at##_more; at##_more = (at) < at##_last, (at) = fh_min((at) + (block), at##_last))

/* On a copy of the tile, which the compiler knows that no store can change. */
#define FOR_LAYERS(t, tile)                                                                        \
    for (fh_tile t = *(tile); (t).layers-- > 0;                                                    \
         (t).dst.offsets += (t).height, (t).src.offsets += (t).width)

/*
 * Hides where a pointer comes from. Otherwise GCC works out each row's place before the loop, and
 * runs out of registers.
 */
#define HIDE(pointer) __asm__("" : "+r"(pointer))

/* Goes from row to row: by the list of offsets, or if they are even by their pitch. */
typedef struct {
    char *at;
    const int64_t *offsets;
    int64_t pitch;
    bool even;
} cursor;

INLINE cursor cursor_at(const fh_rows *rows, int64_t row, int64_t bytes_along, bool even)
{
    cursor c = {rows->base + bytes_along, rows->offsets + row, rows->pitch, even};
    if (even)
        c.at += *c.offsets;
    else
        HIDE(c.offsets);
    HIDE(c.at);
    return c;
}

INLINE char *next_row(cursor *c)
{
    if (!c->even)
        return c->at + *c->offsets++;
    char *row = c->at;
    c->at += c->pitch;
    HIDE(c->at);
    return row;
}

INLINE void look_ahead(const fh_tile *t, int64_t bytes)
{
    if (t->ahead)
        fh_look_ahead(t->ahead, bytes);
}

/* The src rows that a column of blocks reads, a lane's worth of rows at a time. */
typedef struct {
    const char *starts[LINE_LANES];
    const int64_t *offsets;
} column;

INLINE column column_at(const fh_tile *t, int64_t x, form f)
{
    column c = {.offsets = t->src.offsets + x};
    UNROLL
    for (int k = 0; k < f.parts * f.lanes; k++)
        c.starts[k] = t->src.base + (f.even ? c.offsets[k * LANE / f.size] : 0);
    return c;
}

/* Loads count cards, each lane from its own group of rows. */
INLINE void read_cards(deck *d, const column *c, int part, int64_t along, int64_t pitch, int count,
                       form f)
{
    const char *const *starts = c->starts + part * f.lanes;
    const char *row = starts[0] + along;
    const int64_t *offsets = c->offsets + part * f.lanes * count;
    if (!f.even)
        HIDE(offsets);
    UNROLL
    for (int i = 0; i < count; i++, row += f.even ? pitch : 0) {
        if (i == 0 || (f.even && !f.channels))
            HIDE(row);
        const char *at[LANES];
        UNROLL
        for (int k = 0; k < f.lanes; k++)
            at[k] = row + (f.even ? starts[k] - starts[0] : offsets[k * count + i]);
        d->cards[i] = load_lanes(at, f.lanes);
    }
}

/* Writes cards first to end - 1 to successive rows, finishing each before the next. */
INLINE void write_cards(const deck *d, cursor rows, int first, int end, bool streams, form f)
{
    UNROLL
    for (int i = first; i < end; i++) {
        char *to = next_row(&rows);
        UNROLL
        for (int part = 0; part < f.parts; part++, to += f.lanes * LANE)
            streams ? stream_front(to, d[part].cards[i], f.lanes)
                    : store_front(to, d[part].cards[i], f.lanes);
    }
}

INLINE void write_block(const deck *d, const fh_tile *t, int64_t x, int64_t y, int first, int end,
                        form f)
{
    if (f.far && t->streams)
        write_cards(d, cursor_at(&t->dst, y + first, x * f.size, false), first, end, true, f);
    else if (t->dst.pitch && !f.channels)
        write_cards(d, cursor_at(&t->dst, y + first, x * f.size, true), first, end, false, f);
    else
        write_cards(d, cursor_at(&t->dst, y + first, x * f.size, false), first, end, false, f);
}

/* Reads a lane from each of the column's rows, and writes the block's rows from first on. */
INLINE void transpose_block(const fh_tile *t, const column *c, int64_t x, int64_t y, int first,
                            form f)
{
    const int side = LANE / f.size;
    if (f.far)
        look_ahead(t, f.parts * f.lanes * LANE * (side - first));
    deck d[LINE_PARTS];
    UNROLL
    for (int part = 0; part < f.parts; part++) {
        read_cards(&d[part], c, part, y * f.size, t->src.pitch, side, f);
        shuffle(&d[part], side, side, f.size);
    }
    write_block(d, t, x, y, first, side, f);
}

/* Does the columns from begin to end. */
INLINE void transpose_columns(const fh_tile *tile, int64_t begin, int64_t end, form f)
{
    const int side = LANE / f.size;
    /* An odd square, such as a 5x5 filter, leaves one row over. That takes far fewer shuffles. */
    const bool one_over = f.size < 8 && tile->height % side == 1;
    FOR_LAYERS(t, tile) {
        FOR_BLOCKS(x, begin, end, f.parts * f.lanes * side) {
            const column c = column_at(&t, x, f);
            FOR_BLOCKS(y, 0, t.height - one_over, side)
                transpose_block(&t, &c, x, y, 0, f);
            if (one_over)
                transpose_block(&t, &c, x, t.height - side, side - 1, f);
        }
    }
}

/*
 * For rows of less than two lanes in dst, or of less than one in src. Short, roomy rows count as a
 * full lane: what spills over is ignored or overwritten.
 */
INLINE void transpose_short_rows(const fh_tile *tile, int64_t begin, int64_t end, form f)
{
    const int side = LANE / f.size;
    FOR_LAYERS(t, tile) {
        FOR_BLOCKS(x, begin, fh_max(end, side), f.lanes * side) {
            const column c = column_at(&t, x, f);
            FOR_BLOCKS(y, 0, fh_max(t.height, side), side) {
                look_ahead(&t, f.lanes * LANE * side);
                deck d;
                read_cards(&d, &c, 0, y * f.size, t.src.pitch, side, f);
                shuffle(&d, side, side, f.size);
                cursor rows = cursor_at(&t.dst, y, x * f.size, false);
                UNROLL
                for (int i = 0; i < side; i++) {
                    if (i >= t.height)
                        break;
                    store_front(next_row(&rows), d.cards[i], f.lanes);
                }
            }
        }
    }
}

/* Reads a whole vector from each src row, and writes one lane to each dst row, in their order. */
INLINE void transpose_tall(const fh_tile *tile, int64_t begin, int64_t end, form f)
{
    const int side = LANE / f.size;
    FOR_LAYERS(t, tile) {
        FOR_BLOCKS(y, 0, t.height, LANES * side) {
            look_ahead(&t, end * VECTOR);
            FOR_BLOCKS(x, begin, fh_max(end, side), side) {
                cursor from = cursor_at(&t.src, x, y * f.size, false);
                deck d;
                UNROLL
                for (int i = 0; i < side; i++)
                    d.cards[i] = load(next_row(&from));
                shuffle(&d, side, side, f.size);
                UNROLL
                for (int k = 0; k < LANES; k++) {
                    cursor to = cursor_at(&t.dst, y + k * side, x * f.size, f.even);
                    UNROLL
                    for (int i = 0; i < side; i++)
                        store_lane(next_row(&to), d.cards[i], k);
                }
            }
        }
    }
}

/* Deals src's packed pixels out to one plane for each channel. */
INLINE void split(const fh_tile *tile, int64_t begin, int64_t end, form f)
{
    FOR_LAYERS(t, tile) {
        FOR_BLOCKS(x, begin, end, FH_LINE / f.size) {
            look_ahead(&t, f.channels * FH_LINE);
            const column c = column_at(&t, x, f);
            deck d[LINE_PARTS];
            UNROLL
            for (int part = 0; part < LINE_PARTS; part++) {
                read_cards(&d[part], &c, part, 0, LANE, f.channels, f);
                split_channels(&d[part], f.channels, f.size);
            }
            write_block(d, &t, x, 0, 0, f.channels, f);
        }
    }
}

/* The reverse of split. */
INLINE void weave(const fh_tile *tile, int64_t begin, int64_t end, form f)
{
    const int side = LANE / f.size;
    FOR_LAYERS(t, tile) {
        FOR_BLOCKS(y, begin, end, LANES * side) {
            look_ahead(&t, f.channels * VECTOR);
            cursor planes = cursor_at(&t.src, 0, y * f.size, false);
            deck d;
            UNROLL
            for (int i = 0; i < f.channels; i++)
                d.cards[i] = load(next_row(&planes));
            weave_channels(&d, f.channels, f.size);
            UNROLL
            for (int k = 0; k < LANES; k++) {
                char *pixels = t.dst.base + t.dst.offsets[y + k * side];
                UNROLL
                for (int i = 0; i < f.channels; i++)
                    store_lane(pixels + i * LANE, d.cards[i], k);
            }
        }
    }
}

/* In a short row, such as a 5x5 filter's, the last element would take a block of its own. */
INLINE void copy_columns(const fh_tile *tile, int64_t begin, int64_t end, form f)
{
    FOR_LAYERS(t, tile) {
        for (int64_t x = begin; x < end; x++) {
            const char *from = t.src.base + t.src.offsets[x];
            cursor to = cursor_at(&t.dst, 0, x * f.size, false);
            UNROLL_FOUR_TIMES
            for (int64_t y = 0; y < t.height; y++)
                memcpy(next_row(&to), from + y * f.size, (size_t)f.size);
        }
    }
}

typedef void kernel(const fh_tile *tile, int64_t begin, int64_t end);

/* Those for one size of element. Pairs are for listed rows, then for even ones. */
typedef struct {
    kernel *lines[2], *far_lines[2], *half_lines[2], *far_half_lines;
    kernel *tall[2], *short_pairs, *short_lanes, *columns;
    kernel *split[FH_MOST_CHANNELS + 1], *weave[FH_MOST_CHANNELS + 1];
} kernel_set;

/* clang-format off */
#define KERNELS(X, n)                                                                              \
    X(n, lines, lines[0], transpose_columns, LINE_PARTS, LANES, 0, false, false)                   \
    X(n, even_lines, lines[1], transpose_columns, LINE_PARTS, LANES, 0, true, false)               \
    X(n, far_lines, far_lines[0], transpose_columns, LINE_PARTS, LANES, 0, false, true)            \
    X(n, even_far_lines, far_lines[1], transpose_columns, LINE_PARTS, LANES, 0, true, true)        \
    X(n, half_lines, half_lines[0], transpose_columns, 2 / PAIR, PAIR, 0, false, false)            \
    X(n, even_half_lines, half_lines[1], transpose_columns, 2 / PAIR, PAIR, 0, true, false)        \
    X(n, far_half_lines, far_half_lines, transpose_columns, 2 / PAIR, PAIR, 0, false, true)        \
    X(n, tall, tall[0], transpose_tall, 1, LANES, 0, false, true)                                  \
    X(n, even_tall, tall[1], transpose_tall, 1, LANES, 0, true, true)                              \
    X(n, short_lanes, short_lanes, transpose_short_rows, 1, 1, 0, false, true)                     \
    CHANNEL_KERNELS(X, n, 2) CHANNEL_KERNELS(X, n, 3) CHANNEL_KERNELS(X, n, 5)                     \
    CHANNEL_KERNELS(X, n, 7) CHANNEL_KERNELS(X, n, 9)

#define UP_TO_4_BYTES(X, n)                                                                        \
    X(n, short_pairs, short_pairs, transpose_short_rows, 1, PAIR, 0, false, true)                  \
    CHANNEL_KERNELS(X, n, 4)

#define FROM_4_BYTES(X, n) X(n, columns, columns, copy_columns, 1, 1, 0, false, false)

#define OF_1(X) KERNELS(X, 1) UP_TO_4_BYTES(X, 1)
#define OF_2(X) KERNELS(X, 2) UP_TO_4_BYTES(X, 2)
#define OF_4(X) KERNELS(X, 4) UP_TO_4_BYTES(X, 4) FROM_4_BYTES(X, 4)
#define OF_8(X) KERNELS(X, 8) FROM_4_BYTES(X, 8)

#define CHANNEL_KERNELS(X, n, channels)                                                            \
    X(n, split_##channels, split[channels], split, LINE_PARTS, LANES, channels, true, true)        \
    X(n, weave_##channels, weave[channels], weave, 1, LANES, channels, true, true)

#define DEFINE(n, name, member, template, ...)                                                     \
    static void name##_of_##n(const fh_tile *tile, int64_t begin, int64_t end)                     \
    {                                                                                              \
        template(tile, begin, end, (form){n, __VA_ARGS__});                                        \
    }
#define LIST(n, name, member, ...) .member = name##_of_##n,

OF_1(DEFINE) OF_2(DEFINE) OF_4(DEFINE) OF_8(DEFINE)

static const kernel_set kernel_sets[] = {{OF_1(LIST)}, {OF_2(LIST)}, {OF_4(LIST)}, {OF_8(LIST)}};
/* clang-format on */

/* Columns are a cache line wide where they can be, so that no line of dst is visited twice. */
INLINE void transpose_in_columns(const fh_tile *t, const kernel_set *set, int64_t width, int shift)
{
    const bool far = t->streams || t->ahead, even = t->src.pitch != 0;
    const int64_t rest = (width << shift) % FH_LINE;
    const int64_t in_lines = width << shift < FH_LINE ? 0
                             : rest > FH_LINE / 2     ? width
                                                      : width - (rest >> shift);
    if (in_lines > 0)
        (far ? set->far_lines : set->lines)[even](t, 0, in_lines);
    if (in_lines < width)
        (far ? set->far_half_lines : set->half_lines[even])(t, in_lines, width);
}

/* Gives a tile that is less than a lane wide a full lane of src rows, by repeating the last. */
static void transpose_thin(const fh_tile *tile, kernel *run, int side)
{
    FOR_LAYERS(t, tile) {
        int64_t repeated[LANE];
        for (int x = 0; x < side; x++)
            repeated[x] = t.src.offsets[fh_min(x, t.width - 1)];
        fh_tile layer = t;
        layer.src.offsets = repeated;
        layer.layers = 1;
        run(&layer, 0, side);
    }
}

/* Returns false, with nothing done, if the tile does not suit vectors. */
INLINE bool transpose_in_vectors(const fh_tile *t)
{
    const int shift = __builtin_ctzll((uint64_t)t->bytes);
    const kernel_set *set = &kernel_sets[shift];
    const int64_t across = t->width << shift, down = t->height << shift;
    if (t->src.pitch == down && fh_are_channels(t->height, t->bytes) && across >= FH_LINE)
        return set->split[t->height](t, 0, t->width), true;
    if (t->dst.pitch == across && fh_are_channels(t->width, t->bytes) && down >= VECTOR &&
        !t->streams)
        return set->weave[t->width](t, 0, t->height), true;
    if ((across < LANE && !t->dst.roomy) || (down < LANE && !t->src.roomy) || t->height == 1)
        return false;

    const int64_t rest = across - t->bytes;
    const bool one_over = t->bytes >= 4 && !t->streams &&
                          (rest == LANE || (rest % (2 * LANE) == 0 && rest < 2 * FH_LINE));
    const int64_t width = t->width - one_over;
    kernel *narrow = down >= VECTOR ? set->tall[t->dst.pitch != 0] : set->short_lanes;
    if (across < LANE)
        transpose_thin(t, narrow, LANE >> shift);
    else if (width << shift < 2 * LANE)
        narrow(t, 0, width);
    else if (down < LANE)
        set->short_pairs(t, 0, width);
    else
        transpose_in_columns(t, set, width, shift);
    if (one_over)
        set->columns(t, width, t->width);
    return true;
}

INLINE void copy_elements(const fh_tile *t, bool even, int64_t bytes, size_class kind)
{
    for (int64_t y = 0; y < t->height; y++) {
        look_ahead(t, t->width * bytes);
        char *to = t->dst.base + t->dst.offsets[y];
        cursor from = cursor_at(&t->src, 0, y * bytes, even);
        UNROLL_FOUR_TIMES
        for (int64_t x = 0; x < t->width; x++)
            copy_element(to + x * bytes, next_row(&from), bytes, kind);
    }
}

INLINE void stream_elements(const fh_tile *t, int64_t bytes, int lanes)
{
    for (int64_t y = 0; y < t->height; y++) {
        look_ahead(t, t->width * bytes);
        char *to = t->dst.base + t->dst.offsets[y];
        cursor rows = cursor_at(&t->src, 0, y * bytes, false);
        for (int64_t x = 0; x < t->width; x++) {
            const char *from[LANES] = {next_row(&rows)};
            for (char *end = to + bytes; to < end; to += lanes * LANE, *from += lanes * LANE)
                stream_front(to, lanes == 1 ? load_lanes(from, 1) : load(*from), lanes);
        }
    }
}

INLINE void copy_layers(const fh_tile *tile, bool even, int64_t bytes, size_class kind)
{
    FOR_LAYERS(t, tile)
        copy_elements(&t, even, bytes, kind);
}

__attribute__((noinline)) static void transpose_elements(const fh_tile *tile)
{
    if (!tile->streams && tile->src.pitch && tile->bytes >= LANE) {
        WITH_SIZE_CLASS(tile->bytes, copy_layers, tile, true);
    } else if (!tile->streams) {
        WITH_SIZE_CLASS(tile->bytes, copy_layers, tile, false);
    } else {
        FOR_LAYERS(t, tile)
            t.bytes % VECTOR == 0 ? stream_elements(&t, t.bytes, LANES)
                                  : stream_elements(&t, t.bytes, 1);
    }
}

static void transpose(const fh_tile *tile)
{
    const int64_t bytes = tile->bytes;
    if (bytes >= LANE || (bytes & (bytes - 1)) || !transpose_in_vectors(tile))
        transpose_elements(tile);
}

const fh_transpose_kernels FH_ISA_SYMBOL(fh_transpose_kernels) = {transpose};
