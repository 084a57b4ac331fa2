/*
 * Every kernel here is the same trick. Zipping the first half of an array of N elements with the
 * second, like a perfect shuffle of cards, moves the element at p to 2p modulo N - 1. Transposing
 * a matrix of R rows moves it to Rp modulo N - 1. So log2(R) shuffles transpose a matrix of any
 * width, and as many unshuffles bring it back. Each lane of the vectors holds its own matrix.
 *
 * Where a size is no multiple of the block, the last block overlaps the one before.
 */
#include "kernels/transpose.h"

#include "kernels/element.h"

/* The most vectors in one shuffle: two for each element of the longest short row. */
enum { MAX_DECK = 2 * (FH_SHORT_ROW - 1) };

#define FOR_BLOCKS(at, size, block)                                                                \
    for (int64_t at = 0; at < (size); at = next_block(at, size, block))

INLINE int64_t next_block(int64_t at, int64_t size, int64_t block)
{
    const int64_t next = at + block;
    return next == size || next + block <= size ? next : size - block;
}

/* Transposes a matrix that has this many rows and fills count vectors. Returns deck or spare. */
INLINE vector *shuffle(vector *deck, vector *spare, int count, int rows, int size)
{
    UNROLL
    for (int round = 0; round < __builtin_ctz((unsigned)rows); round++) {
        _Pragma("GCC unroll 8") for (int i = 0; i < count / 2; i++)
            zip(&spare[2 * i], &spare[2 * i + 1], deck[i], deck[count / 2 + i], size);
        vector *shuffled = spare;
        spare = deck;
        deck = shuffled;
    }
    return deck;
}

/* The same for a matrix that has this many columns. */
INLINE vector *unshuffle(vector *deck, vector *spare, int count, int columns, int size)
{
    UNROLL
    for (int round = 0; round < __builtin_ctz((unsigned)columns); round++) {
        _Pragma("GCC unroll 4") for (int i = 0; i < count / 2; i++)
            unzip(&spare[i], &spare[count / 2 + i], deck[2 * i], deck[2 * i + 1], size);
        vector *unshuffled = spare;
        spare = deck;
        deck = unshuffled;
    }
    return deck;
}

/* Reads one lane from each of several src rows, and writes this many lanes to each dst row. */
INLINE void wide_block(const fh_tile *t, int64_t x, int64_t y, int lanes, int size)
{
    const int side = LANE / size;
    vector deck[LANE], spare[LANE];
    UNROLL
    for (int i = 0; i < side; i++) {
        const char *at[LANES];
        UNROLL
        for (int k = 0; k < lanes; k++)
            at[k] = t->src + y * size + t->src_rows[x + k * side + i];
        deck[i] = load_lanes(at, lanes);
    }
    const vector *rows = shuffle(deck, spare, side, side, size);
    UNROLL
    for (int i = 0; i < side; i++) {
        const vector row = rows[i];
        copy_piece(t->dst + x * size + t->dst_rows[y + i], (const char *)&row, lanes * LANE);
    }
}

/* Reads a vector from each src row, and writes one lane to each of several dst rows. */
INLINE void tall_block(const fh_tile *t, int64_t x, int64_t y, int size)
{
    const int side = LANE / size;
    vector deck[LANE], spare[LANE];
    UNROLL
    for (int i = 0; i < side; i++)
        deck[i] = load(t->src + y * size + t->src_rows[x + i]);
    const vector *rows = shuffle(deck, spare, side, side, size);
    UNROLL
    for (int i = 0; i < side; i++) {
        char *at[LANES];
        UNROLL
        for (int k = 0; k < LANES; k++)
            at[k] = t->dst + x * size + t->dst_rows[y + k * side + i];
        store_lanes(at, rows[i]);
    }
}

/* Goes down dst in columns one cache line wide, so that it never comes back to a line. */
INLINE void transpose_wide(const fh_tile *t, int lanes, int size)
{
    const int64_t block = lanes * LANE / size, line = FH_LINE / size;
    for (int64_t left = 0; left < t->width; left += line) {
        const int64_t right = left + line < t->width ? left + line : t->width;
        FOR_BLOCKS(y, t->height, LANE / size)
        {
            for (int64_t x = left; x < right; x += block)
                wide_block(t, x + block <= right ? x : right - block, y, lanes, size);
        }
    }
}

INLINE void transpose_tall(const fh_tile *t, int size)
{
    FOR_BLOCKS(y, t->height, VECTOR / size)
    {
        FOR_BLOCKS(x, t->width, LANE / size)
        tall_block(t, x, y, size);
    }
}

/* Deals src's short, packed rows, such as pixels, out to height long rows, such as planes. */
INLINE void split(const fh_tile *t, int height, int size)
{
    const int run = height == 2 || height == 4 ? 1 : 2; /* a deck must have two equal halves */
    const char *packed = t->src + t->src_rows[0];
    FOR_BLOCKS(x, t->width, run * VECTOR / size)
    {
        vector deck[MAX_DECK], spare[MAX_DECK];
        UNROLL
        for (int r = 0; r < run; r++) {
            _Pragma("GCC unroll 4") for (int i = 0; i < height; i++)
            {
                const char *at[LANES];
                UNROLL
                for (int k = 0; k < LANES; k++)
                    at[k] = packed + (x * size + r * VECTOR + k * LANE) * height + i * LANE;
                deck[r * height + i] = load_lanes(at, LANES);
            }
        }
        const vector *rows = shuffle(deck, spare, run * height, run * LANE / size, size);
        _Pragma("GCC unroll 4") for (int y = 0; y < height; y++)
        {
            UNROLL
            for (int r = 0; r < run; r++)
                store(t->dst + x * size + r * VECTOR + t->dst_rows[y], rows[y * run + r]);
        }
    }
}

/* The reverse of split. */
INLINE void weave(const fh_tile *t, int width, int size)
{
    const int run = width == 2 || width == 4 ? 1 : 2;
    char *packed = t->dst + t->dst_rows[0];
    FOR_BLOCKS(y, t->height, run * VECTOR / size)
    {
        vector deck[MAX_DECK], spare[MAX_DECK];
        _Pragma("GCC unroll 4") for (int x = 0; x < width; x++)
        {
            UNROLL
            for (int r = 0; r < run; r++)
                deck[x * run + r] = load(t->src + y * size + r * VECTOR + t->src_rows[x]);
        }
        const vector *rows = run == 1 ? shuffle(deck, spare, width, width, size)
                                      : unshuffle(deck, spare, 2 * width, 2 * LANE / size, size);
        UNROLL
        for (int r = 0; r < run; r++) {
            _Pragma("GCC unroll 4") for (int i = 0; i < width; i++)
            {
                char *at[LANES];
                UNROLL
                for (int k = 0; k < LANES; k++)
                    at[k] = packed + (y * size + r * VECTOR + k * LANE) * width + i * LANE;
                store_lanes(at, rows[r * width + i]);
            }
        }
    }
}

/* With a constant length the deck stays in registers. */
#define WITH_SHORT_LENGTH(call, t, length, size)                                                   \
    ((length) == 2                  ? call(t, 2, size)                                             \
     : (length) == 3 || (size) == 4 ? call(t, 3, size)                                             \
     : (length) == 4                ? call(t, 4, size)                                             \
                                    : call(t, (int)(length), size))

/* Does one layer, or returns false if it is too small for vectors. */
INLINE bool transpose_in_vectors(const fh_tile *t, int size)
{
    const int64_t across = t->width * size, down = t->height * size;
    if (across >= VECTOR && down >= LANE)
        transpose_wide(t, LANES, size);
    else if (LANES > 2 && across >= 2 * LANE && down >= LANE)
        transpose_wide(t, 2, size);
    else if (LANES > 1 && across >= LANE && down >= VECTOR)
        transpose_tall(t, size);
    else if (LANES > 1 && across >= LANE && down >= LANE)
        transpose_wide(t, 1, size);
    else if (size < 8 && t->src_packed && t->height > 1 && across >= 2 * VECTOR)
        WITH_SHORT_LENGTH(split, t, t->height, size);
    else if (size < 8 && t->dst_packed && t->width > 1 && down >= 2 * VECTOR)
        WITH_SHORT_LENGTH(weave, t, t->width, size);
    else
        return false;
    return true;
}

INLINE void transpose_each(const fh_tile *t, int64_t bytes, size_class kind)
{
    for (int64_t y = 0; y < t->height; y++) {
        char *dst = t->dst + t->dst_rows[y];
        const char *src = t->src + y * bytes;
        _Pragma("GCC unroll 2") for (int64_t x = 0; x < t->width; x++)
            copy_element(dst + x * bytes, src + t->src_rows[x], bytes, kind);
    }
}

/* Works on a copy of the tile, which the compiler knows that no store can change. */
INLINE void transpose_layers(const fh_tile *tile, int64_t bytes, size_class kind)
{
    const bool fits_lanes = kind.pieces == ONE_PIECE && kind.piece < LANE;
    for (fh_tile t = *tile; t.layers > 0; t.layers--) {
        if (!fits_lanes || !transpose_in_vectors(&t, kind.piece))
            transpose_each(&t, bytes, kind);
        t.dst_rows += t.height;
        t.src_rows += t.width;
    }
}

static void transpose(const fh_tile *tile)
{
    WITH_SIZE_CLASS(tile->bytes, transpose_layers, tile);
}

const fh_transpose_kernels FH_ISA_SYMBOL(fh_transpose_kernels) = {transpose};
