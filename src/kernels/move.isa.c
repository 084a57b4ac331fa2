#include "kernels/move.h"

#include "core/arithmetic.h"
#include "kernels/element.h"

/* Below this many elements, setting up a vector loop costs more than it saves. */
enum { FEW = 16 };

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
    for (dst += VECTOR - (uintptr_t)dst % VECTOR / size * size; dst < last; dst += VECTOR)
        store(dst, v);
    store(last, v);
}

/* The compiler turns this into vector shuffles. */
INLINE void reverse(char *restrict dst, const char *restrict src, int64_t count, int size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(dst + i * size, src - i * size, (size_t)size);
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

INLINE void move_to_dense(char *dst, const char *src, int64_t step, int64_t count, int size)
{
    if (step == 0 && count * size >= VECTOR)
        fill(dst, src, count, size);
    else if (step == -size)
        reverse(dst, src, count, size);
    else
        gather(dst, src, step, count, size);
}

static void move(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                 int64_t bytes)
{
    const bool long_and_dense = dst_step == bytes && count >= FEW;
    if (dst_step == bytes && src_step == bytes)
        memcpy(dst, src, (size_t)(count * bytes));
    else if (long_and_dense && bytes == 1)
        move_to_dense(dst, src, src_step, count, 1);
    else if (long_and_dense && bytes == 2)
        move_to_dense(dst, src, src_step, count, 2);
    else if (long_and_dense && bytes == 4)
        move_to_dense(dst, src, src_step, count, 4);
    else if (long_and_dense && bytes == 8)
        move_to_dense(dst, src, src_step, count, 8);
    else
        WITH_SIZE_CLASS(bytes, move_each, dst, dst_step, src, src_step, count);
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

const fh_move_kernels FH_ISA_SYMBOL(fh_move_kernels) = {move, move_rows, stream};
