/* Random copies against a plain loop, in every way that this host can run them. */
#include "copy/box.h"
#include "copy_model.h"

static void check_random_copy(uint64_t *seed, int64_t bytes, bool overlapping)
{
    const fh_cast cast = random_cast(seed);
    int64_t shape[TEST_RANK];
    const int32_t rank = random_shape(seed, 1 + bytes / (int64_t)fh_dtype_size(cast.dst), shape);
    test_view dst, src;
    lay_out_randomly(seed, &dst, cast.dst, rank, shape, false);
    lay_out_randomly(seed, &src, cast.src, rank, shape, true);
    (one_in(seed, 2) ? &dst : &src)->view.flags = cast.flags;
    if (overlapping) {
        const int64_t shift = one_in(seed, 4) ? 0 : random_between(seed, 0, dst.span - 1);
        fenced memory = make_fenced(seed, (size_t)(dst.span + src.span));
        dst.view.data = memory.bytes + dst.offset;
        src.view.data = memory.bytes + shift + src.offset;
        check_copy(&dst.view, &src.view, &memory);
        free_fenced(&memory);
        return;
    }
    fenced written = give_memory(seed, &dst), read = give_memory(seed, &src);
    CHECK_EQ(
        mprotect(read.mapping + getpagesize(), read.mapped - 2 * (size_t)getpagesize(), PROT_READ),
        0);
    check_copy(&dst.view, &src.view, &written);
    free_fenced(&written);
    free_fenced(&read);
}

static void small_copies_match_a_plain_loop(void)
{
    uint64_t seed = 1;
    for (int i = 0; i < scaled(4000); i++)
        check_random_copy(&seed, INT64_C(1) << random_between(&seed, 2, 14), false);
}

static void copies_of_many_tiles_and_threads_match_a_plain_loop(void)
{
    uint64_t seed = 2;
    for (int i = 0; i < scaled(300); i++) {
        fh_set_thread_count(1 + i % 5);
        check_random_copy(&seed, INT64_C(1) << random_between(&seed, 16, 20), false);
    }
    fh_set_thread_count(0);
}

static void an_overlapping_source_is_read_first(void)
{
    uint64_t seed = 3;
    for (int i = 0; i < scaled(1000); i++)
        check_random_copy(&seed, INT64_C(1) << random_between(&seed, 2, i % 100 ? 10 : 18), true);
}

/* Each kernel has its own edge, so try every size up to a few vectors. */
static void every_small_matrix_transposes(void)
{
    uint64_t seed = 4;
    for (int64_t size = 1; size <= 8; size *= 2) {
        for (int64_t rows = 2; rows <= 160 / size; rows += rows < 34 ? 1 : 31) {
            for (int64_t columns = 2; columns <= 160 / size; columns += columns < 34 ? 1 : 31) {
                fenced written = make_fenced(&seed, (size_t)(rows * columns * size));
                fenced read = make_fenced(&seed, written.size);
                const int64_t shape[] = {rows, columns}, strides[] = {1, rows};
                check_copy(&(fh_view){written.bytes, FH_OPAQUE(size), 2, shape, NULL, 0},
                           &(fh_view){read.bytes, FH_OPAQUE(size), 2, shape, strides, 0}, &written);
                free_fenced(&written);
                free_fenced(&read);
            }
        }
    }
}

/* Pixels adjoin in runs, as a filter's do in FRACTAL_Z; a run may or may not be whole lanes. */
static void runs_of_pixels_are_split_and_woven(void)
{
    uint64_t seed = 7;
    for (int64_t size = 1; size <= 8; size *= 2) {
        for (int64_t channels = 2; channels <= 10; channels++) {
            for (int64_t run = 2; run <= 48; run += run < 8 ? 1 : 8) {
                const int64_t shape[] = {channels, 11, run};
                const int64_t pixels[] = {1, (run + 1) * channels, channels};
                fenced planar = make_fenced(&seed, (size_t)(channels * 11 * run * size));
                fenced woven = make_fenced(&seed, (size_t)((11 * pixels[1] - channels) * size));
                const fh_view a = {planar.bytes, FH_OPAQUE(size), 3, shape, NULL, 0};
                const fh_view b = {woven.bytes, FH_OPAQUE(size), 3, shape, pixels, 0};
                check_copy(&a, &b, &planar);
                fill_randomly(&seed, planar.bytes, planar.size);
                check_copy(&b, &a, &woven);
                free_fenced(&planar);
                free_fenced(&woven);
            }
        }
    }
}

/* These read whole vectors that span the gaps, and must stop at the last element. */
static void every_short_step_gathers(void)
{
    uint64_t seed = 6;
    for (int64_t size = 1; size <= 8; size *= 2) {
        for (int64_t step = -1; step <= 5; step++) {
            for (int64_t count = 1; count <= 300; count += 1 + count / 70) {
                fenced written = make_fenced(&seed, (size_t)(count * size));
                fenced read = make_fenced(&seed, (size_t)(((count - 1) * llabs(step) + 1) * size));
                char *first = read.bytes + (step < 0 ? read.size - size : 0);
                check_copy(&(fh_view){written.bytes, FH_OPAQUE(size), 1, &count, NULL, 0},
                           &(fh_view){first, FH_OPAQUE(size), 1, &count, &step, 0}, &written);
                free_fenced(&written);
                free_fenced(&read);
            }
        }
    }
}

/* The box is the front of a view whose last dimension is longer by the padding. */
static void check_padded_box(uint64_t *seed, int64_t bytes)
{
    const fh_cast cast = random_cast(seed);
    const int64_t dst_size = (int64_t)fh_dtype_size(cast.dst),
                  src_size = (int64_t)fh_dtype_size(cast.src);
    const int64_t padded =
        one_in(seed, 4) ? random_between(seed, 1, 300) : 8 << random_between(seed, 0, 2);
    const int64_t real = random_between(seed, 1, padded);
    const bool has_source = !one_in(seed, 4);
    int64_t shape[TEST_RANK + 1];
    int32_t rank = random_shape(seed, 1 + bytes / dst_size / padded, shape);
    rank = rank < TEST_RANK ? rank + 1 : rank;
    test_view whole, src;
    shape[rank - 1] = padded;
    do
        lay_out_randomly(seed, &whole, cast.dst, rank, shape, false);
    while (whole.strides[rank - 1] != 1);
    shape[rank - 1] = real;
    lay_out_randomly(seed, &src, cast.src, rank, shape, true);
    fenced written = give_memory(seed, &whole), read = give_memory(seed, &src);
    const fh_view dst = {whole.view.data, cast.dst, rank, shape, whole.strides, cast.flags};

    char *before = duplicate(&written), *expected = duplicate(&written);
    for (int64_t i = 0, count = count_of(&whole.view); i < count; i++)
        memset(expected + (element_of(&whole.view, &whole.view, i) - written.bytes), 0,
               (size_t)dst_size);
    const fh_view model_dst = moved(&dst, written.bytes, expected);
    if (has_source)
        model_copy(&model_dst, &src.view);
    fh_dim dims[TEST_RANK];
    for (int32_t d = 0; d < rank; d++)
        dims[d] = (fh_dim){shape[d], whole.strides[d] * dst_size, src.strides[d] * src_size};
    const fh_box box = {dst.data, has_source ? src.view.data : NULL, rank, dims, padded - real};
    for (int way = 0; select_way(way); way++) {
        memcpy(written.bytes, before, written.size);
        fh_copy_boxes(&box, 1, cast);
        if (!holds(&written, expected, &dst, cast.dst != cast.src || cast.flags)) {
            print_view("dst", &dst);
            print_view(has_source ? "src" : "unused", &src.view);
            FAIL("wrong bytes in way %d, padded to %" PRId64, way, padded);
        }
    }
    free(before);
    free(expected);
    free_fenced(&written);
    free_fenced(&read);
}

static void boxes_are_padded_and_filled_with_zeros(void)
{
    uint64_t seed = 5;
    for (int i = 0; i < scaled(1500); i++)
        check_padded_box(&seed, INT64_C(1) << random_between(&seed, 4, i % 10 ? 14 : 19));
}

int main(void)
{
    RUN(every_small_matrix_transposes);
    RUN(runs_of_pixels_are_split_and_woven);
    RUN(every_short_step_gathers);
    RUN(small_copies_match_a_plain_loop);
    RUN(copies_of_many_tiles_and_threads_match_a_plain_loop);
    RUN(an_overlapping_source_is_read_first);
    RUN(boxes_are_padded_and_filled_with_zeros);
    return 0;
}
