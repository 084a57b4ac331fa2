#include "kernels/move.h"

#include "core/arithmetic.h"
#include "kernels/element.h"

/* Below this many elements, setting up a vector loop costs more than it saves. */
enum { FEW = 16 };

/* From the first of these sizes, memcpy uses an instruction whose start only the second repays. */
enum { SHORT_ROW = 2048, LONG_ROW = 65536 };

INLINE void move_each(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                      int64_t bytes, size_class kind)
{
    if (kind.pieces == ONE_PIECE) {
        for (; count >= 4; count -= 4, dst += 4 * dst_step, src += 4 * src_step) {
            UNROLL
            for (int i = 0; i < 4; i++)
                copy_element(dst + i * dst_step, src + i * src_step, bytes, kind);
        }
    }
    for (; count > 0; count--, dst += dst_step, src += src_step)
        copy_element(dst, src, bytes, kind);
}

INLINE uint64_t read_word(const char *at, int size)
{
    uint64_t word = 0;
    memcpy(&word, at, (size_t)size);
    return word;
}

INLINE void fill(char *dst, const char *src, int64_t count, int size)
{
    const uint64_t ones = UINT64_MAX / (UINT64_MAX >> (64 - 8 * size));
    const vector v = (vector)((vector64){0} + read_word(src, size) * ones);
    char *last = dst + count * size - VECTOR;
    store(dst, v);
    /* Aligned from here on, if that is a whole number of elements away. */
    dst += VECTOR - (uintptr_t)dst % VECTOR / size * size;
    for (; dst + VECTOR < last; dst += 2 * VECTOR)
        store(dst, v), store(dst + VECTOR, v);
    if (dst < last)
        store(dst, v);
    store(last, v);
}

/* With a small constant step, in elements, the compiler turns this into vector shuffles. */
#define DEFINE_PICK(name, Item)                                                                    \
    INLINE void name(void *restrict dst, const void *restrict src, int step, int64_t count)        \
    {                                                                                              \
        for (int64_t i = 0; i < count; i++)                                                        \
            ((Item *)dst)[i] = ((const Item *)src)[i * step];                                      \
    }

DEFINE_PICK(pick_1, u8)
DEFINE_PICK(pick_2, u16)
DEFINE_PICK(pick_4, u32)
DEFINE_PICK(pick_8, u64)

INLINE void pick(char *dst, const char *src, int step, int64_t count, int size)
{
    size == 1   ? pick_1(dst, src, step, count)
    : size == 2 ? pick_2(dst, src, step, count)
    : size == 4 ? pick_4(dst, src, step, count)
                : pick_8(dst, src, step, count);
}

/* Stores are scarcer than loads, so small elements are put together first. */
INLINE void gather(char *dst, const char *src, int64_t step, int64_t count, int size)
{
    const int group = 8 / size;
    for (; count >= 2 * group; count -= 2 * group) {
        UNROLL
        for (int twice = 0; twice < 2; twice++, dst += 8, src += group * step) {
            uint64_t word = 0;
            UNROLL
            for (int i = 0; i < group; i++)
                word |= read_word(src + i * step, size) << (8 * size * i);
            memcpy(dst, &word, 8);
        }
    }
    for (; count > 0; count--, dst += size, src += step)
        memcpy(dst, src, (size_t)size);
}

/* Does the statement for each line, with the choice of kernel outside the loop. */
#define FOR_LINES(lines)                                                                           \
    for (int64_t left = (lines).size; left > 0;                                                    \
         left--, dst += (lines).dst_stride, src += (lines).src_stride)

INLINE void move_to_dense(char *dst, const char *src, fh_dim line, fh_dim lines, int size)
{
    const int64_t step = line.src_stride, count = line.size;
    const bool is_long = count * size >= 2 * VECTOR;
    if (step == 0 && count * size >= VECTOR)
        FOR_LINES(lines)
            fill(dst, src, count, size);
    else if (step == -size)
        FOR_LINES(lines)
            pick(dst, src, -1, count, size);
    else if (step == 2 * size && is_long)
        FOR_LINES(lines)
            pick(dst, src, 2, count, size);
    else if (step == 3 * size && is_long && size < 4)
        FOR_LINES(lines)
            pick(dst, src, 3, count, size);
    else if (step == 4 * size && is_long && size < 4)
        FOR_LINES(lines)
            pick(dst, src, 4, count, size);
    else
        FOR_LINES(lines)
            gather(dst, src, step, count, size);
}

INLINE void move_each_line(char *dst, const char *src, fh_dim line, fh_dim lines, int64_t bytes,
                           size_class kind)
{
    FOR_LINES(lines)
        move_each(dst, line.dst_stride, src, line.src_stride, line.size, bytes, kind);
}

/* For 2 * FH_LINE bytes or more. In the middle it stores whole cache lines. */
INLINE void copy_row(char *dst, const char *src, int64_t bytes)
{
    enum { STEP = 2 * FH_LINE };
    copy_piece(dst, src, FH_LINE);
    for (int64_t at = fh_bytes_to_line(dst + 1) + 1; at < bytes - STEP; at += STEP)
        copy_piece(dst + at, src + at, STEP);
    copy_piece(dst + bytes - STEP, src + bytes - STEP, STEP);
}

INLINE void move_any(char *dst, const char *src, fh_dim line, fh_dim lines, int64_t bytes)
{
    const bool long_and_dense = line.dst_stride == bytes && line.size >= FEW;
    const bool adjacent = line.dst_stride == bytes && line.src_stride == bytes;
    if (adjacent && lines.size > 1 && line.size * bytes >= SHORT_ROW &&
        line.size * bytes <= LONG_ROW) {
        FOR_LINES(lines)
            copy_row(dst, src, line.size * bytes);
    } else if (adjacent) {
        FOR_LINES(lines)
            memcpy(dst, src, (size_t)(line.size * bytes));
    } else if (long_and_dense && bytes == 1) {
        move_to_dense(dst, src, line, lines, 1);
    } else if (long_and_dense && bytes == 2) {
        move_to_dense(dst, src, line, lines, 2);
    } else if (long_and_dense && bytes == 4) {
        move_to_dense(dst, src, line, lines, 4);
    } else if (long_and_dense && bytes == 8) {
        move_to_dense(dst, src, line, lines, 8);
    } else {
        WITH_SIZE_CLASS(bytes, move_each_line, dst, src, line, lines);
    }
}

static void move(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                 int64_t bytes)
{
    move_any(dst, src, (fh_dim){count, dst_step, src_step}, (fh_dim){1, 0, 0}, bytes);
}

static void move_lines(char *dst, const char *src, const fh_dim *line, const fh_dim *lines,
                       int64_t bytes)
{
    move_any(dst, src, *line, *lines, bytes);
}

INLINE void move_each_row(char *dst, const int64_t *dst_rows, const char *src,
                          const int64_t *src_rows, int64_t count, int64_t every, int64_t bytes,
                          size_class kind)
{
    for (int64_t i = 0; i < count; i += every)
        copy_element(dst + dst_rows[i], src + src_rows[i], bytes, kind);
}

static void move_rows(char *dst, const int64_t *dst_rows, const char *src, const int64_t *src_rows,
                      int64_t count, int64_t every, int64_t bytes)
{
    WITH_SIZE_CLASS(bytes, move_each_row, dst, dst_rows, src, src_rows, count, every);
}

static void stream(char *dst, const char *src, int64_t bytes, fh_lookahead *ahead)
{
    enum { BURST = 4 * FH_LINE };
    int64_t at = fh_min(fh_bytes_to_line(dst), bytes);
    if (at > 0)
        memcpy(dst, src, (size_t)at);
    const int64_t lines_end = at + (bytes - at) / FH_LINE * FH_LINE;
    while (at < lines_end) {
        const int64_t end = ahead ? fh_min(at + BURST, lines_end) : lines_end;
        if (ahead)
            fh_look_ahead(ahead, end - at);
        for (; at < end; at += FH_LINE) {
            UNROLL
            for (int part = 0; part < FH_LINE; part += VECTOR)
                stream_front(dst + at + part, load(src + at + part), LANES);
        }
    }
    if (at < bytes)
        memcpy(dst + at, src + at, (size_t)(bytes - at));
}

const fh_move_kernels FH_ISA_SYMBOL(fh_move_kernels) = {move, move_lines, move_rows, stream};
