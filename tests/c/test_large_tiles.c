/* The limits of tiles and streams, which random copies of a megabyte seldom reach. */
#include "copy/check.h"
#include "copy/tiles.h"
#include "copy_model.h"

/* Such a job writes the end of each thread's share through the cache. */
static void a_widening_copy_streams_in_part(void)
{
    uint64_t seed = 8;
    for (int64_t columns = 3001; columns < 3005; columns++) {
        const int64_t shape[] = {150, columns}, strides[] = {columns % 2 * (columns + 5), 1};
        fenced written = make_fenced(&seed, (size_t)(150 * columns * 4));
        fenced read = make_fenced(&seed, (size_t)(149 * strides[0] + columns));
        const fh_view dst = {written.bytes, FH_INT32, 2, shape, NULL, 0};
        const fh_view src = {read.bytes, FH_INT8, 2, shape, strides, 0};
        const fh_traffic traffic = {(int64_t)read.size, (int64_t)written.size};
        char *expected = expected_after(&dst, &src, &written);
        fh_set_streaming_threshold(600000);
        CHECK(fh_should_stream(traffic) && fh_percent_to_cache(traffic) > 0);
        CHECK_OK(fh_copy(&dst, &src, &err));
        fh_set_streaming_threshold(0);
        CHECK(holds(&written, expected, &dst, false));
        free(expected);
        free_fenced(&written);
        free_fenced(&read);
    }
}

/* A matrix of pixels, with sides up to where a tile's last block is at its longest. */
static void random_pixels(uint64_t *seed, fh_cast cast, int64_t most_bytes, int64_t shape[3])
{
    const int64_t item = fh_max(fh_item_size(cast.dst), fh_item_size(cast.src));
    shape[2] =
        one_in(seed, 2) ? random_between(seed, 1, 3) : random_between(seed, 1, 1 + 255 / item);
    do {
        shape[0] = random_between(seed, 2, one_in(seed, 2) ? 100 : 3200);
        shape[1] = random_between(seed, 2, one_in(seed, 2) ? 100 : 3200);
    } while (shape[0] * shape[1] * shape[2] * item > most_bytes);
}

static bool skew_stays_inside(const fh_tiling *t)
{
    return (t->across.blocks - 1) * t->across.block + t->skew <= t->across.size;
}

static void every_tiling_fits_its_scratch_and_its_tensor(void)
{
    uint64_t seed = 9;
    char *scratch = fh_thread_scratch();
    for (int i = 0; i < scaled(60000); i++) {
        const fh_cast cast = random_cast(&seed);
        int64_t shape[TEST_RANK];
        random_pixels(&seed, cast, INT64_MAX, shape);
        const int32_t rank = i % 3 ? 3 : random_shape(&seed, INT64_C(1) << (8 + i % 19), shape);
        test_view dst, src;
        lay_out_randomly(&seed, &dst, cast.dst, rank, shape, false);
        lay_out_randomly(&seed, &src, cast.src, rank, shape, true);
        if (i % 3 == 1) {
            dst.view.strides = NULL;
            src.view.shape = shape;
            src.view.strides = src.strides;
            memcpy(src.strides, (int64_t[]){shape[2], shape[0] * shape[2], 1}, 3 * sizeof(int64_t));
        }
        fh_dim dims[TEST_RANK];
        const fh_box box = fh_box_between(&dst.view, &src.view, dims);
        const fh_share share = {.end = 1, .whole = 1 + one_in(&seed, 2), .streaming = i % 2};
        fh_arena room = {scratch, scratch + FH_SCRATCH_BYTES};
        fh_plan plan;
        fh_plan_box(&plan, &box, cast);
        if (!fh_plan_wants_tiles(&plan, &share))
            continue;
        if (!fh_plan_tiles(&plan, scratch + (one_in(&seed, 2) ? 16 : 0), &share, &room) ||
            !skew_stays_inside(&plan.tiles->tiling)) {
            print_view("dst", &dst.view);
            print_view("src", &src.view);
            FAIL("the tiles do not fit");
        }
    }
}

static void check_turned_pixels(uint64_t *seed, fh_cast cast, const int64_t shape[3])
{
    const int64_t count = shape[0] * shape[1] * shape[2],
                  strides[] = {shape[2], shape[0] * shape[2], 1};
    fenced written = make_fenced(seed, (size_t)(count * fh_item_size(cast.dst)));
    fenced read = make_fenced(seed, (size_t)(count * fh_item_size(cast.src)));
    check_copy(&(fh_view){written.bytes, cast.dst, 3, shape, NULL, cast.flags},
               &(fh_view){read.bytes, cast.src, 3, shape, strides, 0}, &written);
    free_fenced(&written);
    free_fenced(&read);
}

/* One thread takes the largest tiles. */
static void tiles_that_were_cut_to_fit_match_a_plain_loop(void)
{
    uint64_t seed = 10;
    fh_set_thread_count(1);
    check_turned_pixels(&seed, (fh_cast){FH_UINT8, FH_BOOL, 0}, (int64_t[]){95, 95, 127});
    check_turned_pixels(&seed, (fh_cast){FH_UINT8, FH_UINT8, 0}, (int64_t[]){64, 64, 255});
    check_turned_pixels(&seed, (fh_cast){FH_FLOAT32, FH_UINT8, 0}, (int64_t[]){153, 598, 3});
    check_turned_pixels(&seed, (fh_cast){FH_FLOAT64, FH_UINT8, 0}, (int64_t[]){200, 1175, 1});
    check_turned_pixels(&seed, (fh_cast){FH_INT8, FH_FLOAT32, 0}, (int64_t[]){380, 1500, 1});
    for (int i = 0; i < scaled(30); i++) {
        const fh_cast cast = {random_dtype(&seed), random_dtype(&seed), 0};
        int64_t shape[3];
        random_pixels(&seed, cast, 3 << 20, shape);
        check_turned_pixels(&seed, cast, shape);
    }
    fh_set_thread_count(0);
}

/* So few bytes come of a block of such items that the next cache line may lie beyond the row. */
static void a_sharply_narrowing_transpose_stays_in_its_rows(void)
{
    uint64_t seed = 11;
    for (int64_t columns = 520; columns < 600; columns += 3) {
        const int64_t shape[] = {33, columns}, strides[] = {1, 35};
        fenced written = make_fenced(&seed, (size_t)(33 * columns));
        fenced read = make_fenced(&seed, (size_t)(35 * columns - 2) * 16);
        check_copy(&(fh_view){written.bytes, FH_UINT8, 2, shape, NULL, 0},
                   &(fh_view){read.bytes, FH_COMPLEX128, 2, shape, strides, 0}, &written);
        free_fenced(&written);
        free_fenced(&read);
    }
}

int main(void)
{
    RUN(a_widening_copy_streams_in_part);
    RUN(every_tiling_fits_its_scratch_and_its_tensor);
    RUN(tiles_that_were_cut_to_fit_match_a_plain_loop);
    RUN(a_sharply_narrowing_transpose_stays_in_its_rows);
    return 0;
}
