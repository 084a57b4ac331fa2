/* Full products of 32-bit lanes, which compilers do not find by themselves. For *.isa.c files. */
#ifndef FH_RANDOM_MULTIPLY_H
#define FH_RANDOM_MULTIPLY_H

#include <stdint.h>

#if defined(__aarch64__)
#include <arm_neon.h>
#elif defined(__x86_64__)
#include <immintrin.h>
#endif

typedef uint32_t words __attribute__((vector_size(FH_VECTOR_BYTES)));

enum { LANES = FH_VECTOR_BYTES / 4 };

/* Lists f(0), f(4) and so on, for each group of four lanes. */
#if FH_VECTOR_BYTES == 16
#define EACH_QUAD(f) f(0)
#elif FH_VECTOR_BYTES == 32
#define EACH_QUAD(f) f(0), f(4)
#else
#define EACH_QUAD(f) f(0), f(4), f(8), f(12)
#endif

/* The halves of 64-bit products. Their lanes are permuted by reorder, which is its own inverse. */
typedef struct {
    words high, low;
} products;

#if defined(__aarch64__) && FH_VECTOR_BYTES == 16

static inline words reorder(words x)
{
    return x;
}

static inline products multiply(words x, uint32_t factor)
{
    const words first = (words)vmull_n_u32(vget_low_u32(x), factor);
    const words second = (words)vmull_high_n_u32(x, factor);
    return (products){vuzp2q_u32(first, second), vuzp1q_u32(first, second)};
}

#else

typedef uint64_t pairs __attribute__((vector_size(FH_VECTOR_BYTES)));
/* x86 has a shuffle that takes two lanes from each operand, but only for floats. */
typedef float floats __attribute__((vector_size(FH_VECTOR_BYTES)));

#define EVEN_FIRST(q) (q), (q) + 2, (q) + 1, (q) + 3
#define LOW_HALVES(q) (q), (q) + 2, LANES + (q), LANES + (q) + 2
#define HIGH_HALVES(q) LOW_HALVES((q) + 1)

static inline words reorder(words x)
{
    return __builtin_shufflevector(x, x, EACH_QUAD(EVEN_FIRST));
}

static inline floats multiply_even_lanes(pairs x, uint32_t factor)
{
#if FH_VECTOR_BYTES == 64 && defined(__AVX512F__)
    return (floats)_mm512_mul_epu32((__m512i)x, _mm512_set1_epi64(factor));
#elif FH_VECTOR_BYTES == 32 && defined(__AVX2__)
    return (floats)_mm256_mul_epu32((__m256i)x, _mm256_set1_epi64x(factor));
#elif FH_VECTOR_BYTES == 16 && defined(__x86_64__)
    return (floats)_mm_mul_epu32((__m128i)x, _mm_set1_epi64x(factor));
#else
    return (floats)((x & UINT32_MAX) * factor);
#endif
}

static inline products multiply(words x, uint32_t factor)
{
    const floats even = multiply_even_lanes((pairs)x, factor);
    const floats odd = multiply_even_lanes((pairs)x >> 32, factor);
    return (products){(words)__builtin_shufflevector(even, odd, EACH_QUAD(HIGH_HALVES)),
                      (words)__builtin_shufflevector(even, odd, EACH_QUAD(LOW_HALVES))};
}

#endif

#endif
