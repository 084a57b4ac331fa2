/* Bad input gives a status and a message, and leaves the destination as it was. */
#include "check.h"

static float written[6] = {1, 2, 3, 4, 5, 6}, zeros[6];
static const int64_t two_by_three[] = {2, 3};
static const fh_view dst = {written, FH_FLOAT32, 2, two_by_three, NULL, 0};
static const fh_view src = {zeros, FH_FLOAT32, 2, two_by_three, NULL, 0};

static void check_untouched(void)
{
    for (int i = 0; i < 6; i++)
        CHECK_EQ(written[i], i + 1);
}

/* Alone, and after a good pair, which must not be copied either. */
static void check_refused(fh_view bad_dst, fh_view bad_src, fh_status status, const char *text)
{
    CHECK_FAILS(fh_copy(&bad_dst, &bad_src, &err), status, text);
    CHECK_EQ(fh_copy(&bad_dst, &bad_src, NULL), status);
    const fh_view dsts[] = {dst, bad_dst}, srcs[] = {src, bad_src};
    CHECK_FAILS(fh_copy_list(dsts, srcs, 2, &err), status, "pair 1: ");
    check_untouched();
}

static fh_view reshaped(fh_view view, int32_t rank, const int64_t *shape, const int64_t *strides)
{
    return (fh_view){view.data, view.dtype, rank, shape, strides, 0};
}

static void bad_shapes_are_refused(void)
{
    check_refused(dst, reshaped(src, 2, (int64_t[]){3, 2}, NULL), FH_ERR_SHAPE,
                  "[3, 2] does not broadcast to dst of shape [2, 3]");
    check_refused(dst, reshaped(src, 1, (int64_t[]){6}, NULL), FH_ERR_SHAPE, "broadcast");
    check_refused(dst, reshaped(src, 1, (int64_t[]){-3}, NULL), FH_ERR_SHAPE, "negative size");
    check_refused(dst, reshaped(src, 65, two_by_three, NULL), FH_ERR_SHAPE, "rank 65");
    check_refused(dst, reshaped(src, 2, NULL, NULL), FH_ERR_ARGUMENT, "shape is NULL");
    check_refused(reshaped(dst, 2, two_by_three, (int64_t[]){0, 1}), src, FH_ERR_OVERLAP,
                  "overlaps itself");
}

static void sizes_that_overflow_are_refused(void)
{
    const int64_t vast[] = {INT64_C(1) << 32, INT64_C(1) << 31}, far[] = {INT64_MAX / 2, 1};
    check_refused(reshaped(dst, 2, vast, NULL), reshaped(src, 2, vast, NULL), FH_ERR_OVERFLOW,
                  "63-bit count");
    check_refused(dst, reshaped(src, 2, two_by_three, far), FH_ERR_OVERFLOW, "address space");
}

static void bad_elements_are_refused(void)
{
    check_refused(dst, (fh_view){zeros, 99, 0, NULL, NULL, 0}, FH_ERR_DTYPE, "unknown dtype 99");
    check_refused(dst, (fh_view){zeros, FH_OPAQUE(4), 0, NULL, NULL, 0}, FH_ERR_DTYPE, "no cast");
    check_refused(dst, (fh_view){NULL, FH_FLOAT32, 0, NULL, NULL, 0}, FH_ERR_ARGUMENT, "NULL");
    check_refused(dst, (fh_view){zeros, FH_FLOAT32, 0, NULL, NULL, 4}, FH_ERR_ARGUMENT, "flags");
    CHECK_FAILS(fh_copy(&dst, NULL, &err), FH_ERR_ARGUMENT, "src is NULL");
}

static void flatten_needs_room_for_exactly_its_parts(void)
{
    const fh_view flat = reshaped(dst, 1, (int64_t[]){6}, NULL), parts[] = {src, src};
    CHECK_FAILS(fh_flatten(&flat, parts, 2, &err), FH_ERR_SHAPE, "6 elements, the parts 12");
    CHECK_FAILS(fh_flatten(&dst, parts, 1, &err), FH_ERR_SHAPE, "rank 1");
    check_untouched();
}

static void the_highest_rank_is_accepted(void)
{
    int64_t shape[FH_MAX_RANK], strides[FH_MAX_RANK] = {1};
    for (int d = 0; d < FH_MAX_RANK; d++)
        shape[d] = d == 0 ? 3 : d == FH_MAX_RANK - 1 ? 2 : 1;
    strides[FH_MAX_RANK - 1] = 3;
    int8_t found[6];
    CHECK_OK(fh_copy(&(fh_view){found, FH_INT8, FH_MAX_RANK, shape, NULL, 0},
                     &(fh_view){written, FH_FLOAT32, FH_MAX_RANK, shape, strides, 0}, &err));
    CHECK_EQ(memcmp(found, (int8_t[]){1, 4, 2, 5, 3, 6}, sizeof found), 0);
}

static bool overlaps_itself(int64_t row_stride, int64_t column_stride)
{
    const int64_t strides[] = {row_stride, column_stride};
    return fh_view_overlaps_itself(&(fh_view){written, FH_INT8, 2, two_by_three, strides, 0});
}

static void a_view_that_repeats_an_element_is_recognised(void)
{
    CHECK_EQ(fh_view_overlaps_itself(&dst), false);
    CHECK_EQ(overlaps_itself(3, 1), false);
    CHECK_EQ(overlaps_itself(-1, 2), false);
    CHECK_EQ(overlaps_itself(0, 1), true);
    CHECK_EQ(overlaps_itself(1, 1), true);
    CHECK_EQ(overlaps_itself(2, -1), true);
}

static void an_element_written_twice_gets_one_of_its_values(void)
{
    const int64_t shape[] = {4, 2}, strides[] = {1, 1};
    int16_t found[5];
    CHECK_OK(fh_copy(&(fh_view){found, FH_INT16, 2, shape, strides, 0},
                     &(fh_view){written, FH_FLOAT32, 1, shape + 1, NULL, 0}, &err));
    CHECK_EQ(found[0], 1);
    CHECK_EQ(found[4], 2);
}

int main(void)
{
    RUN(bad_shapes_are_refused);
    RUN(sizes_that_overflow_are_refused);
    RUN(bad_elements_are_refused);
    RUN(flatten_needs_room_for_exactly_its_parts);
    RUN(the_highest_rank_is_accepted);
    RUN(a_view_that_repeats_an_element_is_recognised);
    RUN(an_element_written_twice_gets_one_of_its_values);
    return 0;
}
