/* The rules that choose a device tensor's format, on the default chip. */
#include "check.h"

#define LIKE(type, ...)                                                                            \
    (&(fh_view){.dtype = (type),                                                                   \
                .rank = sizeof (int64_t[]){__VA_ARGS__} / sizeof(int64_t),                         \
                .shape = (int64_t[]){__VA_ARGS__}})

static fh_layout layout_like(const fh_view *like, fh_format format, int32_t c0)
{
    fh_layout layout;
    CHECK_OK(fh_layout_init(&layout, format, fh_dtype_size(like->dtype), like->rank, like->shape,
                            c0, &err));
    return layout;
}

static fh_format allocated_as(const fh_view *like, fh_format asked)
{
    fh_format_plan plan;
    CHECK_OK(fh_plan_allocation(&plan, like, asked, &err));
    return plan.layout.format;
}

static const fh_coded_dtype *coded(int64_t code)
{
    const fh_coded_dtype *dtype = NULL;
    CHECK_OK(fh_decode_dtype(code, &dtype, &err));
    return dtype;
}

static void allocation_suits_the_rank(void)
{
    CHECK_EQ(allocated_as(&(fh_view){.dtype = FH_INT8}, FH_FORMAT_NC1HWC0), FH_FORMAT_ND);
    CHECK_EQ(allocated_as(LIKE(FH_INT8, 9), FH_FORMAT_FRACTAL_NZ), FH_FORMAT_ND);
    CHECK_EQ(allocated_as(LIKE(FH_INT8, 2, 2, 2, 2), FH_FORMAT_ND), FH_FORMAT_NCHW);
    CHECK_EQ(allocated_as(LIKE(FH_INT8, 2, 2, 2, 2, 2), FH_FORMAT_ND), FH_FORMAT_ND);
    CHECK_EQ(allocated_as(LIKE(FH_INT8, 2, 2), FH_FORMAT_NCHW), FH_FORMAT_ND);
    CHECK_EQ(allocated_as(LIKE(FH_INT8, 2, 2, 2, 2), FH_FORMAT_NCDHW), FH_FORMAT_NCHW);

    fh_format_plan plan;
    const fh_view *matrix = LIKE(FH_INT8, 2, 2);
    CHECK_FAILS(fh_plan_allocation(&plan, matrix, FH_FORMAT_NHWC, &err), FH_ERR_FORMAT, "rank 4");
    CHECK_FAILS(fh_plan_allocation(&plan, matrix, -1, &err), FH_ERR_FORMAT, "-1 is not a format");
}

static void cast_rules_apply_in_order(void)
{
    const fh_layout plain = layout_like(LIKE(FH_INT32, 4, 16), FH_FORMAT_ND, 0);
    fh_cast_request request = {.tensor = LIKE(FH_INT32, 8, 8),
                               .source = &plain,
                               .format = FH_FORMAT_FRACTAL_NZ,
                               .customize_dtype = coded(3)};
    fh_format_plan plan;
    CHECK_OK(fh_plan_format_cast(&plan, &request, &err));
    CHECK_EQ(plan.action, FH_PLAN_KEEP);
    CHECK(plan.warning == fh_card_warning(FH_LIMIT_VIEW_STAYS_ND));

    request.in_place = true;
    CHECK_OK(fh_plan_format_cast(&plan, &request, &err));
    CHECK_EQ(plan.action, FH_PLAN_ALLOCATE);
    CHECK_EQ(plan.layout.c0, 8);
    CHECK_EQ(plan.layout.storage_bytes, 16 * 8 * 4);
    const fh_layout blocked = plan.layout;

    request.format = FH_FORMAT_NHWC;
    CHECK_OK(fh_plan_format_cast(&plan, &request, &err));
    CHECK_EQ(plan.action, FH_PLAN_RELABEL);
    CHECK_EQ(plan.layout.shape[1], 16);

    request.source = &blocked;
    CHECK_FAILS(fh_plan_format_cast(&plan, &request, &err), FH_ERR_FORMAT, "non-contiguous");
    request.format = FH_FORMAT_FRACTAL_NZ;
    CHECK_OK(fh_plan_format_cast(&plan, &request, &err));
    CHECK_EQ(plan.action, FH_PLAN_KEEP);
    CHECK(plan.warning == NULL);
}

static void clones_inherit_only_whole_blocks(void)
{
    const fh_layout source = layout_like(LIKE(FH_INT32, 3, 15, 17), FH_FORMAT_FRACTAL_NZ, 8);
    fh_layout layout;
    CHECK(!fh_inherit_layout(&layout, LIKE(FH_INT32, 15, 17), &source));
    fh_allow_internal_formats(true);
    CHECK(fh_inherit_layout(&layout, LIKE(FH_INT32, 15, 17), &source));
    CHECK_EQ(layout.storage_bytes, 1536);
    CHECK(!fh_inherit_layout(&layout, LIKE(FH_INT32, 45, 17), &source));
    CHECK(!fh_inherit_layout(&layout, LIKE(FH_INT32, 17), &source));
    CHECK(!fh_inherit_layout(&layout, LIKE(FH_INT8, 15, 17), &source));
}

static void dtype_codes_below_256_are_pytorchs(void)
{
    CHECK(coded(1) == coded(258));
    CHECK_EQ(coded(257)->bits, 16);
    const fh_coded_dtype *dtype = NULL;
    CHECK_FAILS(fh_decode_dtype(-1, &dtype, &err), FH_ERR_DTYPE, "-1 is not a dtype");
}

static void warnings_depend_on_the_chip(void)
{
    CHECK(strncmp(fh_card_warning(FH_LIMIT_FLOAT64_CAST), "On an Ascend card ", 18) == 0);
    CHECK(fh_card_warning(FH_LIMIT_BFLOAT16) == NULL);
    CHECK(fh_card_warning(FH_LIMIT_COUNT) == NULL);
}

int main(void)
{
    CHECK_EQ(setenv("FOOTHILL_SOC", "Ascend910B3", 1), 0);
    RUN(allocation_suits_the_rank);
    RUN(cast_rules_apply_in_order);
    RUN(clones_inherit_only_whole_blocks);
    RUN(dtype_codes_below_256_are_pytorchs);
    RUN(warnings_depend_on_the_chip);
    return 0;
}
