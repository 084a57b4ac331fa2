/* Which format a device tensor gets when it is allocated, cloned or cast. */
#include <foothill/card.h>
#include <foothill/chip.h>

#include "core/error.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

/* A block row of the cube unit, which C0 elements of customize_dtype fill. */
enum { C0_BITS = 256 };

enum { CHIP_DEFAULT = -1 };
static atomic_int internal_formats = CHIP_DEFAULT;

bool fh_internal_formats_allowed(void)
{
    const int setting = atomic_load_explicit(&internal_formats, memory_order_relaxed);
    return setting == CHIP_DEFAULT ? fh_current_chip()->internal_formats_by_default : setting;
}

void fh_allow_internal_formats(bool allowed)
{
    atomic_store_explicit(&internal_formats, allowed, memory_order_relaxed);
}

fh_format fh_fresh_format(int32_t rank)
{
    return rank == 4 ? FH_FORMAT_NCHW : rank == 5 ? FH_FORMAT_NCDHW : FH_FORMAT_ND;
}

static bool is_blocked(fh_format format)
{
    return fh_format_base(format) != format;
}

static bool is_nz(fh_format format)
{
    return is_blocked(format) && fh_format_base(format) == FH_FORMAT_ND;
}

static bool same_last_sizes(const fh_view *view, const fh_layout *layout, int32_t count)
{
    return count == 0 ||
           memcmp(view->shape + view->rank - count, layout->shape + layout->rank - count,
                  (size_t)count * sizeof(int64_t)) == 0;
}

static bool same_sizes(const fh_view *view, const fh_layout *layout)
{
    return view->rank == layout->rank && same_last_sizes(view, layout, view->rank);
}

static fh_status init_like(fh_layout *layout, const fh_view *like, fh_format format, int32_t c0,
                           fh_error *err)
{
    return fh_layout_init(layout, format, fh_dtype_size(like->dtype), like->rank, like->shape, c0,
                          err);
}

static fh_status check_format(int64_t id, fh_error *err)
{
    if (id < 0 || id > INT32_MAX || !fh_format_name((fh_format)id))
        return FH_FAIL(err, FH_ERR_FORMAT,
                       "%" PRId64 " is not a format that a tensor can have; see torch_npu.Format "
                       "for ids such as ND (2) and FRACTAL_NZ (29)",
                       id);
    return FH_OK;
}

static fh_format suit_to_rank(fh_format format, int32_t rank)
{
    if (rank == 0 || (rank == 1 && is_nz(format)))
        return FH_FORMAT_ND;
    if (format == FH_FORMAT_NCDHW)
        return fh_fresh_format(rank);
    if (format == FH_FORMAT_ND || format == FH_FORMAT_NCHW)
        return rank == 4 ? FH_FORMAT_NCHW : FH_FORMAT_ND;
    return format;
}

static const char *allocation_warning(fh_format asked, fh_format given)
{
    if (is_nz(asked) && !is_nz(given))
        return fh_card_warning(FH_LIMIT_VECTOR_STAYS_ND);
    if (given == FH_FORMAT_FRACTAL_NZ_C0_8)
        return fh_card_warning(FH_LIMIT_NZ_C0_8);
    if (is_blocked(given) && !is_nz(given))
        return fh_card_warning(FH_LIMIT_CONVOLUTION_FORMAT);
    return NULL;
}

static fh_status plan_storage(fh_format_plan *plan, const fh_view *like, fh_format asked,
                              int32_t c0, fh_error *err)
{
    const fh_format format = suit_to_rank(asked, like->rank);
    if (format == FH_FORMAT_NHWC && like->rank != 4)
        return FH_FAIL(err, FH_ERR_FORMAT, "NHWC needs a tensor of rank 4, not %d", like->rank);
    plan->action = FH_PLAN_ALLOCATE;
    plan->warning = allocation_warning(asked, format);
    return init_like(&plan->layout, like, format, format == asked ? c0 : 0, err);
}

fh_status fh_plan_allocation(fh_format_plan *plan, const fh_view *like, int64_t format,
                             fh_error *err)
{
    FH_TRY(check_format(format, err));
    return plan_storage(plan, like, (fh_format)format, 0, err);
}

bool fh_inherit_layout(fh_layout *layout, const fh_view *like, const fh_layout *source)
{
    if (!fh_internal_formats_allowed() || !fh_layout_is_blocked(source) ||
        fh_dtype_size(like->dtype) != (size_t)source->item_size)
        return false;
    const bool same_blocks = is_nz(source->format)
                                 ? like->rank >= 2 && same_last_sizes(like, source, 2)
                                 : same_sizes(like, source);
    return same_blocks && init_like(layout, like, source->format, source->c0, NULL) == FH_OK;
}

static bool is_int32(const fh_coded_dtype *dtype)
{
    return dtype && strcmp(dtype->name, "int32") == 0;
}

static fh_status choose_4_bit_blocks(const fh_cast_request *request, fh_format *format, int32_t *c0,
                                     fh_error *err)
{
    const fh_coded_dtype *custom = request->customize_dtype;
    const bool is_float8 = custom && custom->bits == 8 && custom->is_float;
    if (*format != FH_FORMAT_FRACTAL_NZ || !(is_int32(custom) || is_float8))
        return FH_FAIL(err, FH_ERR_DTYPE,
                       "input_dtype %s can be cast only to FRACTAL_NZ, with a customize_dtype of "
                       "int32 or float8",
                       request->input_dtype->name);
    if (is_float8)
        *format = FH_FORMAT_FRACTAL_NZ_C0_16;
    else
        *c0 = C0_BITS / custom->bits;
    return FH_OK;
}

/* Applies customize_dtype and input_dtype, which may change the format as well as C0. */
static fh_status choose_blocks(const fh_cast_request *request, fh_format *format, int32_t *c0,
                               fh_error *err)
{
    const fh_coded_dtype *custom =
        request->customize_dtype ? request->customize_dtype : request->input_dtype;
    if (!custom)
        return FH_OK;

    const fh_chip *chip = fh_current_chip();
    if (chip->family == FH_FAMILY_310P ||
        (chip->family == FH_FAMILY_950 && request->tensor->dtype == FH_INT32 && is_int32(custom)))
        return FH_FAIL(err, FH_ERR_DTYPE, "customize_dtype %s is not supported on %s", custom->name,
                       chip->name);
    if (request->input_dtype && request->input_dtype->bits == 4)
        return choose_4_bit_blocks(request, format, c0, err);
    if (custom->bits == 4)
        return FH_FAIL(err, FH_ERR_DTYPE,
                       "customize_dtype cannot be %s; name 4-bit data with input_dtype",
                       custom->name);

    const bool c0_is_fixed = is_nz(*format) && *format != FH_FORMAT_FRACTAL_NZ;
    if (*format != FH_FORMAT_NDHWC && !c0_is_fixed)
        *c0 = C0_BITS / custom->bits;
    return FH_OK;
}

static fh_status keep(fh_format_plan *plan, const char *warning)
{
    plan->action = FH_PLAN_KEEP;
    plan->warning = warning;
    return FH_OK;
}

static fh_status plan_between_bases(fh_format_plan *plan, const fh_cast_request *request,
                                    fh_error *err)
{
    plan->warning = NULL;
    if (request->in_place) {
        plan->action = FH_PLAN_RELABEL;
        const fh_layout *source = request->source;
        return fh_layout_init(&plan->layout, (fh_format)request->format, (size_t)source->item_size,
                              source->rank, source->shape, 0, err);
    }
    plan->action = FH_PLAN_ALLOCATE;
    return init_like(&plan->layout, request->tensor, (fh_format)request->format, 0, err);
}

fh_status fh_plan_format_cast(fh_format_plan *plan, const fh_cast_request *request, fh_error *err)
{
    FH_TRY(check_format(request->format, err));
    const fh_format from = request->source->format;
    fh_format to = (fh_format)request->format;

    if (from == FH_FORMAT_ND && is_nz(to) && request->tensor->rank < 2)
        return keep(plan, fh_card_warning(FH_LIMIT_VECTOR_STAYS_ND));
    if (from == FH_FORMAT_ND && to == FH_FORMAT_FRACTAL_NZ && !request->in_place &&
        !same_sizes(request->tensor, request->source))
        return keep(plan, fh_card_warning(FH_LIMIT_VIEW_STAYS_ND));
    if (from == to)
        return keep(plan, NULL);
    if (is_blocked(from) && !request->contiguous)
        return FH_FAIL(err, FH_ERR_FORMAT,
                       "a non-contiguous tensor in %s cannot be cast; call .contiguous() first",
                       fh_format_name(from));
    if (!is_blocked(from) && !is_blocked(to))
        return plan_between_bases(plan, request, err);

    int32_t c0 = 0;
    if (is_blocked(to))
        FH_TRY(choose_blocks(request, &to, &c0, err));
    FH_TRY(plan_storage(plan, request->tensor, to, c0, err));
    if (is_blocked(from) && is_blocked(to) && fh_format_base(from) != fh_format_base(to))
        plan->warning = fh_card_warning(FH_LIMIT_CAST_ACROSS_BASES);
    return FH_OK;
}
