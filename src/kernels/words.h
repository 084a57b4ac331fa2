/*
 * Most casts work on a block of 32-bit words, whatever the sizes of their items. These are the
 * ways in and out, where compilers miss the instructions made for it.
 */
#ifndef FH_KERNELS_WORDS_H
#define FH_KERNELS_WORDS_H

#include "kernels/cast.h"
#include "kernels/small_float.h"

enum { BLOCK = FH_CAST_BLOCK };

/* Extends integers of 1, 2 or 4 bytes. */
INLINE void read_words(u32 *restrict words, const void *restrict in, int size, bool is_signed)
{
#if FH_VECTOR_BYTES == 32
    UNROLL
    for (int i = 0; size < 4 && i < BLOCK; i += 8) {
        const __m128i few = size == 1 ? _mm_loadl_epi64((const void *)((const u8 *)in + i))
                                      : _mm_loadu_si128((const void *)((const u16 *)in + i));
        _mm256_storeu_si256(
            (void *)(words + i),
            size == 1 ? (is_signed ? _mm256_cvtepi8_epi32(few) : _mm256_cvtepu8_epi32(few))
                      : (is_signed ? _mm256_cvtepi16_epi32(few) : _mm256_cvtepu16_epi32(few)));
    }
    if (size < 4)
        return;
#endif
    for (int i = 0; i < BLOCK; i++) {
        if (size == 1)
            words[i] = is_signed ? (u32)((const i8 *)in)[i] : ((const u8 *)in)[i];
        else if (size == 2)
            words[i] = is_signed ? (u32)((const i16 *)in)[i] : ((const u16 *)in)[i];
        else
            words[i] = ((const u32 *)in)[i];
    }
}

INLINE void read_low_words(u32 *restrict words, const u64 *restrict in)
{
#if FH_VECTOR_BYTES == 32
    UNROLL
    for (int i = 0; i < BLOCK; i += 8) {
        const __m256 low = _mm256_shuffle_ps(_mm256_loadu_ps((const void *)(in + i)),
                                             _mm256_loadu_ps((const void *)(in + i + 4)), 0x88);
        _mm256_storeu_si256((void *)(words + i), _mm256_permute4x64_epi64((__m256i)low, 0xd8));
    }
#else
    for (int i = 0; i < BLOCK; i++)
        words[i] = (u32)in[i];
#endif
}

/* The words must fit in size bytes, unsigned. */
INLINE void write_words(void *restrict out, const u32 *restrict words, int size)
{
#if FH_VECTOR_BYTES == 32
    if (size < 4) {
        const __m256i_u *v = (const void *)words;
        const __m256i low = _mm256_packus_epi32(v[0], v[1]), high = _mm256_packus_epi32(v[2], v[3]);
        if (size == 1) {
            const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
            _mm256_storeu_si256(out,
                                _mm256_permutevar8x32_epi32(_mm256_packus_epi16(low, high), order));
        } else {
            _mm256_storeu_si256(out, _mm256_permute4x64_epi64(low, 0xd8));
            _mm256_storeu_si256((__m256i_u *)out + 1, _mm256_permute4x64_epi64(high, 0xd8));
        }
        return;
    }
#endif
    for (int i = 0; i < BLOCK; i++) {
        if (size == 1)
            ((u8 *)out)[i] = (u8)words[i];
        else if (size == 2)
            ((u16 *)out)[i] = (u16)words[i];
        else
            ((u32 *)out)[i] = words[i];
    }
}

/* Truncates. Where that does not fit in 32 bits, only the lowest byte is defined: it is 0. */
INLINE void truncate_to_words(u32 *restrict words, const f32 *restrict in)
{
#if FH_VECTOR_BYTES == 32
    UNROLL
    for (int i = 0; i < BLOCK; i += 8)
        _mm256_storeu_si256((void *)(words + i),
                            _mm256_cvttps_epi32(_mm256_loadu_ps((const void *)(in + i))));
#else
    for (int i = 0; i < BLOCK; i++)
        words[i] = (uint32_t)(int32_t)(__builtin_fabsf(in[i]) < 0x1p31F ? in[i] : 0);
#endif
}

#if defined(__F16C__)

INLINE void f32_from_f16_block(f32 *restrict out, const u16 *restrict in)
{
    UNROLL
    for (int i = 0; i < BLOCK; i += 8)
        _mm256_storeu_ps((void *)(out + i),
                         _mm256_cvtph_ps(_mm_loadu_si128((const void *)(in + i))));
}

INLINE void f16_from_f32_block(u16 *restrict out, const f32 *restrict in)
{
    UNROLL
    for (int i = 0; i < BLOCK; i += 8)
        _mm_storeu_si128((void *)(out + i), _mm256_cvtps_ph(_mm256_loadu_ps((const void *)(in + i)),
                                                            _MM_FROUND_TO_NEAREST_INT));
}

#else

#if defined(__aarch64__)
typedef ANYWHERE __fp16 f16;
#define WIDEN_FLOAT16(out, in) (*(out) = *(const f16 *)(in))
#define NARROW_FLOAT16(out, in) (*(f16 *)(out) = (__fp16) * (in))
#else
#define WIDEN_FLOAT16(out, in) (*(out) = widen_float16(*(in)))
#define NARROW_FLOAT16(out, in) (*(out) = (u16)narrow(*(in), FLOAT16))
#endif

INLINE void f32_from_f16_block(f32 *restrict out, const u16 *restrict in)
{
    for (int i = 0; i < BLOCK; i++)
        WIDEN_FLOAT16(out + i, in + i);
}

INLINE void f16_from_f32_block(u16 *restrict out, const f32 *restrict in)
{
    for (int i = 0; i < BLOCK; i++)
        NARROW_FLOAT16(out + i, in + i);
}

#endif

#endif
