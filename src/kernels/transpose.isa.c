/*
 * Every kernel here is the same trick. Zipping the first half of an array of N elements with the
 * second, like a perfect shuffle of cards, moves the element at p to 2p modulo N - 1. Transposing
 * a matrix of R rows moves it to Rp modulo N - 1. So log2(R) shuffles transpose a matrix of any
 * width, and as many unshuffles bring it back. Each lane of the vectors holds its own matrix.
 */
#include "kernels/transpose.h"

#include "core/arithmetic.h"
#include "kernels/element.h"

/* Where size is no multiple of block, the last block overlaps the one before. */
#define FOR_BLOCKS(at, size, block)                                                                \
    for (int64_t at = 0; (at) < (size); (at) = next_block(at, size, block))

INLINE int64_t next_block(int64_t at, int64_t size, int64_t block)
{
    return at + block >= size ? size : fh_min(at + block, size - block);
}

typedef struct {
    vector cards[LANE];
} deck;

/* Transposes a matrix that has this many rows and fills count vectors. */
INLINE void shuffle(deck *d, int count, int rows, int size)
{
    UNROLL
    for (int round = 0; round < __builtin_ctz((unsigned)rows); round++) {
        vector before[LANE];
        UNROLL
        for (int i = 0; i < count; i++)
            before[i] = d->cards[i];
        UNROLL
        for (int i = 0; i < count / 2; i++)
            zip(&d->cards[2 * i], &d->cards[2 * i + 1], before[i], before[count / 2 + i], size);
    }
}

/* The same for a matrix that has this many columns. */
INLINE void unshuffle(deck *d, int count, int columns, int size)
{
    UNROLL
    for (int round = 0; round < __builtin_ctz((unsigned)columns); round++) {
        vector before[LANE];
        UNROLL
        for (int i = 0; i < count; i++)
            before[i] = d->cards[i];
        UNROLL
        for (int i = 0; i < count / 2; i++)
            unzip(&d->cards[i], &d->cards[count / 2 + i], before[2 * i], before[2 * i + 1], size);
    }
}

/* Rows, counted from some element of a tile. */
typedef struct {
    char *base;
    const int64_t *offsets;
} corner;

/*
 * Hides where the two pointers come from. Otherwise GCC works out each row's place in the list of
 * offsets before the loop, runs out of registers, and loads three times for every lane.
 */
INLINE corner corner_of(const fh_rows *rows, int64_t row, int64_t bytes_along)
{
    corner c = {rows->base + bytes_along, rows->offsets + row};
    __asm__("" : "+r"(c.base), "+r"(c.offsets));
    return c;
}

INLINE corner dst_corner(const fh_tile *t, int64_t x, int64_t y, int64_t size)
{
    return corner_of(&t->dst, y, x * size);
}

INLINE corner src_corner(const fh_tile *t, int64_t x, int64_t y, int64_t size)
{
    return corner_of(&t->src, x, y * size);
}

INLINE char *row_of(corner c, int64_t row)
{
    return c.base + c.offsets[row];
}

INLINE char *dst_at(const fh_tile *t, int64_t x, int64_t y, int64_t size)
{
    return t->dst.base + x * size + t->dst.offsets[y];
}

INLINE const char *src_at(const fh_tile *t, int64_t x, int64_t y, int64_t size)
{
    return t->src.base + y * size + t->src.offsets[x];
}

INLINE void look_ahead(const fh_tile *t, int64_t bytes)
{
    if (t->ahead)
        fh_look_ahead(t->ahead, bytes);
}

INLINE void put(const fh_tile *t, char *at, vector v, int lanes)
{
    t->streams ? stream_front(at, v, lanes) : store_front(at, v, lanes);
}

/* Reads one lane from each of several src rows, to give this many lanes of each dst row. */
INLINE void read_wide_block(deck *d, const fh_tile *t, int64_t x, int64_t y, int lanes, int size)
{
    const int side = LANE / size;
    const corner from = src_corner(t, x, y, size);
    UNROLL
    for (int i = 0; i < side; i++) {
        const char *at[LANES];
        UNROLL
        for (int k = 0; k < lanes; k++)
            at[k] = row_of(from, k * side + i);
        d->cards[i] = load_lanes(at, lanes);
    }
    shuffle(d, side, side, size);
}

/* Writes the block's rows from first on, parts vectors wide, finishing each before the next. */
INLINE void transpose_block(const fh_tile *t, int64_t x, int64_t y, int first, int parts, int lanes,
                            int size)
{
    const int side = LANE / size;
    look_ahead(t, parts * lanes * LANE * (side - first));
    deck d[FH_LINE / VECTOR];
    UNROLL
    for (int part = 0; part < parts; part++)
        read_wide_block(&d[part], t, x + part * lanes * side, y, lanes, size);
    const corner rows = dst_corner(t, x, y, size);
    UNROLL
    for (int i = first; i < side; i++) {
        if (parts * lanes * LANE < FH_LINE && i >= t->height)
            break;
        char *to = row_of(rows, i);
        UNROLL
        for (int part = 0; part < parts; part++)
            put(t, to + part * lanes * LANE, d[part].cards[i], lanes);
    }
}

/* An odd square, such as a 3x3 filter, leaves one row over. That takes far fewer shuffles. */
INLINE void transpose_column(const fh_tile *t, int64_t x, int parts, int lanes, int size)
{
    const int side = LANE / size;
    const bool one_over = t->height > side && t->height % side == 1;
    FOR_BLOCKS(y, t->height - one_over, side)
        transpose_block(t, x, y, 0, parts, lanes, size);
    if (one_over)
        transpose_block(t, x, t->height - side, side - 1, parts, lanes, size);
}

/* Does the columns from x on. */
INLINE void transpose_narrow_columns(const fh_tile *t, int64_t x, int lanes, int size)
{
    for (const int block = lanes * LANE / size; x < t->width; x += block)
        transpose_column(t, fh_min(x, t->width - block), 1, lanes, size);
}

/* Reads a whole vector from each src row, and writes one lane to each dst row, in their order. */
INLINE void transpose_tall(const fh_tile *t, int size)
{
    const int side = LANE / size;
    FOR_BLOCKS(y, t->height, LANES * side) {
        look_ahead(t, t->width * VECTOR);
        FOR_BLOCKS(x, t->width, side) {
            const corner from = src_corner(t, x, y, size), to = dst_corner(t, x, y, size);
            deck d;
            UNROLL
            for (int i = 0; i < side; i++)
                d.cards[i] = load(row_of(from, i));
            shuffle(&d, side, side, size);
            UNROLL
            for (int k = 0; k < LANES; k++) {
                UNROLL
                for (int i = 0; i < side; i++)
                    store_lane(row_of(to, k * side + i), d.cards[i], k);
            }
        }
    }
}

/* A deck needs two equal halves, so it takes two vectors of each of an odd number of channels. */
INLINE int vectors_per_channel(int channels)
{
    return 1 + channels % 2;
}

/* Deals src's packed pixels out to one plane for each channel. */
INLINE void split(const fh_tile *t, int channels, int size)
{
    const int run = vectors_per_channel(channels);
    const char *pixels = src_at(t, 0, 0, size);
    FOR_BLOCKS(x, t->width, run * VECTOR / size) {
        look_ahead(t, run * channels * VECTOR);
        deck d;
        UNROLL
        for (int i = 0; i < run * channels; i++) {
            const char *at[LANES];
            UNROLL
            for (int k = 0; k < LANES; k++)
                at[k] = pixels + (x * size + i / channels * VECTOR + k * LANE) * channels +
                        i % channels * LANE;
            d.cards[i] = load_lanes(at, LANES);
        }
        shuffle(&d, run * channels, run * LANE / size, size);
        UNROLL
        for (int i = 0; i < run * channels; i++)
            store(dst_at(t, x, i / run, size) + i % run * VECTOR, d.cards[i]);
    }
}

/* The reverse of split. */
INLINE void weave(const fh_tile *t, int channels, int size)
{
    const int run = vectors_per_channel(channels);
    char *pixels = dst_at(t, 0, 0, size);
    FOR_BLOCKS(y, t->height, run * VECTOR / size) {
        look_ahead(t, run * channels * VECTOR);
        deck d;
        UNROLL
        for (int i = 0; i < run * channels; i++)
            d.cards[i] = load(src_at(t, i / run, y, size) + i % run * VECTOR);
        if (run == 1)
            shuffle(&d, channels, channels, size);
        else
            unshuffle(&d, run * channels, run * LANE / size, size);
        UNROLL
        for (int k = 0; k < run * LANES; k++) {
            UNROLL
            for (int i = 0; i < channels; i++)
                store_lane(pixels + (y * size + k * LANE) * channels + i * LANE,
                           d.cards[k / LANES * channels + i], k % LANES);
        }
    }
}

INLINE bool are_channels(int64_t count, int size)
{
    return count > 1 && count <= FH_MOST_CHANNELS && count * size < LANE;
}

#define WITH_CHANNELS(call, t, channels, size)                                                     \
    ((channels) == 2                  ? call(t, 2, size)                                           \
     : (channels) == 3 || (size) == 4 ? call(t, 3, size)                                           \
                                      : call(t, 4, size))

/* Columns are a cache line wide where they can be, so that no line of dst is visited twice. */
INLINE void transpose_in_blocks(const fh_tile *t, int size)
{
    const int64_t lines = t->height * size >= LANE ? t->width * size / FH_LINE : 0;
    for (int64_t line = 0; line < lines; line++)
        transpose_column(t, line * FH_LINE / size, FH_LINE / VECTOR, LANES, size);
    if (LANES > 1 && t->width * size >= 2 * LANE)
        transpose_narrow_columns(t, lines * FH_LINE / size, LANES > 1 ? 2 : 1, size);
    else if (LANES > 1 && t->height * size >= VECTOR)
        transpose_tall(t, size);
    else
        transpose_narrow_columns(t, lines * FH_LINE / size, 1, size);
}

/*
 * In a short row, such as a 3x3 filter's, the last element would take a block of its own. Wide
 * elements are faster moved one by one.
 */
INLINE bool has_a_column_over(const fh_tile *t, int size)
{
    const int64_t rest = (t->width - 1) * size;
    return size >= 4 && !t->streams &&
           (rest == LANE || (rest % (2 * LANE) == 0 && rest < 2 * FH_LINE));
}

INLINE void copy_column(const fh_tile *t, int64_t x, int size)
{
    const char *from = src_at(t, x, 0, size);
    const corner to = dst_corner(t, x, 0, size);
    UNROLL_FOUR_TIMES
    for (int64_t y = 0; y < t->height; y++)
        memcpy(row_of(to, y), from + y * size, (size_t)size);
}

/* Does one layer, or returns false if it does not suit vectors. */
INLINE bool transpose_in_vectors(fh_tile t, int size)
{
    const int64_t across = t.width * size, down = t.height * size;
    if (t.src.packed && are_channels(t.height, size) && across >= 2 * VECTOR)
        return WITH_CHANNELS(split, &t, t.height, size), true;
    if (t.dst.packed && are_channels(t.width, size) && down >= 2 * VECTOR)
        return WITH_CHANNELS(weave, &t, t.width, size), true;
    if ((across < LANE && !t.dst.roomy) || (down < LANE && !t.src.roomy) || t.height == 1)
        return false;

    /* Short, roomy rows count as a full lane: what spills over is ignored or overwritten. */
    int64_t repeated[LANE];
    if (across < LANE) {
        for (int x = 0; x < LANE / size; x++)
            repeated[x] = t.src.offsets[fh_min(x, t.width - 1)];
        t.src.offsets = repeated;
        t.width = LANE / size;
    }
    const bool one_over = has_a_column_over(&t, size);
    t.width -= one_over;
    transpose_in_blocks(&t, size);
    if (one_over)
        copy_column(&t, t.width, size);
    return true;
}

INLINE void transpose_elements(const fh_tile *t, int64_t bytes, size_class kind)
{
    for (int64_t y = 0; y < t->height; y++) {
        look_ahead(t, t->width * bytes);
        char *row = dst_at(t, 0, y, bytes);
        UNROLL_TWICE
        for (int64_t x = 0; x < t->width; x++)
            copy_element(row + x * bytes, src_at(t, x, y, bytes), bytes, kind);
    }
}

INLINE void stream_elements(const fh_tile *t, int64_t bytes, int lanes)
{
    for (int64_t y = 0; y < t->height; y++) {
        look_ahead(t, t->width * bytes);
        char *to = dst_at(t, 0, y, bytes);
        for (int64_t x = 0; x < t->width; x++) {
            const char *from[LANES] = {src_at(t, x, y, bytes)};
            for (char *end = to + bytes; to < end; to += lanes * LANE, *from += lanes * LANE)
                stream_front(to, lanes == 1 ? load_lanes(from, 1) : load(*from), lanes);
        }
    }
}

/* These work on a copy of the tile, which the compiler knows that no store can change. */
#define FOR_LAYERS(t, tile)                                                                        \
    for (fh_tile t = *(tile); (t).layers-- > 0;                                                    \
         (t).dst.offsets += (t).height, (t).src.offsets += (t).width)

INLINE void transpose_small_elements(const fh_tile *tile, int size)
{
    FOR_LAYERS(t, tile) {
        if (!transpose_in_vectors(t, size))
            transpose_elements(&t, size, (size_class){size, ONE_PIECE});
    }
}

#define DEFINE_FOR_SIZE(name, size)                                                                \
    __attribute__((noinline)) static void name(const fh_tile *tile)                                \
    {                                                                                              \
        transpose_small_elements(tile, size);                                                      \
    }

DEFINE_FOR_SIZE(transpose_1, 1)
DEFINE_FOR_SIZE(transpose_2, 2)
DEFINE_FOR_SIZE(transpose_4, 4)
DEFINE_FOR_SIZE(transpose_8, 8)

static void transpose(const fh_tile *tile)
{
    const int64_t bytes = tile->bytes;
    if (bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8) {
        (bytes == 1   ? transpose_1
         : bytes == 2 ? transpose_2
         : bytes == 4 ? transpose_4
                      : transpose_8)(tile);
        return;
    }
    FOR_LAYERS(t, tile) {
        if (!t.streams)
            WITH_SIZE_CLASS(bytes, transpose_elements, &t);
        else if (bytes % VECTOR == 0)
            stream_elements(&t, bytes, LANES);
        else
            stream_elements(&t, bytes, 1);
    }
}

const fh_transpose_kernels FH_ISA_SYMBOL(fh_transpose_kernels) = {transpose};
