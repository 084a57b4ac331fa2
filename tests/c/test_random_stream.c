/* The stream is Philox4x32-10, is the same everywhere, and stays as released. */
#include "check.h"
#include "random/philox.h"

typedef enum { UNIFORM, NORMAL, INTEGERS, BERNOULLI, PERMUTATION } fill_kind;

typedef struct {
    fill_kind kind;
    fh_dtype dtype;
    uint64_t span;
    uint64_t pinned_hash;
} fill_case;

/* Stored generator states must replay in later releases, so no hash here may ever change. */
static const fill_case cases[] = {
    {UNIFORM, FH_FLOAT8_E4M3FN, 0, 0x59752da2b72d3ad4U},
    {UNIFORM, FH_FLOAT16, 0, 0x913e729b1207ab5aU},
    {UNIFORM, FH_BFLOAT16, 0, 0xb8dc46fccf89aa8dU},
    {UNIFORM, FH_FLOAT32, 0, 0x1ba0ca4ce97aed8bU},
    {UNIFORM, FH_FLOAT64, 0, 0xebf5963013d5cf90U},
    {NORMAL, FH_BFLOAT16, 0, 0x20383545e1f7000bU},
    {NORMAL, FH_FLOAT32, 0, 0xc1220021379d2d13U},
    {NORMAL, FH_FLOAT64, 0, 0x5eaf1d2ee065f5d9U},
    {INTEGERS, FH_INT8, 99, 0xf393f3d76cbf6c8dU},
    {INTEGERS, FH_FLOAT32, 255, 0xb3037869a48d108dU},
    {INTEGERS, FH_INT32, 9999999, 0x3476d23e15a7b560U},
    {INTEGERS, FH_INT64, 999999999, 0xa6eefc79a7502c87U},
    {INTEGERS, FH_INT64, INT64_MAX, 0xf809f40c5892eb5fU},
    {INTEGERS, FH_INT64, 7000000000000000000, 0xc4ab87867f0ebe36U},
    {BERNOULLI, FH_BOOL, 0, 0x2f23efadcbf36821U},
    {BERNOULLI, FH_FLOAT16, 0, 0x559f1415876a6275U},
    {PERMUTATION, FH_INT64, 0, 0xeffe721561204454U},
    {PERMUTATION, FH_FLOAT32, 0, 0x1bf23b4dc59d401bU},
};
enum { CASES = sizeof cases / sizeof *cases };

static const fh_rng some_draw = {0x0123456789abcdefU, 0x1fedcba98U};

static fh_status fill(const fill_case *c, const fh_view *dst, fh_error *err)
{
    switch (c->kind) {
    case UNIFORM:
        return fh_random_uniform(dst, -0.3, 1.7, some_draw, err);
    case NORMAL:
        return fh_random_normal(dst, 0.3, 1.7, some_draw, err);
    case INTEGERS:
        return fh_random_integers(dst, -7, c->span, some_draw, err);
    case BERNOULLI:
        return fh_random_bernoulli(dst, 0.3, some_draw, err);
    default:
        return fh_random_permutation(dst, some_draw, err);
    }
}

/* The caller frees the result. */
static uint8_t *fill_flat(const fill_case *c, int64_t count)
{
    uint8_t *bytes = malloc((size_t)count * fh_dtype_size(c->dtype));
    CHECK_OK(fill(c, &(fh_view){bytes, c->dtype, 1, .shape = &count}, &err));
    return bytes;
}

static void check_block(const uint32_t counter[4], const uint32_t key[2], const uint32_t answer[4])
{
    const uint64_t block = counter[0] | (uint64_t)counter[1] << 32;
    const uint64_t lane = block % FH_TILE_BLOCKS;
    const fh_rng draw = {key[0] | (uint64_t)key[1] << 32, counter[2] | (uint64_t)counter[3] << 32};
    uint32_t tile[4][FH_TILE_BLOCKS];
    FH_ISA_PICK(fh_philox)->read(tile, 1, &(fh_bit_source){draw, block - lane});
    for (int word = 0; word < 4; word++)
        CHECK_EQ(tile[word][lane], answer[word]);
}

/* The known answers of Random123, the authors' implementation. */
static void philox_gives_the_published_answers(void)
{
    static const struct {
        uint32_t counter[4], key[2], answer[4];
    } known[] = {
        {{0, 0, 0, 0}, {0, 0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
        {{~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
        {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
         {0xa4093822, 0x299f31d0},
         {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
    };
    for (int i = 0; i < 3; i++)
        check_block(known[i].counter, known[i].key, known[i].answer);
}

static void plain_philox(uint32_t c[4], uint32_t key0, uint32_t key1)
{
    for (int round = 0; round < 10; round++, key0 += 0x9e3779b9, key1 += 0xbb67ae85) {
        const uint64_t a = (uint64_t)c[0] * 0xd2511f53, b = (uint64_t)c[2] * 0xcd9e8d57;
        const uint32_t next[4] = {(uint32_t)(b >> 32) ^ c[1] ^ key0, (uint32_t)b,
                                  (uint32_t)(a >> 32) ^ c[3] ^ key1, (uint32_t)a};
        memcpy(c, next, sizeof next);
    }
}

static void every_lane_equals_the_plain_algorithm(void)
{
    enum { COUNT = 3 * FH_TILE_WORDS - 5 };
    uint32_t words[COUNT + 1] = {[COUNT] = 77};
    fh_random_bits(words, COUNT, some_draw);
    CHECK_EQ(words[COUNT], 77);
    for (uint32_t i = 0; i < COUNT; i++) {
        uint32_t block[4] = {i / FH_TILE_WORDS * FH_TILE_BLOCKS + i % FH_TILE_BLOCKS, 0,
                             (uint32_t)some_draw.offset, (uint32_t)(some_draw.offset >> 32)};
        plain_philox(block, (uint32_t)some_draw.seed, (uint32_t)(some_draw.seed >> 32));
        CHECK_EQ(words[i], block[i % FH_TILE_WORDS / FH_TILE_BLOCKS]);
    }
}

static void a_draw_advances_the_generator(void)
{
    fh_rng generator = {5, 8};
    CHECK_EQ(fh_rng_next(&generator).offset, 8);
    CHECK_EQ(fh_rng_next(&generator).offset, 20);
    CHECK_EQ(generator.seed, 5);
}

/* FNV-1a of a short fill and a long one, which a permutation makes in different ways. */
static uint64_t hash_fills(const fill_case *c)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (int64_t count = 1001; count < 1000000; count *= 201) {
        uint8_t *bytes = fill_flat(c, count);
        for (size_t i = 0; i < (size_t)count * fh_dtype_size(c->dtype); i++)
            hash = (hash ^ bytes[i]) * 0x100000001b3U;
        free(bytes);
    }
    return hash;
}

static void the_stream_is_pinned_at_every_thread_count(void)
{
    for (int threads = 1; threads <= 3; threads++) {
        fh_set_thread_count(threads);
        for (int i = 0; i < CASES; i++) {
            const uint64_t hash = hash_fills(&cases[i]);
            if (hash != cases[i].pinned_hash)
                FAIL("case %d on %d threads hashes to %#" PRIx64, i, threads, hash);
        }
    }
}

enum { MAX_RANK = 4, UNTOUCHED = 0xa5 };

/* Permuted, stepped and reversed. Returns the span in elements, and where element 0 lies in it. */
static int64_t scramble_strides(uint64_t *state, const fh_view *view, int64_t *strides,
                                int64_t *origin)
{
    int64_t span = 1;
    const int64_t start = random_between(state, 0, MAX_RANK);
    *origin = 0;
    for (int32_t k = view->rank - 1; k >= 0; k--) {
        const int64_t d = (k + start) % view->rank;
        strides[d] = span * random_between(state, 1, 4) / 4 + span * random_between(state, 0, 1);
        strides[d] = strides[d] < span ? span : strides[d];
        span = strides[d] * view->shape[d];
        if (random_between(state, 0, 4) == 0) {
            *origin += strides[d] * (view->shape[d] - 1);
            strides[d] = -strides[d];
        }
    }
    return span;
}

static void check_strided_fill(uint64_t *state, const fill_case *c)
{
    int64_t shape[MAX_RANK], strides[MAX_RANK], count = 1, origin = 0;
    fh_view dst = {NULL, c->dtype, (int32_t)random_between(state, 0, MAX_RANK), shape, strides, 0};
    const int64_t longest[] = {1, 400000, 900, 90, 30};
    for (int32_t d = 0; d < dst.rank; d++)
        count *= shape[d] = random_between(state, 1, random_between(state, 1, longest[dst.rank]));
    const size_t size = fh_dtype_size(c->dtype);
    const size_t bytes = (size_t)scramble_strides(state, &dst, strides, &origin) * size + 2;
    const size_t start = (size_t)origin * size + (size_t)random_between(state, 0, 1);

    uint8_t *found = malloc(bytes), *wanted = malloc(bytes), *flat = fill_flat(c, count);
    memset(found, UNTOUCHED, bytes);
    memset(wanted, UNTOUCHED, bytes);
    for (int64_t i = 0; i < count; i++) {
        int64_t at = 0;
        for (int64_t d = dst.rank - 1, rest = i; d >= 0; rest /= shape[d--])
            at += rest % shape[d] * strides[d];
        memcpy(wanted + start + at * (int64_t)size, flat + (size_t)i * size, size);
    }
    dst.data = found + start;
    CHECK_OK(fill(c, &dst, &err));
    CHECK(memcmp(found, wanted, bytes) == 0);
    free(found);
    free(wanted);
    free(flat);
}

static void values_follow_the_row_major_index_and_nothing_else_changes(void)
{
    uint64_t state = 1;
    for (int trial = 0; trial < 12 * CASES; trial++)
        check_strided_fill(&state, &cases[trial % CASES]);
}

static void a_short_fill_is_the_start_of_a_long_one(void)
{
    for (const fill_case *c = cases; c->kind != PERMUTATION; c++) {
        uint8_t *shorter = fill_flat(c, 700), *longer = fill_flat(c, 5000);
        CHECK(memcmp(shorter, longer, 700 * fh_dtype_size(c->dtype)) == 0);
        free(shorter);
        free(longer);
    }
}

static void a_negated_view_reads_the_same_values(void)
{
    float plain[600], negated[600];
    const int64_t count = 600;
    fh_view dst = {plain, FH_FLOAT32, 1, .shape = &count};
    CHECK_OK(fh_random_normal(&dst, 3, 1, some_draw, &err));
    dst.data = negated;
    dst.flags = FH_VIEW_NEGATE;
    CHECK_OK(fh_random_normal(&dst, 3, 1, some_draw, &err));
    for (int i = 0; i < count; i++)
        CHECK(negated[i] == -plain[i]);
}

int main(void)
{
    for (fh_isa isa = 0; isa < FH_ISA_COUNT && fh_cap_isa(isa) == isa; isa++) {
        RUN(philox_gives_the_published_answers);
        RUN(every_lane_equals_the_plain_algorithm);
        RUN(the_stream_is_pinned_at_every_thread_count);
    }
    RUN(a_draw_advances_the_generator);
    RUN(values_follow_the_row_major_index_and_nothing_else_changes);
    RUN(a_short_fill_is_the_start_of_a_long_one);
    RUN(a_negated_view_reads_the_same_values);
}
