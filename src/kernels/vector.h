/*
 * All that the kernels know about the instruction set. A vector is one, two or four lanes of 16
 * bytes, and shuffles stay inside lanes, where every instruction set makes them cheap.
 */
#ifndef FH_KERNELS_VECTOR_H
#define FH_KERNELS_VECTOR_H

#include "core/cache.h"

#include <assert.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

/* Kernels are written once and specialised by calling them with constants. */
#define INLINE static inline __attribute__((always_inline))
#if defined(__clang__)
/* Given a count, Clang unrolls a template's loops before it knows their lengths. */
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif
#define UNROLL_TWICE _Pragma("GCC unroll 2")
#define UNROLL_FOUR_TIMES _Pragma("GCC unroll 4")

enum { VECTOR = FH_VECTOR_BYTES, LANE = 16, LANES = VECTOR / LANE };

/* Items at any address, in memory of any type. */
#define ANYWHERE __attribute__((aligned(1), may_alias))
typedef ANYWHERE int8_t i8;
typedef ANYWHERE uint8_t u8;
typedef ANYWHERE int16_t i16;
typedef ANYWHERE uint16_t u16;
typedef ANYWHERE int32_t i32;
typedef ANYWHERE uint32_t u32;
typedef ANYWHERE int64_t i64;
typedef ANYWHERE uint64_t u64;
typedef ANYWHERE float f32;
typedef ANYWHERE double f64;

typedef uint8_t vector __attribute__((vector_size(VECTOR)));
typedef uint16_t vector16 __attribute__((vector_size(VECTOR)));
typedef uint32_t vector32 __attribute__((vector_size(VECTOR)));
typedef uint64_t vector64 __attribute__((vector_size(VECTOR)));

INLINE vector load(const char *at)
{
    vector v;
    memcpy(&v, at, VECTOR);
    return v;
}

INLINE void store(char *at, vector v)
{
    memcpy(at, &v, VECTOR);
}

/* Takes the first lanes lanes each from its own address. The others hold anything. */
INLINE vector load_lanes(const char *const at[LANES], int lanes)
{
#if FH_VECTOR_BYTES == 64 && defined(__AVX512F__)
    __m512i v = _mm512_castsi128_si512(_mm_loadu_si128((const void *)at[0]));
    if (lanes > 1)
        v = _mm512_inserti32x4(v, _mm_loadu_si128((const void *)at[1]), 1);
    if (lanes > 2) {
        v = _mm512_inserti32x4(v, _mm_loadu_si128((const void *)at[2]), 2);
        v = _mm512_inserti32x4(v, _mm_loadu_si128((const void *)at[3]), 3);
    }
    return (vector)v;
#elif FH_VECTOR_BYTES == 32
    __m256i v = _mm256_castsi128_si256(_mm_loadu_si128((const void *)at[0]));
    if (lanes > 1)
        v = _mm256_inserti128_si256(v, _mm_loadu_si128((const void *)at[1]), 1);
    return (vector)v;
#else
    vector v = {0};
    for (int k = 0; k < lanes; k++)
        memcpy((char *)&v + k * LANE, at[k], LANE);
    return v;
#endif
}

INLINE void store_lane(char *at, vector v, int k)
{
    const vector64 words = (vector64)v;
#if FH_VECTOR_BYTES == 64 && defined(__AVX512F__)
    const __m512i all = (__m512i)words;
    _mm_storeu_si128((void *)at, k == 0   ? _mm512_castsi512_si128(all)
                                 : k == 1 ? _mm512_extracti32x4_epi32(all, 1)
                                 : k == 2 ? _mm512_extracti32x4_epi32(all, 2)
                                          : _mm512_extracti32x4_epi32(all, 3));
#elif FH_VECTOR_BYTES == 32
    const __m256i all = (__m256i)words;
    _mm_storeu_si128((void *)at,
                     k ? _mm256_extracti128_si256(all, 1) : _mm256_castsi256_si128(all));
#else
    memcpy(at, (const char *)&words + k * LANE, LANE);
#endif
}

/* Stores the first one, two or four lanes. */
INLINE void store_front(char *at, vector v, int lanes)
{
    if (lanes == LANES)
        store(at, v);
#if FH_VECTOR_BYTES == 64 && defined(__AVX512F__)
    else if (lanes == 2)
        _mm256_storeu_si256((void *)at, _mm512_castsi512_si256((__m512i)v));
#endif
    else
        for (int k = 0; k < lanes; k++)
            store_lane(at + k * LANE, v, k);
}

/* The same around the caches, to an address aligned to that size. Arm cores do so unasked. */
INLINE void stream_front(char *at, vector v, int lanes)
{
#if FH_VECTOR_BYTES == 64 && defined(__AVX512F__)
    if (lanes == 4)
        _mm512_stream_si512((void *)at, (__m512i)v);
    else if (lanes == 2)
        _mm256_stream_si256((void *)at, _mm512_castsi512_si256((__m512i)v));
    else
        _mm_stream_si128((void *)at, _mm512_castsi512_si128((__m512i)v));
#elif FH_VECTOR_BYTES == 32
    if (lanes == 2)
        _mm256_stream_si256((void *)at, (__m256i)v);
    else
        _mm_stream_si128((void *)at, _mm256_castsi256_si128((__m256i)v));
#elif FH_VECTOR_BYTES == 16 && defined(__x86_64__)
    (void)lanes;
    _mm_stream_si128((void *)at, (__m128i)v);
#else
    assert((uintptr_t)at % (uintptr_t)(lanes * LANE) == 0);
    store_front(at, v, lanes);
#endif
}

/* EACH(n, f, ...) lists f(i, n, ...) for the elements i of a vector with n in each lane. */
#define LIST_2(f, i, ...) f((i), __VA_ARGS__), f((i) + 1, __VA_ARGS__)
#define LIST_4(f, i, ...) LIST_2(f, i, __VA_ARGS__), LIST_2(f, (i) + 2, __VA_ARGS__)
#define LIST_8(f, i, ...) LIST_4(f, i, __VA_ARGS__), LIST_4(f, (i) + 4, __VA_ARGS__)
#define LIST_16(f, i, ...) LIST_8(f, i, __VA_ARGS__), LIST_8(f, (i) + 8, __VA_ARGS__)
#define IN_LANE(k, n, f, ...) LIST_##n(f, (k) * (n), n, __VA_ARGS__)
#if FH_VECTOR_BYTES == 16
#define EACH(...) IN_LANE(0, __VA_ARGS__)
#elif FH_VECTOR_BYTES == 32
#define EACH(...) IN_LANE(0, __VA_ARGS__), IN_LANE(1, __VA_ARGS__)
#else
#define EACH(...)                                                                                  \
    IN_LANE(0, __VA_ARGS__), IN_LANE(1, __VA_ARGS__), IN_LANE(2, __VA_ARGS__),                     \
        IN_LANE(3, __VA_ARGS__)
#endif

/* Element j of the lane that holds element i, in the first or the second operand. */
#define PICK(second, i, j, n) ((second) * (n) * LANES + (i) / (n) * (n) + (j))
#define ZIP(i, n, half) PICK((i) % 2, i, ((half) * (n) + (i) % (n)) / 2, n)
#define EVERY(i, n, step, first) PICK(0, i, ((i) * (step) + (first)) % (n), n)
#define TAKES_B(i, n, period, bit) (((i) % (n) % (period) & (bit)) != 0)

/* Clang's MIX needs indices that are constants as written, and not only after inlining. */
#if defined(__clang__)
#define MIX(type, a, b, ...) __builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__)
#define ARRANGE(type, a, b, ...) __builtin_shufflevector((type)(a), (type){__VA_ARGS__})
#define CHOOSE(type, a, b, ...) ((type)(a) ^ ((type)((a) ^ (b)) & -(type){__VA_ARGS__}))
#define CHOICE TAKES_B
#else
#define MIX(type, a, b, ...) __builtin_shuffle((type)(a), (type)(b), (type){__VA_ARGS__})
#define ARRANGE(type, a, b, ...) __builtin_shuffle((type)(a), (type){__VA_ARGS__})
#define CHOOSE MIX
#define CHOICE(i, n, period, bit) PICK(TAKES_B(i, n, period, bit), i, (i) % (n), n)
#endif

#define BY_SIZE(size, how, a, b, ...)                                                              \
    ((size) == 1   ? (vector)how(vector, a, b, EACH(16, __VA_ARGS__))                              \
     : (size) == 2 ? (vector)how(vector16, a, b, EACH(8, __VA_ARGS__))                             \
     : (size) == 4 ? (vector)how(vector32, a, b, EACH(4, __VA_ARGS__))                             \
                   : (vector)how(vector64, a, b, EACH(2, __VA_ARGS__)))

/* In each lane, a0 a1 a2 a3 and b0 b1 b2 b3 become a0 b0 a1 b1 and a2 b2 a3 b3. */
INLINE void zip(vector *low, vector *high, vector a, vector b, int size)
{
    *low = BY_SIZE(size, MIX, a, b, ZIP, 0);
    *high = BY_SIZE(size, MIX, a, b, ZIP, 1);
}

/* In each lane, element p comes from b if p modulo period has this bit, and otherwise from a. */
INLINE vector blend(vector a, vector b, int period, int bit, int size)
{
    return BY_SIZE(size, CHOOSE, a, b, CHOICE, period, bit);
}

/* In each lane, element p is the one at first + p * step, counting round the lane. */
INLINE vector pick_every(vector v, int step, int first, int size)
{
    return BY_SIZE(size, ARRANGE, v, v, EVERY, step, first);
}

#endif
