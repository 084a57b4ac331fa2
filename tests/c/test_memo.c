/* A remembered plan must do at new addresses what a fresh one would, and serve no other request. */
#include "copy/memo.h"
#include "copy_model.h"
#include "format_model.h"

static void check_once(const fh_view *dst, const fh_view *src, const fenced *memory, bool repeats)
{
    char *expected = expected_after(dst, src, memory);
    if (repeats)
        CHECK(fh_repeat(&(fh_request){dst, src, {.verb = FH_COPYING}}));
    else
        CHECK_OK(fh_copy(dst, src, &err));
    if (!holds(memory, expected, dst, dst->dtype != src->dtype || dst->flags != src->flags)) {
        print_view("dst", dst);
        print_view("src", src);
        FAIL("wrong bytes");
    }
    free(expected);
}

static void check_in_new_memory(uint64_t *seed, test_view *dst, test_view *src, bool repeats)
{
    fenced written = give_memory(seed, dst), read = give_memory(seed, src);
    check_once(&dst->view, &src->view, &written, repeats);
    free_fenced(&written);
    free_fenced(&read);
}

static void check_overlapping(uint64_t *seed, test_view *dst, test_view *src)
{
    fenced memory = make_fenced(seed, (size_t)(dst->span + src->span));
    dst->view.data = memory.bytes + dst->offset;
    src->view.data = memory.bytes + random_between(seed, 0, dst->span - 1) + src->offset;
    check_once(&dst->view, &src->view, &memory, false);
    free_fenced(&memory);
}

/* Far more cases than the memo holds, so that it fills up many times. */
static void copies_repeat_at_other_addresses(void)
{
    uint64_t seed = 1;
    for (int i = 0; i < scaled(1200); i++) {
        const fh_cast cast = random_cast(&seed);
        const int64_t bytes = INT64_C(1) << random_between(&seed, 4, i % 40 ? 13 : 19);
        int64_t shape[TEST_RANK];
        const int32_t rank = random_shape(&seed, 1 + bytes / fh_item_size(cast.dst), shape);
        test_view dst, src;
        lay_out_randomly(&seed, &dst, cast.dst, rank, shape, false);
        lay_out_randomly(&seed, &src, cast.src, rank, shape, true);
        src.view.flags = cast.flags;
        fh_set_thread_count(1 + i % 3);
        check_in_new_memory(&seed, &dst, &src, false);
        fh_set_thread_count(1 + i % 4);
        /* A row-major pair needs no plan, and so leaves none. */
        const bool is_plain = fh_view_is_contiguous(&dst.view) && fh_view_is_contiguous(&src.view);
        check_in_new_memory(&seed, &dst, &src, !is_plain);
        check_overlapping(&seed, &dst, &src);
    }
    fh_set_thread_count(0);
}

static void a_request_that_differs_in_one_thing_gets_its_own_plan(void)
{
    uint64_t seed = 2;
    fenced written = make_fenced(&seed, 4096), read = make_fenced(&seed, 4096);
    const int64_t shape[] = {12, 10}, shorter[] = {11, 10}, deeper[] = {12, 10, 1};
    const int64_t strides[] = {1, 12, 1}, wider[] = {1, 13};
    const fh_view dst = {written.bytes, FH_INT32, 2, shape, NULL, 0};
    const fh_view src = {read.bytes, FH_INT32, 2, shape, strides, 0};
    const fh_view others[][2] = {
        {{dst.data, FH_FLOAT32, 2, shape, NULL, 0}, src},
        {{dst.data, FH_INT32, 2, shape, NULL, FH_VIEW_NEGATE}, src},
        {{dst.data, FH_INT32, 2, shape, wider, 0}, src},
        {dst, {src.data, FH_INT16, 2, shape, strides, 0}},
        {dst, {src.data, FH_INT32, 2, shape, strides, FH_VIEW_NEGATE}},
        {dst, {src.data, FH_INT32, 2, shape, wider, 0}},
        {dst, {src.data, FH_INT32, 1, shape + 1, strides, 0}},
        {{dst.data, FH_INT32, 2, shorter, NULL, 0}, {src.data, FH_INT32, 2, shorter, strides, 0}},
        {{dst.data, FH_INT32, 3, deeper, NULL, 0}, {src.data, FH_INT32, 3, deeper, strides, 0}},
    };
    for (size_t i = 0; i < sizeof others / sizeof others[0]; i++) {
        check_once(&dst, &src, &written, false);
        CHECK(!fh_repeat(&(fh_request){&others[i][0], &others[i][1], {.verb = FH_COPYING}}));
        check_once(&others[i][0], &others[i][1], &written, false);
    }
    free_fenced(&written);
    free_fenced(&read);
}

static void a_known_request_is_still_checked(void)
{
    int16_t image[2 * 3] = {0}, other[2 * 3], storage[16 * 16];
    const int64_t shape[] = {2, 3}, strides[] = {-3, 1};
    const fh_view dst = {other, FH_INT16, 2, shape, NULL, 0};
    fh_view src = {image + 3, FH_INT16, 2, shape, strides, 0};
    fh_layout layout;
    CHECK_OK(fh_layout_init(&layout, FH_FORMAT_FRACTAL_NZ, 2, 2, shape, 0, &err));
    CHECK_OK(fh_copy(&dst, &src, &err));
    CHECK_OK(fh_pack(storage, &layout, FH_INT16, &src, &err));
    CHECK_OK(fh_unpack(&dst, storage, &layout, FH_INT16, &err));

    CHECK_FAILS(fh_pack(NULL, &layout, FH_INT16, &src, &err), FH_ERR_ARGUMENT, "NULL");
    layout.storage_bytes /= 2;
    CHECK_FAILS(fh_pack(storage, &layout, FH_INT16, &src, &err), FH_ERR_ARGUMENT, "not filled");
    CHECK_FAILS(fh_unpack(&dst, storage, &layout, FH_INT16, &err), FH_ERR_ARGUMENT, "not filled");
    src.data = NULL;
    CHECK_FAILS(fh_copy(&dst, &src, &err), FH_ERR_ARGUMENT, "NULL");
    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    src.data = (void *)2;
    CHECK_FAILS(fh_copy(&dst, &src, &err), FH_ERR_OVERFLOW, "address space");
    src.data = (void *)(UINTPTR_MAX - 1);
    CHECK_FAILS(fh_copy(&dst, &src, &err), FH_ERR_OVERFLOW, "address space");
    /* NOLINTEND(performance-no-int-to-ptr) */
}

static void a_plan_serves_one_instruction_set(void)
{
    int32_t from[64] = {0}, to[64];
    const int64_t shape[] = {8, 8}, strides[] = {1, 8};
    const fh_view dst = {to, FH_INT32, 2, shape, NULL, 0},
                  src = {from, FH_INT32, 2, shape, strides, 0};
    const fh_isa best = fh_current_isa();
    CHECK_OK(fh_copy(&dst, &src, &err));
    (void)fh_cap_isa(FH_ISA_GENERIC);
    CHECK_EQ(fh_repeat(&(fh_request){&dst, &src, {.verb = FH_COPYING}}), best == FH_ISA_GENERIC);
    (void)fh_cap_isa(best);
}

static void check_packing(uint64_t *seed, const fh_layout *layout, bool as_array)
{
    const fh_dtype dtype = FH_OPAQUE(layout->item_size);
    uint8_t *image = random_bytes(seed, layout->image_bytes),
            *read = zero_bytes(layout->image_bytes);
    uint8_t *storage = random_bytes(seed, layout->storage_bytes);
    uint8_t *expected = zero_bytes(layout->storage_bytes);
    model_scatter(expected, layout, image);
    const int64_t count = layout->storage_bytes / layout->item_size;
    const fh_view packed = {storage, dtype, 1, &count, NULL, 0};
    const fh_view src = {image, dtype, layout->rank, layout->shape, NULL, 0};
    const fh_view dst = {read, dtype, layout->rank, layout->shape, NULL, 0};
    CHECK_OK(as_array ? fh_pack_as(&packed, layout->format, layout->c0, &src, &err)
                      : fh_pack(storage, layout, dtype, &src, &err));
    CHECK(memcmp(storage, expected, (size_t)layout->storage_bytes) == 0);
    CHECK_OK(as_array ? fh_unpack_as(&dst, &packed, layout->format, layout->c0, &err)
                      : fh_unpack(&dst, storage, layout, dtype, &err));
    CHECK(memcmp(read, image, (size_t)layout->image_bytes) == 0);
    free(image), free(read), free(storage), free(expected);
}

static void packs_repeat_with_other_values(void)
{
    uint64_t seed = 3;
    for (int i = 0; i < scaled(400); i++) {
        fh_layout layout;
        random_layout(&seed, (size_t)1 << i % 4, i % 40 ? 3000 : 200000, &layout);
        for (int turn = 0; turn < 4; turn++)
            check_packing(&seed, &layout, turn % 2);
    }
}

/* These have no padding, so their views and sizes are all alike. */
static void formats_and_c0s_are_told_apart(void)
{
    static const int32_t kinds[][2] = {{3, 16}, {3, 8}, {4, 16}, {4, 8}, {29, 16}, {29, 8}};
    uint64_t seed = 4;
    for (int i = 0; i < 24; i++) {
        fh_layout layout;
        CHECK_OK(fh_layout_init(&layout, kinds[i % 6][0], 2, 4, (int64_t[]){16, 16, 16, 16},
                                kinds[i % 6][1], &err));
        check_packing(&seed, &layout, i >= 12);
    }
}

static int two_threads(void)
{
    return 2;
}

/* As a pool that steals work may, it does other copies on the waiting thread. */
static void run_among_other_copies(int64_t count, fh_range_fn *work, void *job)
{
    static int16_t from[40 * 40], to[40 * 40];
    for (int64_t seat = 0; seat < count; seat++) {
        for (int64_t i = 0; i < 900; i++) {
            const int64_t shape[] = {10 + i / 30, 10 + i % 30}, strides[] = {1, 40};
            CHECK_OK(fh_copy(&(fh_view){to, FH_INT16, 2, shape, NULL, 0},
                             &(fh_view){from, FH_INT16, 2, shape, strides, 0}, &err));
        }
        work(seat, seat + 1, job);
    }
}

static void a_running_plan_is_not_forgotten(void)
{
    static const fh_thread_pool pool = {two_threads, run_among_other_copies};
    uint64_t seed = 5;
    fenced written = make_fenced(&seed, 300 * 300 * 4), read = make_fenced(&seed, written.size);
    const int64_t shape[] = {300, 300}, strides[] = {1, 300};
    fh_use_thread_pool(&pool);
    check_once(&(fh_view){written.bytes, FH_INT32, 2, shape, NULL, 0},
               &(fh_view){read.bytes, FH_INT32, 2, shape, strides, 0}, &written, false);
    fh_use_thread_pool(NULL);
    free_fenced(&written);
    free_fenced(&read);
}

int main(void)
{
    RUN(a_request_that_differs_in_one_thing_gets_its_own_plan);
    RUN(a_known_request_is_still_checked);
    RUN(a_plan_serves_one_instruction_set);
    RUN(copies_repeat_at_other_addresses);
    RUN(packs_repeat_with_other_values);
    RUN(formats_and_c0s_are_told_apart);
    RUN(a_running_plan_is_not_forgotten);
    return 0;
}
