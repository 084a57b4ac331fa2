/* Every pair of dtypes, on every level, over the values where casts go wrong. */
#include "copy_model.h"

enum { COUNT = 1 << 16, WIDEST = 16 };

static char source[COUNT * WIDEST], expected[COUNT * WIDEST], found[COUNT * WIDEST];

/* Counts through the top 16 bits. The rest are zeros or ones, as around a tie, or random. */
static uint64_t awkward_bits(uint64_t *seed, int64_t i, int bits)
{
    if (bits <= 16)
        return (uint64_t)i;
    const uint64_t tails[] = {0, 1, UINT64_MAX, next_random(seed)};
    const uint64_t tail = tails[next_random(seed) % 4] << random_between(seed, 0, bits - 17);
    const uint64_t value = (uint64_t)i << (bits - 16) | (tail & UINT64_MAX >> (80 - bits));
    return i % 4 == 3 ? (uint64_t)((int64_t)(value << (64 - bits)) >> i / 4 % 64) : value;
}

static void fill_source(uint64_t *seed, fh_dtype dtype)
{
    const size_t size = fh_dtype_size(fh_dtypes[dtype].real);
    for (size_t i = 0; i < COUNT * fh_dtype_size(dtype) / size; i++) {
        const uint64_t bits = awkward_bits(seed, (int64_t)i % COUNT, 8 * (int)size);
        memcpy(source + i * size, &bits, size);
    }
}

static void check_cast(fh_dtype to, fh_dtype from)
{
    const int64_t count = fh_dtype_size(from) == 1 ? 256 : COUNT;
    const size_t size = fh_dtype_size(to);
    const fh_view src = {source, from, 1, &count, NULL, 0};
    model_copy(&(fh_view){expected, to, 1, &count, NULL, 0}, &src);
    for (fh_isa isa = FH_ISA_GENERIC; fh_cap_isa(isa) == isa; isa++) {
        memset(found, 0x55, (size_t)count * size);
        CHECK_OK(fh_copy(&(fh_view){found, to, 1, &count, NULL, 0}, &src, &err));
        for (int64_t i = 0; i < count; i++) {
            if (!same_item(found + i * size, expected + i * size, to))
                FAIL("%s item %" PRId64 " is wrong as %s on %s", fh_dtype_name(from), i,
                     fh_dtype_name(to), fh_isa_name(isa));
        }
    }
}

static void every_cast_matches_the_model(void)
{
    uint64_t seed = 1;
    for (fh_dtype from = 0; from < FH_DTYPE_COUNT; from++) {
        fill_source(&seed, from);
        for (fh_dtype to = 0; to < FH_DTYPE_COUNT; to++)
            check_cast(to, from);
    }
}

int main(void)
{
    RUN(every_cast_matches_the_model);
    return 0;
}
