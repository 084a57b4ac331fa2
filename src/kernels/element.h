/* Copying one element of any size with a few fixed-size moves. */
#ifndef FH_KERNELS_ELEMENT_H
#define FH_KERNELS_ELEMENT_H

#include "kernels/vector.h"

/* An element is one piece, or several of which the last may overlap the one before. */
typedef struct {
    int piece;
    enum { ONE_PIECE, TWO_PIECES, MANY_PIECES } pieces;
} size_class;

INLINE void copy_piece(char *dst, const char *src, int bytes)
{
    typedef uint8_t half_line __attribute__((vector_size(32), aligned(1), may_alias));
    if (bytes >= VECTOR) {
        UNROLL
        for (int at = 0; at < bytes; at += VECTOR)
            store(dst + at, load(src + at));
    } else if (bytes == sizeof(half_line)) {
        *(half_line *)dst = *(const half_line *)src; /* memcpy would make two moves of it */
    } else {
        memcpy(dst, src, (size_t)bytes);
    }
}

INLINE void copy_element(char *dst, const char *src, int64_t bytes, size_class kind)
{
    copy_piece(dst, src, kind.piece);
    for (int64_t at = kind.piece; kind.pieces == MANY_PIECES && at < bytes - kind.piece;
         at += kind.piece)
        copy_piece(dst + at, src + at, kind.piece);
    if (kind.pieces != ONE_PIECE)
        copy_piece(dst + bytes - kind.piece, src + bytes - kind.piece, kind.piece);
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): it is the front of a chain of conditionals */
#define SIZE_CLASS(bytes, piece, call, ...)                                                        \
    (bytes) == (piece)      ? call(__VA_ARGS__, (piece), (size_class){(piece), ONE_PIECE}) :       \
    (bytes) < 2 * (piece)   ? call(__VA_ARGS__, (bytes), (size_class){(piece), TWO_PIECES})
/* NOLINTEND(bugprone-macro-parentheses) */

/* Does call(..., bytes, kind), where kind is a constant that suits bytes. */
#define WITH_SIZE_CLASS(bytes, call, ...)                                                          \
    (SIZE_CLASS(bytes, 1, call, __VA_ARGS__) :                                                     \
     SIZE_CLASS(bytes, 2, call, __VA_ARGS__) :                                                     \
     SIZE_CLASS(bytes, 4, call, __VA_ARGS__) :                                                     \
     SIZE_CLASS(bytes, 8, call, __VA_ARGS__) :                                                     \
     SIZE_CLASS(bytes, 16, call, __VA_ARGS__) :                                                    \
     SIZE_CLASS(bytes, 32, call, __VA_ARGS__) :                                                    \
     SIZE_CLASS(bytes, 64, call, __VA_ARGS__) :                                                    \
     call(__VA_ARGS__, (bytes), (size_class){64, MANY_PIECES}))
/* clang-format on */

#endif
