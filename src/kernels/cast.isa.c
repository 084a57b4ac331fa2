/* Each cast is one C expression. The compiler vectorises it over a block of fixed length. */
#include "core/arithmetic.h"
#include "kernels/words.h"

typedef struct ANYWHERE {
    u64 real, imag;
} pair;

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and statements */
/* clang-format off */

/* Defines an fh_cast_fn that calls name_block; the last block overlaps the one before. */
#define IN_BLOCKS(name, To, From)                                                                  \
    static void name(void *dst, const void *src, int64_t count)                                    \
    {                                                                                              \
        for (int64_t at = 0;; at = fh_min(at + BLOCK, count - BLOCK)) {                            \
            name##_block((To *)dst + at, (const From *)src + at);                                  \
            if (at == count - BLOCK)                                                               \
                return;                                                                            \
        }                                                                                          \
    }

#define DEFINE(name, To, From, statements)                                                         \
    INLINE void name##_block(To *restrict out, const From *restrict in) { statements }             \
    IN_BLOCKS(name, To, From)

#define EACH_X(From, in, statement)                                                                \
    for (int i = 0; i < BLOCK; i++) {                                                              \
        const From x = (in)[i];                                                                    \
        statement;                                                                                 \
    }

#define CAST(name, To, From, value) DEFINE(name, To, From, EACH_X(From, in, out[i] = (value)))

/* From a smaller integer, which x holds in 32 bits. */
#define WIDEN(name, To, From, value)                                                               \
    DEFINE(name, To, From,                                                                         \
           u32 words[BLOCK];                                                                       \
           read_words(words, in, sizeof(From), (From)-1 < 1);                                      \
           EACH_X(i32, (i32 *)words, out[i] = (value)))

/* To a smaller unsigned integer, which value must fit. */
#define NARROW(name, To, From, value)                                                              \
    DEFINE(name, To, From,                                                                         \
           u32 words[BLOCK];                                                                       \
           EACH_X(From, in, words[i] = (value))                                                    \
           write_words(out, words, sizeof(To));)

/* Two casts in one pass. */
#define CHAIN(name, To, From, first, Between, second)                                              \
    DEFINE(name, To, From,                                                                         \
           Between between[BLOCK];                                                                 \
           first##_block(between, in);                                                             \
           second##_block(out, between);)

/* Few instruction sets convert 64-bit integers in vectors, but most values fit in 32 bits. */
#define MOSTLY_INT32(name, To, From, misfit, value)                                                \
    DEFINE(name, To, From,                                                                         \
           uint32_t misfits = 0;                                                                   \
           EACH_X(From, in, misfits |= (misfit))                                                   \
           if (misfits >> 31) {                                                                    \
               EACH_X(From, in, out[i] = (To)(value))                                              \
           } else {                                                                                \
               EACH_X(From, in, out[i] = (To)(int32_t)x)                                           \
           })

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

/* These two set the top bit if x is outside int32. */
INLINE uint32_t float_misfit(float x)
{
    return (bits_of(x) & MAGNITUDE) + (0x80000000U - bits_of(0x1p31F));
}

INLINE uint32_t integer_misfit(int64_t x)
{
    return -(uint32_t)((uint32_t)(((uint64_t)x + 0x80000000U) >> 32) != 0);
}

/* For values that need no rounding. */
INLINE void bf16_from_exact_block(u16 *restrict out, const f32 *restrict in)
{
    u32 words[BLOCK];
    EACH_X(f32, in, words[i] = bits_of(x) >> 16)
    write_words(out, words, sizeof *out);
}

INLINE int64_t truncate_to_int64(double x)
{
    return __builtin_fabs(x) < 0x1p63 ? (int64_t)x : INT64_MIN;
}

INLINE uint64_t truncate_to_uint64(double x)
{
    return x >= 0x1p63 && x < 0x1p64 ? (uint64_t)x : (uint64_t)truncate_to_int64(x);
}

/* clang-format off */
CAST(bool_from_8, u8, u8, x != 0)
CAST(bool_from_16, u8, u16, x != 0)
NARROW(bool_from_32, u8, u32, x != 0)
CAST(bool_from_64, u8, u64, (uint32_t)(x | x >> 32) != 0)
CAST(bool_from_f8, u8, u8, (x & 0x7f) != 0)
CAST(bool_from_f16, u8, u16, (x & 0x7fff) != 0)
NARROW(bool_from_f32, u8, u32, x << 1 != 0)
CAST(bool_from_f64, u8, u64, (uint32_t)(x | x << 1 >> 32) != 0)

CAST(i8_from_16, u8, u16, (u8)x)
NARROW(i8_from_32, u8, u32, x & 0xff)
CAST(i8_from_64, u8, u64, (u8)x)
CAST(i16_from_i8, i16, i8, (i16)x)
CAST(i16_from_u8, u16, u8, x)
NARROW(i16_from_32, u16, u32, x & 0xffff)
CAST(i16_from_64, u16, u64, (u16)x)
WIDEN(i32_from_i8, i32, i8, x)
WIDEN(i32_from_u8, i32, u8, x)
WIDEN(i32_from_i16, i32, i16, x)
WIDEN(i32_from_u16, i32, u16, x)
DEFINE(i32_from_64, u32, u64, read_low_words(out, in);)
CAST(i64_from_i8, i64, i8, (i64)x)
CAST(i64_from_u8, u64, u8, x)
CAST(i64_from_i16, i64, i16, x)
CAST(i64_from_u16, u64, u16, x)
CAST(i64_from_i32, i64, i32, x)
CAST(i64_from_u32, u64, u32, x)

/* A float32 beyond int32 is a multiple of 256. */
DEFINE(i8_from_f32, u8, f32,
       u32 words[BLOCK];
       truncate_to_words(words, in);
       i8_from_32_block(out, words);)
MOSTLY_INT32(i16_from_f32, u16, f32, float_misfit(x), truncate_to_int64(x))
MOSTLY_INT32(i32_from_f32, u32, f32, float_misfit(x), truncate_to_int64(x))
MOSTLY_INT32(i64_from_f32, i64, f32, float_misfit(x), truncate_to_int64(x))
MOSTLY_INT32(i32_from_f64, u32, f64, float_misfit((float)x), truncate_to_int64(x))
MOSTLY_INT32(i64_from_f64, i64, f64, float_misfit((float)x), truncate_to_int64(x))
CAST(u64_from_f32, u64, f32, truncate_to_uint64(x))
CAST(u64_from_f64, u64, f64, truncate_to_uint64(x))

WIDEN(f32_from_bool, f32, u8, (float)(x < 1 ? x : 1))
WIDEN(f32_from_i8, f32, i8, (float)x)
WIDEN(f32_from_u8, f32, u8, (float)x)
WIDEN(f32_from_i16, f32, i16, (float)x)
WIDEN(f32_from_u16, f32, u16, (float)x)
CAST(f32_from_i32, f32, i32, (float)x)
CAST(f32_from_u32, f32, u32, (float)x)
MOSTLY_INT32(f32_from_i64, f32, i64, integer_misfit(x), x)
CAST(f32_from_u64, f32, u64, (float)x)
WIDEN(f32_from_bf16, f32, u16, float_of((uint32_t)x << 16))
IN_BLOCKS(f32_from_f16, f32, u16)
CAST(f32_from_f64, f32, f64, (float)x)

CAST(f64_from_i32, f64, i32, x)
CAST(f64_from_u32, f64, u32, x)
MOSTLY_INT32(f64_from_i64, f64, i64, integer_misfit(x), x)
CAST(f64_from_u64, f64, u64, (double)x)
CAST(f64_from_f32, f64, f32, x)

NARROW(e4m3fn_from_f32, u8, f32, narrow(x, E4M3FN))
NARROW(e5m2_from_f32, u8, f32, narrow(x, E5M2))
CAST(f16_from_e5m2, u16, u8, (u16)(x << 8))
IN_BLOCKS(f16_from_f32, u16, f32)
NARROW(bf16_from_f32, u16, f32, narrow_to_bfloat16(x))

CHAIN(f16_from_u8, u16, u8, f32_from_u8, f32, f16_from_f32)
CHAIN(f16_from_bf16, u16, u16, f32_from_bf16, f32, f16_from_f32)
CHAIN(bf16_from_f16, u16, u16, f32_from_f16, f32, bf16_from_f32)

/* A byte has so few digits that bfloat16 holds it exactly. */
CHAIN(bf16_from_u8, u16, u8, f32_from_u8, f32, bf16_from_exact)
CHAIN(f32_from_e5m2, f32, u8, f16_from_e5m2, u16, f32_from_f16)
CHAIN(bf16_from_e5m2, u16, u8, f32_from_e5m2, f32, bf16_from_exact)
DEFINE(f32_from_e4m3fn, f32, u8,
       u16 halves[BLOCK];
       EACH_X(u8, in, halves[i] = shrink_e4m3fn(x))
       f32_from_f16_block(out, halves);
       EACH_X(f32, out, out[i] = x * 256))
CHAIN(f16_from_e4m3fn, u16, u8, f32_from_e4m3fn, f32, f16_from_f32)
CHAIN(bf16_from_e4m3fn, u16, u8, f32_from_e4m3fn, f32, bf16_from_exact)

CAST(c128_from_f64, pair, u64, ((pair){x, 0}))
CAST(f64_from_c128, u64, pair, x.real)
CAST(conjugate_c128, pair, pair, ((pair){x.real, x.imag ^ UINT64_C(1) << 63}))

CAST(negate_i8, u8, u8, (u8)-x)
CAST(negate_i16, u16, u16, (u16)-x)
CAST(negate_i32, u32, u32, -x)
CAST(negate_i64, u64, u64, -x)
CAST(flip_bit_7, u8, u8, x ^ 1U << 7)
CAST(flip_bit_15, u16, u16, x ^ 1U << 15)
CAST(flip_bit_31, u32, u32, x ^ 1U << 31)
CAST(flip_bit_63, u64, u64, x ^ UINT64_C(1) << 63)

#define ANY_SIGN(bits, cast) [FH_INT##bits] = (cast), [FH_UINT##bits] = (cast)

/* The real part of a complex number is its low half, so those casts are the integers'. */
const fh_cast_kernels FH_ISA_SYMBOL(fh_cast_kernels) = {
    .direct = {
        [FH_BOOL] = {ANY_SIGN(8, bool_from_8), ANY_SIGN(16, bool_from_16),
                     ANY_SIGN(32, bool_from_32), ANY_SIGN(64, bool_from_64),
                     [FH_FLOAT8_E4M3FN] = bool_from_f8, [FH_FLOAT8_E5M2] = bool_from_f8,
                     [FH_FLOAT16] = bool_from_f16, [FH_BFLOAT16] = bool_from_f16,
                     [FH_FLOAT32] = bool_from_f32, [FH_FLOAT64] = bool_from_f64},
        [FH_INT8] = {[FH_BOOL] = bool_from_8, ANY_SIGN(16, i8_from_16), ANY_SIGN(32, i8_from_32),
                     ANY_SIGN(64, i8_from_64), [FH_FLOAT32] = i8_from_f32},
        [FH_INT16] = {[FH_INT8] = i16_from_i8, [FH_UINT8] = i16_from_u8, ANY_SIGN(32, i16_from_32),
                      ANY_SIGN(64, i16_from_64), [FH_FLOAT32] = i16_from_f32},
        [FH_INT32] = {[FH_INT8] = i32_from_i8, [FH_UINT8] = i32_from_u8, [FH_INT16] = i32_from_i16,
                      [FH_UINT16] = i32_from_u16, ANY_SIGN(64, i32_from_64),
                      [FH_FLOAT32] = i32_from_f32, [FH_FLOAT64] = i32_from_f64},
        [FH_INT64] = {[FH_INT8] = i64_from_i8, [FH_UINT8] = i64_from_u8, [FH_INT16] = i64_from_i16,
                      [FH_UINT16] = i64_from_u16, [FH_INT32] = i64_from_i32,
                      [FH_UINT32] = i64_from_u32, [FH_FLOAT32] = i64_from_f32,
                      [FH_FLOAT64] = i64_from_f64},
        [FH_UINT64] = {[FH_FLOAT32] = u64_from_f32, [FH_FLOAT64] = u64_from_f64},
        [FH_FLOAT8_E4M3FN] = {[FH_FLOAT32] = e4m3fn_from_f32},
        [FH_FLOAT8_E5M2] = {[FH_FLOAT32] = e5m2_from_f32},
        [FH_FLOAT16] = {[FH_UINT8] = f16_from_u8, [FH_FLOAT8_E4M3FN] = f16_from_e4m3fn,
                        [FH_FLOAT8_E5M2] = f16_from_e5m2, [FH_BFLOAT16] = f16_from_bf16,
                        [FH_FLOAT32] = f16_from_f32, [FH_COMPLEX32] = i16_from_32},
        [FH_BFLOAT16] = {[FH_UINT8] = bf16_from_u8, [FH_FLOAT8_E4M3FN] = bf16_from_e4m3fn,
                         [FH_FLOAT8_E5M2] = bf16_from_e5m2, [FH_FLOAT16] = bf16_from_f16,
                         [FH_FLOAT32] = bf16_from_f32},
        [FH_FLOAT32] = {[FH_BOOL] = f32_from_bool, [FH_INT8] = f32_from_i8,
                        [FH_UINT8] = f32_from_u8, [FH_INT16] = f32_from_i16,
                        [FH_UINT16] = f32_from_u16, [FH_INT32] = f32_from_i32,
                        [FH_UINT32] = f32_from_u32, [FH_INT64] = f32_from_i64,
                        [FH_UINT64] = f32_from_u64, [FH_FLOAT8_E4M3FN] = f32_from_e4m3fn,
                        [FH_FLOAT8_E5M2] = f32_from_e5m2, [FH_FLOAT16] = f32_from_f16,
                        [FH_BFLOAT16] = f32_from_bf16, [FH_FLOAT64] = f32_from_f64,
                        [FH_COMPLEX64] = i32_from_64},
        [FH_FLOAT64] = {[FH_INT32] = f64_from_i32, [FH_UINT32] = f64_from_u32,
                        [FH_INT64] = f64_from_i64, [FH_UINT64] = f64_from_u64,
                        [FH_FLOAT32] = f64_from_f32, [FH_COMPLEX128] = f64_from_c128},
        [FH_COMPLEX32] = {[FH_FLOAT16] = i32_from_u16},
        [FH_COMPLEX64] = {[FH_FLOAT32] = i64_from_u32},
        [FH_COMPLEX128] = {[FH_FLOAT64] = c128_from_f64},
    },
    .negate = {[FH_INT8] = negate_i8, [FH_INT16] = negate_i16, [FH_INT32] = negate_i32,
               [FH_INT64] = negate_i64, [FH_FLOAT8_E4M3FN] = flip_bit_7,
               [FH_FLOAT8_E5M2] = flip_bit_7, [FH_FLOAT16] = flip_bit_15,
               [FH_BFLOAT16] = flip_bit_15, [FH_FLOAT32] = flip_bit_31, [FH_FLOAT64] = flip_bit_63},
    .conjugate = {[FH_COMPLEX32] = flip_bit_31, [FH_COMPLEX64] = flip_bit_63,
                  [FH_COMPLEX128] = conjugate_c128},
};
/* clang-format on */
