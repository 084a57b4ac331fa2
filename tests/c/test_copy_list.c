/* Lists of copies and flattening, against copying each pair in turn with a plain loop. */
#include "copy_model.h"

enum { MOST_PAIRS = 300 };

typedef struct {
    size_t count;
    test_view dsts[MOST_PAIRS], srcs[MOST_PAIRS];
    fh_view dst_views[MOST_PAIRS], src_views[MOST_PAIRS];
    fenced memory;
} pair_list;

static pair_list list;

static void lay_out_pair(uint64_t *seed, size_t i, fh_cast cast, int64_t bytes)
{
    int64_t shape[TEST_RANK] = {0};
    const int64_t budget = 1 + random_between(seed, 0, bytes) / (int64_t)fh_dtype_size(cast.dst);
    const int32_t rank = random_shape(seed, budget, shape);
    lay_out_randomly(seed, &list.dsts[i], cast.dst, rank, shape, false);
    lay_out_randomly(seed, &list.srcs[i], cast.src, rank, shape, true);
    if (rank > 0 && one_in(seed, 20))
        list.dsts[i].shape[0] = list.srcs[i].shape[0] = 0;
    list.srcs[i].view.flags = cast.flags;
}

/* All the views lie in one memory: one after another, or anywhere. */
static void place_views(uint64_t *seed, bool tangled)
{
    int64_t total = 0;
    for (size_t i = 0; i < list.count; i++)
        total += list.dsts[i].span + list.srcs[i].span;
    list.memory = make_fenced(seed, (size_t)total);
    for (int64_t i = 0, next = 0; i < 2 * (int64_t)list.count; i++) {
        test_view *t = i % 2 ? &list.dsts[i / 2] : &list.srcs[i / 2];
        const bool strays = tangled && one_in(seed, 3);
        t->view.data =
            list.memory.bytes + t->offset + (strays ? random_between(seed, 0, next) : next);
        next += t->span;
        *(i % 2 ? &list.dst_views[i / 2] : &list.src_views[i / 2]) = t->view;
    }
}

/* With NaNs, whose bits a cast may choose, a later pair could read anything. */
static fh_cast cast_without_nans(uint64_t *seed)
{
    const fh_cast cast = random_cast(seed);
    const bool is_exact = cast.dst == cast.src || fh_dtypes[cast.src].kind == FH_KIND_INTEGER;
    return (fh_cast){is_exact ? cast.dst : cast.src, cast.src, 0};
}

static void check_random_list(uint64_t *seed, int64_t bytes, bool tangled)
{
    list.count = (size_t)random_between(seed, 1, bytes < 256 ? MOST_PAIRS : 12);
    for (size_t i = 0; i < list.count; i++)
        lay_out_pair(seed, i, cast_without_nans(seed), bytes);
    place_views(seed, tangled);

    char *before = duplicate(&list.memory), *expected = duplicate(&list.memory);
    for (size_t i = 0; i < list.count; i++) {
        const fh_view dst = moved(&list.dst_views[i], list.memory.bytes, expected);
        const fh_view src = moved(&list.src_views[i], list.memory.bytes, expected);
        model_copy(&dst, &src);
    }
    for (int way = 0; select_way(way); way++) {
        memcpy(list.memory.bytes, before, list.memory.size);
        CHECK_OK(fh_copy_list(list.dst_views, list.src_views, list.count, &err));
        CHECK_EQ(memcmp(list.memory.bytes, expected, list.memory.size), 0);
    }
    free(before);
    free(expected);
    free_fenced(&list.memory);
}

static void each_pair_is_judged_alone_and_in_order(void)
{
    uint64_t seed = 1;
    for (int i = 0; i < scaled(200); i++) {
        fh_set_thread_count(1 + i % 3);
        check_random_list(&seed, INT64_C(1) << (i % 5 ? random_between(&seed, 4, 12) : 17), i % 2);
    }
    fh_set_thread_count(0);
}

static void check_random_flatten(uint64_t *seed, int64_t bytes, bool in_place)
{
    const fh_cast cast = cast_without_nans(seed);
    list.count = (size_t)random_between(seed, 1, 12);
    for (size_t i = 0; i < list.count; i++)
        lay_out_pair(seed, i, cast, bytes);
    place_views(seed, false);
    int64_t offsets[MOST_PAIRS + 1];
    CHECK_OK(fh_flat_offsets(list.src_views, list.count, offsets, &err));

    const int64_t size = (int64_t)fh_dtype_size(cast.dst);
    fenced expected = make_fenced(seed, (size_t)(offsets[list.count] * size));
    for (int64_t i = 0, start = 0; i < (int64_t)list.count; i++) {
        const fh_view *part = &list.src_views[i];
        CHECK_EQ(offsets[i], start);
        model_copy(
            &(fh_view){expected.bytes + start * size, cast.dst, part->rank, part->shape, NULL, 0},
            part);
        start += count_of(part);
    }
    fenced apart = make_fenced(seed, expected.size);
    char *flat = in_place ? list.memory.bytes : apart.bytes;
    CHECK_OK(fh_flatten(&(fh_view){flat, cast.dst, 1, &offsets[list.count], NULL, 0},
                        list.src_views, list.count, &err));
    CHECK_EQ(memcmp(flat, expected.bytes, expected.size), 0);
    free_fenced(&apart);
    free_fenced(&expected);
    free_fenced(&list.memory);
}

static void flatten_concatenates_even_over_its_own_parts(void)
{
    uint64_t seed = 2;
    for (int i = 0; i < scaled(300); i++)
        check_random_flatten(&seed, INT64_C(1) << random_between(&seed, 4, 17), i % 2);
}

int main(void)
{
    RUN(each_pair_is_judged_alone_and_in_order);
    RUN(flatten_concatenates_even_over_its_own_parts);
    return 0;
}
