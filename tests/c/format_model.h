/* The formats as plain formulas, one element at a time, sharing no code with the library. */
#ifndef FH_TESTS_FORMAT_MODEL_H
#define FH_TESTS_FORMAT_MODEL_H

#include "check.h"

static inline int64_t ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

/* Where element i of the image lies in storage, in elements. */
static inline int64_t model_offset(const fh_layout *layout, int64_t i)
{
    const int64_t *shape = layout->shape, c0 = layout->c0;
    if (!fh_layout_is_blocked(layout))
        return i;
    if (fh_format_base(layout->format) == FH_FORMAT_ND) {
        const int64_t M = shape[layout->rank - 2], K = shape[layout->rank - 1];
        const int64_t k = i % K, m = i / K % M, b = i / K / M;
        return ((b * ceil_div(K, c0) + k / c0) * 16 * ceil_div(M, 16) + m) * c0 + k % c0;
    }
    int64_t N = 1, C = shape[0], D = 1, H = 1, W = 1;
    if (layout->rank >= 4) {
        N = shape[0], C = shape[1], H = shape[layout->rank - 2], W = shape[layout->rank - 1];
        D = layout->rank == 5 ? shape[2] : 1;
    } else {
        H = layout->rank > 1 ? shape[1] : 1, W = layout->rank > 2 ? shape[2] : 1;
    }
    const int64_t w = i % W, h = i / W % H, d = i / W / H % D;
    const int64_t c = i / W / H / D % C, n = i / W / H / D / C;
    if (layout->format == FH_FORMAT_NDHWC)
        return (((n * D + d) * H + h) * W + w) * C + c;
    const int64_t C1 = ceil_div(C, c0), Np = 16 * ceil_div(N, 16);
    if (layout->format == FH_FORMAT_NC1HWC0 || layout->format == FH_FORMAT_NDC1HWC0)
        return ((((n * D + d) * C1 + c / c0) * H + h) * W + w) * c0 + c % c0;
    return ((((d * C1 + c / c0) * H + h) * W + w) * Np + n) * c0 + c % c0;
}

/* Writes the image's elements into storage, and leaves its padding alone. */
static inline void model_scatter(uint8_t *storage, const fh_layout *layout, const uint8_t *image)
{
    const int64_t size = layout->item_size;
    for (int64_t i = 0; i < layout->image_bytes / size; i++)
        memcpy(storage + model_offset(layout, i) * size, image + i * size, (size_t)size);
}

static inline void model_gather(uint8_t *image, const fh_layout *layout, const uint8_t *storage)
{
    const int64_t size = layout->item_size;
    for (int64_t i = 0; i < layout->image_bytes / size; i++)
        memcpy(image + i * size, storage + model_offset(layout, i) * size, (size_t)size);
}

static inline uint8_t *zero_bytes(int64_t count)
{
    uint8_t *bytes = calloc(count ? (size_t)count : 1, 1);
    CHECK(bytes);
    return bytes;
}

static inline uint8_t *random_bytes(uint64_t *seed, int64_t count)
{
    uint8_t *bytes = zero_bytes(count);
    for (int64_t i = 0; i < count; i += 8) {
        const uint64_t bits = next_random(seed);
        memcpy(bytes + i, &bits, (size_t)(count - i < 8 ? count - i : 8));
    }
    return bytes;
}

#define PICK(seed, array) ((array)[next_random(seed) % (sizeof(array) / sizeof(array)[0])])

/* A blocked layout of up to about most_elements, with sizes on and around the blocks' edges. */
static inline void random_layout(uint64_t *seed, size_t item_size, int64_t most_elements,
                                 fh_layout *layout)
{
    static const fh_format formats[] = {3, 3, 4, 4, 27, 29, 29, 29, 29, 32, 33, 50, 51, 52, 53, 54};
    static const int64_t sizes[] = {1, 1, 2, 3, 3, 4, 5, 7, 9, 15, 16, 17, 20, 32, 33, 48, 70, 131};
    static const int32_t c0s[] = {0, 0, 0, 0, 1, 2, 3, 4, 8, 16, 32, 64};
    const fh_format format = PICK(seed, formats), base = fh_format_base(format);
    const int32_t rank = base == FH_FORMAT_NCDHW
                             ? 5
                             : (int32_t)random_between(seed, base == FH_FORMAT_ND ? 2 : 1, 4);
    int64_t shape[5], count;
    do {
        count = 1;
        for (int32_t d = 0; d < rank; d++)
            count *= shape[d] = PICK(seed, sizes);
    } while (count > most_elements);
    const int32_t c0 = format < FH_FORMAT_FRACTAL_NZ_C0_16 ? PICK(seed, c0s) : 0;
    CHECK_OK(fh_layout_init(layout, format, item_size, rank, shape, c0, &err));
}

/* Runs test at each level that the host has. */
static inline void on_every_isa(void (*test)(void))
{
    for (fh_isa isa = FH_ISA_GENERIC; isa < FH_ISA_COUNT; isa++) {
        if (fh_cap_isa(isa) == isa)
            test();
    }
}

#endif
