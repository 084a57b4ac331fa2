/* fh_tensor_copy between random views of images, against a model that unblocks everything. */
#include "format_model.h"

#include "format/cut.h"
#include "format/tensor.h"

#include <sys/mman.h>

enum { MOST_DIMS = 6 };

typedef struct {
    fh_layout layout;
    uint8_t *memory;
} storage;

typedef struct {
    int32_t rank;
    int64_t offset; /* in bytes */
    int64_t shape[MOST_DIMS], strides[MOST_DIMS];
} window;

static int64_t count_of(const window *view)
{
    int64_t count = 1;
    for (int32_t d = 0; d < view->rank; d++)
        count *= view->shape[d];
    return count;
}

static int64_t byte_at(const window *view, int64_t item_size, int64_t i)
{
    int64_t offset = view->offset;
    for (int32_t d = view->rank - 1; d >= 0; i /= view->shape[d--])
        offset += i % view->shape[d] * view->strides[d] * item_size;
    return offset;
}

static void swap_dims(window *view, int32_t a, int32_t b)
{
    const int64_t size = view->shape[a], stride = view->strides[a];
    view->shape[a] = view->shape[b], view->strides[a] = view->strides[b];
    view->shape[b] = size, view->strides[b] = stride;
}

static void make_row_major(window *view)
{
    for (int64_t d = view->rank - 1, stride = 1; d >= 0; stride *= view->shape[d--])
        view->strides[d] = stride;
}

static void slice_and_permute(uint64_t *seed, window *view, int64_t item_size)
{
    for (int32_t d = 0; d < view->rank; d++) {
        if (next_random(seed) % 2)
            continue;
        const int64_t first = random_between(seed, 0, view->shape[d] - 1);
        const int64_t step = (next_random(seed) % 2 ? 1 : random_between(seed, 1, 19)) *
                             (next_random(seed) % 4 ? 1 : -1);
        const int64_t most = (step > 0 ? view->shape[d] - 1 - first : first) / llabs(step) + 1;
        view->offset += first * view->strides[d] * item_size;
        view->shape[d] = next_random(seed) % 2 ? most : random_between(seed, 1, most);
        view->strides[d] *= step;
    }
    for (int32_t d = 1; d < view->rank && next_random(seed) % 2; d++)
        swap_dims(view, d, (int32_t)random_between(seed, 0, d));
}

/* A slice of the image in its own shape, or of the storage's bytes in any other. */
static window random_window(uint64_t *seed, const fh_layout *layout, int64_t item_size)
{
    window view = {.rank = layout->rank};
    if (item_size == layout->item_size && next_random(seed) % 2) {
        memcpy(view.shape, layout->shape, (size_t)layout->rank * sizeof(int64_t));
    } else {
        int64_t bytes = next_random(seed) % 4 ? layout->image_bytes : layout->storage_bytes;
        bytes = bytes < item_size ? layout->storage_bytes : bytes;
        if (next_random(seed) % 4 == 0)
            view.offset = random_between(seed, 0, (bytes - item_size) / 2);
        int64_t room = (bytes - view.offset) / item_size;
        view.rank = (int32_t)random_between(seed, 1, 4);
        for (int32_t d = view.rank - 1; d > 0; room /= view.shape[d--])
            view.shape[d] = random_between(seed, 1, room < 40 ? room : 40);
        view.shape[0] = room;
    }
    make_row_major(&view);
    slice_and_permute(seed, &view, item_size);
    return view;
}

/* A view of like's shape with any strides at all: they may repeat elements. */
static window tangled_window(uint64_t *seed, const window *like, int64_t bytes, int64_t item_size)
{
    window view = *like;
    int64_t room = bytes / item_size - 1, below = 0;
    for (int32_t d = view.rank - 1; d >= 0; d--) {
        const int64_t steps = view.shape[d] - 1, most = steps ? room / steps : 5;
        const int64_t stride =
            random_between(seed, 0, next_random(seed) % 2 || most < 3 ? most : 3);
        room -= stride * steps;
        view.strides[d] = next_random(seed) % 4 ? stride : -stride;
        below += view.strides[d] < 0 ? stride * steps : 0;
    }
    view.offset = (below + random_between(seed, 0, room)) * item_size;
    return view;
}

static fh_tensor tensor_of(const storage *owner, const window *view, fh_dtype dtype)
{
    return (fh_tensor){
        {owner->memory + view->offset, dtype, view->rank, view->shape, view->strides, 0},
        owner->memory,
        &owner->layout};
}

/* The dtypes are unsigned integers, so on a little-endian host a cast cuts or extends bytes. */
static void check_copy(const storage *dst, const window *to, fh_dtype dst_dtype, const storage *src,
                       const window *from, fh_dtype src_dtype)
{
    const int64_t dst_size = (int64_t)fh_dtype_size(dst_dtype);
    const int64_t src_size = (int64_t)fh_dtype_size(src_dtype);
    const int64_t bytes = dst->layout.storage_bytes;
    uint8_t *src_image = zero_bytes(src->layout.storage_bytes), *dst_image = zero_bytes(bytes);
    model_gather(src_image, &src->layout, src->memory);
    model_gather(dst_image, &dst->layout, dst->memory);
    for (int64_t i = 0, count = count_of(to); i < count; i++) {
        uint64_t value = 0;
        memcpy(&value, src_image + byte_at(from, src_size, i), (size_t)src_size);
        memcpy(dst_image + byte_at(to, dst_size, i), &value, (size_t)dst_size);
    }
    uint8_t *expected = memcpy(zero_bytes(bytes), dst->memory, (size_t)bytes);
    model_scatter(expected, &dst->layout, dst_image);

    const fh_tensor dst_tensor = tensor_of(dst, to, dst_dtype);
    const fh_tensor src_tensor = tensor_of(src, from, src_dtype);
    CHECK_OK(fh_tensor_copy(&dst_tensor, &src_tensor, &err));
    if (memcmp(dst->memory, expected, (size_t)bytes) != 0)
        FAIL("a copy from %s to %s differs", fh_format_name(src->layout.format),
             fh_format_name(dst->layout.format));
    free(src_image), free(dst_image), free(expected);
}

static const fh_dtype dtypes[] = {FH_UINT8, FH_UINT16, FH_UINT16, FH_UINT32, FH_UINT64};

static fh_dtype usually(uint64_t *seed, fh_dtype dtype)
{
    return next_random(seed) % 3 ? dtype : PICK(seed, dtypes);
}

/* Its padding is random too, to show that a copy neither reads nor writes it. */
static storage random_storage(uint64_t *seed, fh_dtype dtype)
{
    storage made;
    do
        random_layout(seed, fh_dtype_size(dtype), 3000, &made.layout);
    while (made.layout.storage_bytes < 8 || made.layout.storage_bytes > 40000);
    made.memory = random_bytes(seed, made.layout.storage_bytes);
    return made;
}

static storage plain_storage(uint64_t *seed, window *view, fh_dtype dtype)
{
    storage made;
    view->offset = 0;
    const int32_t last = view->rank - 1, other = (int32_t)random_between(seed, 0, last);
    swap_dims(view, last, other);
    make_row_major(view);
    swap_dims(view, last, other);
    CHECK_OK(fh_layout_init(&made.layout, FH_FORMAT_ND, fh_dtype_size(dtype), view->rank,
                            view->shape, 0, &err));
    made.memory = random_bytes(seed, made.layout.storage_bytes);
    return made;
}

static void random_views(void)
{
    uint64_t seed = 1 + (uint64_t)fh_current_isa();
    for (int round = 0; round < 2500; round++) {
        const fh_dtype stored = PICK(&seed, dtypes), dtype = usually(&seed, stored);
        const fh_dtype other_dtype = usually(&seed, dtype);
        const int64_t other_size = (int64_t)fh_dtype_size(other_dtype);
        const storage first = random_storage(&seed, stored);
        const storage second = random_storage(&seed, usually(&seed, other_dtype));
        const window view = random_window(&seed, &first.layout, (int64_t)fh_dtype_size(dtype));
        window plain_view = view;
        const storage plain = plain_storage(&seed, &plain_view, other_dtype);

        check_copy(&first, &view, dtype, &plain, &plain_view, other_dtype);
        window tangled = tangled_window(&seed, &view, second.layout.storage_bytes, other_size);
        check_copy(&first, &view, dtype, &second, &tangled, other_dtype);
        check_copy(&plain, &plain_view, other_dtype, &first, &view, dtype);
        tangled = tangled_window(&seed, &view, first.layout.storage_bytes, other_size);
        check_copy(&first, &view, dtype, &first, &tangled, other_dtype);
        free(first.memory), free(second.memory), free(plain.memory);
    }
}

static void random_views_agree_with_the_model(void)
{
    on_every_isa(random_views);
}

static void count_piece(const fh_cut_box *piece, bool reads_zeros, void *count)
{
    (void)piece, (void)reads_zeros;
    ++*(int64_t *)count;
}

/* How many boxes it takes to read a view of 2-byte elements into row-major memory. */
static int64_t pieces_of(const fh_layout *layout, window view)
{
    window plain = view;
    make_row_major(&plain);
    fh_cut_box box = {.offset[FH_SRC] = view.offset};
    for (int32_t d = 0; d < view.rank; d++)
        fh_cut_box_append(&box, view.shape[d], 2 * plain.strides[d], 2 * view.strides[d]);
    fh_cut_box_join(&box);
    fh_image_map maps[FH_SIDES];
    fh_image_map_init(&maps[FH_DST], NULL);
    fh_image_map_init(&maps[FH_SRC], layout);
    int64_t count = 0;
    fh_cut(&box, maps, count_piece, &count);
    return count;
}

static void ordinary_views_take_few_boxes(void)
{
    enum { M = 1001, K = 3003 };
    fh_layout nz;
    CHECK_OK(fh_layout_init(&nz, FH_FORMAT_FRACTAL_NZ, 2, 2, (int64_t[]){M, K}, 0, &err));
    CHECK_EQ(pieces_of(&nz, (window){2, 0, {M, K}, {K, 1}}), 2);
    CHECK_EQ(pieces_of(&nz, (window){2, 0, {K, M}, {M, 1}}), 2);
    CHECK_EQ(pieces_of(&nz, (window){2, 0, {K, M}, {1, K}}), 2);
    CHECK_EQ(pieces_of(&nz, (window){2, 2 * (7 * K + 5), {900, 2000}, {K, 1}}), 3);
    CHECK_EQ(pieces_of(&nz, (window){1, 2 * 77, {M}, {K}}), 1);
    CHECK_EQ(pieces_of(&nz, (window){1, 0, {nz.storage_bytes / 2}, {1}}), 3);
    CHECK(pieces_of(&nz, (window){1, nz.storage_bytes - 2, {nz.storage_bytes / 2}, {-1}}) <= 3);
    CHECK(pieces_of(&nz, (window){2, 0, {M, K / 3}, {K, 3}}) <= 6);
    CHECK(pieces_of(&nz, (window){1, 0, {M}, {K + 1}}) <= 2);
    CHECK(pieces_of(&nz, (window){1, 2 * (K - 1), {M}, {K - 1}}) <= 3);
}

static void a_small_view_touches_little_of_a_huge_storage(void)
{
    const int64_t shape[] = {40000, 70000}, corner = shape[0] * shape[1] - 3;
    fh_layout layout;
    CHECK_OK(fh_layout_init(&layout, FH_FORMAT_FRACTAL_NZ, 1, 2, shape, 0, &err));
    const size_t bytes = (size_t)layout.storage_bytes;
    uint8_t *memory = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    const size_t open = (size_t)model_offset(&layout, corner) & ~(size_t)0xffff;
    CHECK_EQ(mprotect(memory + open, bytes - open, PROT_READ | PROT_WRITE), 0);

    const fh_tensor dst = {
        {memory + corner, FH_UINT8, 1, (int64_t[]){3}, NULL, 0}, memory, &layout};
    const fh_tensor src = {.view = {(float[]){7, 8, 9}, FH_FLOAT32, 1, (int64_t[]){3}, NULL, 0}};
    CHECK_OK(fh_tensor_copy(&dst, &src, &err));
    for (int i = 0; i < 3; i++)
        CHECK_EQ(memory[model_offset(&layout, corner + i)], 7 + i);
    CHECK_EQ(munmap(memory, bytes), 0);
}

static void flags_apply_to_elements_that_a_block_breaks(void)
{
    /* Two channels of two floats each, seen as two complex numbers. */
    float memory[2 * 16] = {0}, values[] = {1, 2, 3, 4}, read[4];
    fh_layout layout;
    CHECK_OK(fh_layout_init(&layout, FH_FORMAT_NC1HWC0, 4, 2, (int64_t[]){2, 2}, 0, &err));
    const int64_t two[] = {2};
    const fh_tensor blocked = {
        {memory, FH_COMPLEX64, 1, two, NULL, FH_VIEW_CONJUGATE}, memory, &layout};
    CHECK_OK(fh_tensor_copy(&blocked, &(fh_tensor){.view = {values, FH_COMPLEX64, 1, two, NULL, 0}},
                            &err));
    CHECK(memory[0] == 1 && memory[16] == -2 && memory[1] == 3 && memory[17] == -4);
    const fh_tensor negated = {.view = {read, FH_COMPLEX64, 1, two, NULL, FH_VIEW_NEGATE}};
    CHECK_OK(fh_tensor_copy(&negated, &blocked, &err));
    CHECK(read[0] == -1 && read[1] == -2 && read[2] == -3 && read[3] == -4);
}

static void bad_tensors_are_refused_and_change_nothing(void)
{
    uint16_t memory[256 + 1] = {0}, one = 1;
    fh_layout layout;
    CHECK_OK(fh_layout_init(&layout, FH_FORMAT_FRACTAL_NZ, 2, 2, (int64_t[]){3, 5}, 0, &err));
    const fh_tensor src = {.view = {&one, FH_UINT16, 0, NULL, NULL, 0}};
    const fh_tensor good = {{memory, FH_UINT16, 1, (int64_t[]){256}, NULL, 0}, memory, &layout};
    CHECK_OK(fh_tensor_copy_check(&good, &src, &err));

    fh_tensor dst = good;
    dst.view.data = memory + 1;
    CHECK_FAILS(fh_tensor_copy(&dst, &src, &err), FH_ERR_SHAPE, "2 to 514 of a storage of 512");
    dst = good, dst.storage = memory + 1;
    CHECK_FAILS(fh_tensor_copy(&dst, &src, &err), FH_ERR_SHAPE, "spans bytes -2");
    dst = good, dst.storage = NULL;
    CHECK_FAILS(fh_tensor_copy(&dst, &src, &err), FH_ERR_ARGUMENT, "storage is NULL");
    dst = good, dst.view.strides = (int64_t[]){0};
    CHECK_FAILS(fh_tensor_copy(&dst, &src, &err), FH_ERR_OVERLAP, "overlaps itself");
    CHECK_FAILS(fh_tensor_copy(&src, &good, &err), FH_ERR_SHAPE, "does not broadcast");
    CHECK_FAILS(fh_tensor_copy(NULL, &src, &err), FH_ERR_ARGUMENT, "dst is NULL");
    layout.shape[0] = 300;
    CHECK_FAILS(fh_tensor_copy(&good, &src, &err), FH_ERR_ARGUMENT, "fh_layout_init");
    for (int i = 0; i <= 256; i++)
        CHECK_EQ(memory[i], 0);
}

int main(void)
{
    RUN(random_views_agree_with_the_model);
    RUN(ordinary_views_take_few_boxes);
    RUN(a_small_view_touches_little_of_a_huge_storage);
    RUN(flags_apply_to_elements_that_a_block_breaks);
    RUN(bad_tensors_are_refused_and_change_nothing);
    return 0;
}
