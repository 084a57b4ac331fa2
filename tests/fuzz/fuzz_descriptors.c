/*
 * A libFuzzer target for views, layouts and the copies between them. Any descriptor must get a
 * status. One that is accepted, and small enough, runs on memory of exactly its size, and a copy
 * that involves a format must agree with the plain formulas.
 */
#include "../c/format_model.h"

#include "core/view.h"
#include "format/tensor.h"

enum { MOST_BYTES = 1 << 16, MOST_ELEMENTS = 1 << 12 };

typedef struct {
    const uint8_t *next, *end;
} input;

static uint8_t take_byte(input *in)
{
    return in->next < in->end ? *in->next++ : 0;
}

/* Mostly small, and otherwise near a power of two of either sign. */
static int64_t take_number(input *in)
{
    const uint8_t kind = take_byte(in);
    if (kind < 192)
        return kind < 128 ? kind % 8 : kind - 128;
    if (kind < 224)
        return 191 - kind;
    const uint64_t power = UINT64_C(1) << take_byte(in) % 64;
    const uint64_t value = power + (uint64_t)(kind % 4) - 2;
    return (int64_t)(kind & 4 ? -value : value);
}

static int32_t take_shape(input *in, int64_t shape[FH_MAX_RANK])
{
    const uint8_t kind = take_byte(in);
    const int32_t rank = kind < 186 ? kind % 6 : kind - 188;
    for (int32_t d = 0; d < rank && d < FH_MAX_RANK; d++)
        shape[d] = (int64_t)((uint64_t)take_number(in) + 1);
    return rank;
}

typedef struct {
    fh_tensor tensor;
    fh_layout layout;
    int64_t shape[FH_MAX_RANK], strides[FH_MAX_RANK];
    int64_t offset, bytes; /* of the view in its memory, and of that memory */
} side;

static void take_layout(input *in, side *made)
{
    int64_t shape[FH_MAX_RANK], storage_shape[FH_MAX_STORAGE_RANK];
    const fh_format format = take_byte(in) % 64 - 2;
    const size_t item_size = (size_t)take_number(in);
    const int32_t c0 = (int32_t)take_number(in), rank = take_shape(in, shape);
    fh_error err;
    if (fh_layout_init(&made->layout, format, item_size, rank, shape, c0, &err) != FH_OK)
        return;
    uint64_t bytes = item_size;
    for (int32_t d = fh_layout_storage_shape(&made->layout, storage_shape); d--;)
        bytes *= (uint64_t)storage_shape[d];
    CHECK_EQ(bytes, made->layout.storage_bytes);
    if (fh_layout_is_blocked(&made->layout))
        made->tensor.layout = &made->layout;
}

static void take_side(input *in, side *made, const side *like)
{
    made->tensor = (fh_tensor){.view.shape = made->shape};
    take_layout(in, made);
    fh_view *view = &made->tensor.view;
    const uint8_t type = take_byte(in), choice = take_byte(in);
    view->dtype = type < 240 ? type % (FH_DTYPE_COUNT + 1) : FH_OPAQUE((int16_t)take_number(in));
    view->flags = choice < 224 ? 0 : choice % 8;
    if (choice & 8 && like) {
        view->rank = like->tensor.view.rank, view->shape = like->tensor.view.shape;
    } else if (choice & 16 && made->tensor.layout) {
        view->rank = made->layout.rank, view->shape = made->layout.shape;
    } else {
        view->rank = take_shape(in, made->shape);
    }
    view->strides = choice & 32 ? made->strides : NULL;
    for (int32_t d = 0; view->strides && d < view->rank && d < FH_MAX_RANK; d++)
        made->strides[d] = take_number(in);
    made->offset = made->tensor.layout ? take_number(in) : 0;
}

static void place(side *self, void *memory)
{
    self->tensor.storage = memory;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the offset may point anywhere */
    self->tensor.view.data = (void *)((uintptr_t)memory + (uintptr_t)self->offset);
}

/* Sizes the memory of a checked side, and says whether it is small enough to try. */
static bool measure(side *self)
{
    const fh_view *view = &self->tensor.view;
    int64_t count;
    CHECK_OK(fh_view_count(view, &count, &err));
    const fh_span span = fh_view_span(view);
    if (!self->tensor.layout)
        self->offset = count ? (int64_t)((uintptr_t)view->data - span.begin) : 0;
    self->bytes =
        self->tensor.layout ? self->layout.storage_bytes : (int64_t)(span.end - span.begin);
    return self->bytes <= MOST_BYTES && count <= MOST_ELEMENTS &&
           count * (int64_t)fh_dtype_size(view->dtype) <= MOST_BYTES;
}

static uint8_t *image_of(const side *self)
{
    uint8_t *image = zero_bytes(self->bytes);
    if (self->tensor.layout)
        model_gather(image, &self->layout, self->tensor.storage);
    else
        memcpy(image, self->tensor.storage, (size_t)self->bytes);
    return image;
}

static fh_view view_in(const side *self, uint8_t *image)
{
    side moved = *self;
    place(&moved, image);
    return moved.tensor.view;
}

/* Which write wins is open where dst repeats an element, and so is which NaN a cast gives. */
static bool has_one_result(const side *dst, const fh_view *src)
{
    uint8_t *marks = zero_bytes(dst->bytes), ones[MOST_BYTES];
    const fh_view view = view_in(dst, marks);
    const int64_t size = (int64_t)fh_dtype_size(view.dtype);
    memset(ones, 1, (size_t)size);
    CHECK_OK(fh_copy(&view, &(fh_view){ones, view.dtype, 0, NULL, NULL, view.flags}, &err));
    int64_t count, marked = 0;
    CHECK_OK(fh_view_count(&view, &count, &err));
    for (int64_t i = 0; i < dst->bytes; i++)
        marked += marks[i];
    free(marks);
    return marked == count * size && view.flags == src->flags &&
           (view.dtype == src->dtype || src->dtype <= FH_UINT64);
}

static void try_copy(const side *dst, const side *src)
{
    uint8_t *expected = image_of(dst), *source = image_of(src);
    const fh_view to = view_in(dst, expected), from = view_in(src, source);
    CHECK_OK(fh_copy(&to, &from, &err));
    CHECK_OK(fh_tensor_copy(&dst->tensor, &src->tensor, &err));
    uint8_t *found = image_of(dst);
    const int64_t bytes = dst->tensor.layout ? dst->layout.image_bytes : dst->bytes;
    if (has_one_result(dst, &from))
        CHECK(memcmp(found, expected, (size_t)bytes) == 0);
    free(expected), free(source), free(found);
}

static void try_whole_storages(const side *dst, const side *src)
{
    fh_error refusal;
    fh_layout layout;
    const fh_view *to = &dst->tensor.view, *from = &src->tensor.view;
    if (dst->tensor.layout) {
        (void)!fh_tensor_pack(dst->tensor.storage, &dst->layout, to->dtype, &src->tensor, &refusal);
        fh_zero_padding(dst->tensor.storage, &dst->layout);
        if (fh_layout_of_array(&layout, dst->layout.format, from, to->rank, to->shape, 0, NULL) ==
            FH_OK)
            CHECK_OK(fh_unpack_array(to, from, &layout, &err));
        (void)!fh_pack_as(to, dst->layout.format, 0, from, &refusal);
        (void)!fh_unpack_as(to, from, dst->layout.format, 0, &refusal);
    }
    if (src->tensor.layout)
        (void)!fh_unpack(to, src->tensor.storage, &src->layout, from->dtype, &refusal);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input in = {data, data + size};
    const uint8_t mode = take_byte(&in);
    (void)fh_cap_isa((fh_isa)(mode % FH_ISA_COUNT));
    side dst, src;
    take_side(&in, &dst, NULL);
    take_side(&in, &src, &dst);
    const bool shared = mode & 4 && dst.tensor.layout;
    if (shared)
        src.layout = dst.layout, src.tensor.layout = dst.tensor.layout;

    /* Descriptors that fail the check must be refused before any memory is touched. */
    static char nowhere[1];
    place(&dst, nowhere), place(&src, nowhere);
    fh_error err;
    const fh_status status = fh_tensor_copy_check(&dst.tensor, &src.tensor, &err);
    if (status != FH_OK) {
        CHECK_EQ(fh_tensor_copy(&dst.tensor, &src.tensor, &err), status);
        return 0;
    }
    if (!measure(&dst) || !measure(&src))
        return 0;

    uint64_t seed = size;
    uint8_t *dst_memory = random_bytes(&seed, dst.bytes),
            *src_memory = random_bytes(&seed, src.bytes);
    place(&dst, dst_memory), place(&src, shared ? dst_memory : src_memory);
    try_copy(&dst, &src);
    try_whole_storages(&dst, &src);
    free(dst_memory), free(src_memory);
    return 0;
}
