/* Names, layouts, packing and unpacking. */
#include "format_model.h"

#include "format/tensor.h"

#include <sys/mman.h>
#include <unistd.h>

#define SHAPE(...)                                                                                 \
    (int32_t)(sizeof (int64_t[]){__VA_ARGS__} / 8), (int64_t[])                                    \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }

static void names_and_ids_parse(void)
{
    int known = 0;
    fh_format format;
    for (fh_format id = -2; id < 70; id++) {
        char number[16];
        (void)snprintf(number, sizeof number, "%d", id);
        if (!fh_format_name(id)) {
            CHECK_FAILS(fh_format_parse(number, &format, &err), FH_ERR_FORMAT, "FRACTAL_NZ (29)");
            continue;
        }
        known++;
        CHECK_OK(fh_format_parse(number, &format, &err));
        CHECK_EQ(format, id);
        format = -1;
        CHECK_OK(fh_format_parse(fh_format_name(id), &format, &err));
        CHECK_EQ(format, id);
    }
    CHECK_EQ(known, 15);
    CHECK_OK(fh_format_parse("nz", &format, &err));
    CHECK_EQ(format, 29);
    CHECK_OK(fh_format_parse("Fractal_z_3d", &format, &err));
    CHECK_EQ(format, 33);
    CHECK_FAILS(fh_format_parse("", &format, &err), FH_ERR_FORMAT, "unknown format ''");
    CHECK_FAILS(fh_format_parse("29x", &format, &err), FH_ERR_FORMAT, "'29x'");
    CHECK_FAILS(fh_format_parse("4294967325", &format, &err), FH_ERR_FORMAT, "unknown");
    CHECK_EQ(fh_format_base(FH_FORMAT_NHWC), FH_FORMAT_NHWC);
    CHECK_EQ(fh_format_base(FH_FORMAT_FRACTAL_Z), FH_FORMAT_NCHW);
    CHECK_EQ(fh_format_base(FH_FORMAT_NDHWC), FH_FORMAT_NCDHW);
    CHECK_EQ(fh_format_base(FH_FORMAT_FRACTAL_NZ_C0_2), FH_FORMAT_ND);
}

static void check_storage_shape(fh_format format, size_t item_size, int32_t c0, int32_t rank,
                                const int64_t *shape, int32_t storage_rank, const int64_t *expected)
{
    fh_layout layout;
    int64_t found[FH_MAX_STORAGE_RANK], bytes = (int64_t)item_size;
    CHECK_OK(fh_layout_init(&layout, format, item_size, rank, shape, c0, &err));
    CHECK_EQ(fh_layout_storage_shape(&layout, found), storage_rank);
    for (int32_t d = 0; d < storage_rank; d++) {
        CHECK_EQ(found[d], expected[d]);
        bytes *= expected[d];
    }
    CHECK_EQ(layout.storage_bytes, bytes);
}

static void storage_shapes(void)
{
    check_storage_shape(FH_FORMAT_NHWC, 4, 8, SHAPE(2, 3), SHAPE(2, 3));
    check_storage_shape(29, 2, 0, SHAPE(2, 3, 19, 37), SHAPE(2, 3, 3, 2, 16, 16));
    check_storage_shape(29, 1, 0, SHAPE(19, 37), SHAPE(2, 2, 16, 32));
    check_storage_shape(29, 4, 0, SHAPE(15, 17), SHAPE(2, 1, 16, 16));
    check_storage_shape(29, 4, 8, SHAPE(15, 17), SHAPE(3, 1, 16, 8));
    check_storage_shape(29, 2, 0, SHAPE(0, 37), SHAPE(3, 0, 16, 16));
    check_storage_shape(50, 1, 0, SHAPE(19, 37), SHAPE(3, 2, 16, 16));
    check_storage_shape(51, 4, 0, SHAPE(19, 37), SHAPE(2, 2, 16, 32));
    check_storage_shape(52, 4, 2, SHAPE(19, 37), SHAPE(19, 2, 16, 2));
    check_storage_shape(53, 4, 0, SHAPE(19, 37), SHAPE(10, 2, 16, 4));
    check_storage_shape(54, 4, 0, SHAPE(19, 37), SHAPE(5, 2, 16, 8));
    check_storage_shape(3, 2, 0, SHAPE(2, 37, 3, 5), SHAPE(2, 3, 3, 5, 16));
    check_storage_shape(3, 1, 0, SHAPE(37), SHAPE(1, 2, 1, 1, 32));
    check_storage_shape(3, 2, 0, SHAPE(37, 4), SHAPE(1, 3, 4, 1, 16));
    check_storage_shape(4, 2, 0, SHAPE(19, 37, 3, 2), SHAPE(18, 2, 16, 16));
    check_storage_shape(4, 2, 0, SHAPE(37, 3, 2), SHAPE(18, 1, 16, 16));
    check_storage_shape(27, 2, 0, SHAPE(2, 37, 4, 3, 5), SHAPE(2, 4, 3, 5, 37));
    check_storage_shape(32, 2, 0, SHAPE(2, 37, 4, 3, 5), SHAPE(2, 4, 3, 3, 5, 16));
    check_storage_shape(33, 2, 0, SHAPE(19, 37, 2, 3, 2), SHAPE(36, 2, 16, 16));
}

static void check_offset(fh_format format, int32_t rank, const int64_t *shape, int32_t index_rank,
                         const int64_t *index, int64_t expected)
{
    fh_layout layout;
    CHECK_OK(fh_layout_init(&layout, format, 2, rank, shape, 0, &err));
    uint8_t *image = zero_bytes(layout.image_bytes), *storage = zero_bytes(layout.storage_bytes);
    int64_t i = 0;
    for (int32_t d = 0; d < index_rank; d++)
        i = i * shape[d] + index[d];
    image[2 * i] = 1;
    const fh_view view = {image, FH_INT16, rank, shape, NULL, 0};
    CHECK_OK(fh_pack(storage, &layout, FH_INT16, &view, &err));
    CHECK_EQ(storage[2 * expected], 1);
    CHECK_EQ(model_offset(&layout, i), expected);
    int64_t offset;
    CHECK_OK(fh_layout_offset(&layout, index, &offset, &err));
    CHECK_EQ(offset, 2 * expected);
    CHECK_FAILS(fh_layout_offset(&layout, shape, &offset, &err), FH_ERR_ARGUMENT, "outside");
    free(image), free(storage);
}

/* These offsets are those of CANN's model of the formats. */
static void known_offsets(void)
{
    check_offset(FH_FORMAT_FRACTAL_NZ, SHAPE(2, 19, 37), SHAPE(1, 17, 20), 2324);
    check_offset(FH_FORMAT_NC1HWC0, SHAPE(2, 37, 3, 5), SHAPE(1, 20, 1, 1), 1060);
    check_offset(FH_FORMAT_FRACTAL_Z, SHAPE(19, 37, 3, 2), SHAPE(17, 20, 1, 1), 4884);
    check_offset(FH_FORMAT_NDC1HWC0, SHAPE(2, 37, 2, 3, 5), SHAPE(1, 20, 1, 1, 1), 2500);
    check_offset(FH_FORMAT_FRACTAL_Z_3D, SHAPE(19, 37, 2, 3, 2), SHAPE(17, 20, 1, 1, 1), 14100);
}

static void check_same_bytes(const uint8_t *found, const uint8_t *expected, int64_t count,
                             const fh_layout *layout)
{
    if (memcmp(found, expected, (size_t)count) != 0)
        FAIL("bytes differ in %s of rank %d with C0 %d and items of %d bytes",
             fh_format_name(layout->format), layout->rank, layout->c0, layout->item_size);
}

/* Goes through a column-major copy of the image as wide_dtype, which holds every value. */
static void check_round_trip(uint64_t *seed, const fh_layout *layout, fh_dtype dtype,
                             fh_dtype wide_dtype)
{
    const int64_t bytes = layout->storage_bytes, count = layout->image_bytes / layout->item_size;
    uint8_t *image = random_bytes(seed, layout->image_bytes), *expected = zero_bytes(bytes);
    model_scatter(expected, layout, image);

    uint8_t *storage = random_bytes(seed, bytes), *read = zero_bytes(layout->image_bytes);
    fh_view view = {image, dtype, layout->rank, layout->shape, NULL, 0};
    CHECK_OK(fh_pack(storage, layout, dtype, &view, &err));
    check_same_bytes(storage, expected, bytes, layout);
    view.data = read;
    CHECK_OK(fh_unpack(&view, storage, layout, dtype, &err));
    check_same_bytes(read, image, layout->image_bytes, layout);

    int64_t strides[FH_MAX_RANK];
    for (int64_t d = 0, stride = 1; d < layout->rank; stride *= layout->shape[d++])
        strides[d] = stride;
    uint8_t *wide = zero_bytes(count * (int64_t)fh_dtype_size(wide_dtype));
    view = (fh_view){wide, wide_dtype, layout->rank, layout->shape, strides, 0};
    CHECK_OK(fh_unpack(&view, storage, layout, dtype, &err));
    memset(storage, 0xff, (size_t)bytes);
    CHECK_OK(fh_pack(storage, layout, dtype, &view, &err));
    check_same_bytes(storage, expected, bytes, layout);

    memset(storage, 0xff, (size_t)bytes);
    model_scatter(storage, layout, image);
    fh_zero_padding(storage, layout);
    check_same_bytes(storage, expected, bytes, layout);
    free(image), free(expected), free(storage), free(read), free(wide);
}

static void random_round_trips(void)
{
    static const fh_dtype pairs[][2] = {
        {FH_INT8, FH_FLOAT32},  {FH_UINT8, FH_UINT8},         {FH_INT16, FH_INT16},
        {FH_INT16, FH_FLOAT32}, {FH_INT32, FH_INT32},         {FH_INT32, FH_FLOAT64},
        {FH_INT64, FH_INT64},   {FH_OPAQUE(3), FH_OPAQUE(3)}, {FH_OPAQUE(16), FH_OPAQUE(16)},
    };
    uint64_t seed = 7 + (uint64_t)fh_current_isa();
    for (int round = 0; round < 800; round++) {
        const fh_dtype *pair = PICK(&seed, pairs);
        fh_layout layout;
        random_layout(&seed, fh_dtype_size(pair[0]), round % 20 ? 4000 : 400000, &layout);
        check_round_trip(&seed, &layout, pair[0], pair[1]);
    }
}

static void threaded_round_trips(void)
{
    uint64_t seed = 11;
    fh_layout layout;
    CHECK_OK(fh_layout_init(&layout, FH_FORMAT_FRACTAL_NZ, 2, SHAPE(1003, 1501), 0, &err));
    check_round_trip(&seed, &layout, FH_INT16, FH_FLOAT32);
    CHECK_OK(fh_layout_init(&layout, FH_FORMAT_NC1HWC0, 2, SHAPE(3, 3, 224, 225), 0, &err));
    check_round_trip(&seed, &layout, FH_INT16, FH_FLOAT32);
    CHECK_OK(fh_layout_init(&layout, FH_FORMAT_FRACTAL_Z, 4, SHAPE(250, 259, 3, 3), 0, &err));
    check_round_trip(&seed, &layout, FH_INT32, FH_INT32);
}

static void packing_agrees_with_the_model(void)
{
    on_every_isa(random_round_trips);
    on_every_isa(threaded_round_trips);
}

static void packs_in_place_and_from_another_format(void)
{
    uint64_t seed = 3;
    fh_layout nz, z;
    CHECK_OK(fh_layout_init(&nz, FH_FORMAT_FRACTAL_NZ, 2, SHAPE(5, 19, 3, 21), 0, &err));
    CHECK_OK(fh_layout_init(&z, FH_FORMAT_FRACTAL_Z, 2, SHAPE(5, 19, 3, 21), 0, &err));
    uint8_t *storage = random_bytes(&seed, nz.storage_bytes);
    uint8_t *other = random_bytes(&seed, z.storage_bytes);
    uint8_t *as_nz = zero_bytes(nz.storage_bytes), *as_z = zero_bytes(z.storage_bytes);
    model_scatter(as_nz, &nz, storage);
    model_scatter(as_z, &z, storage);

    const fh_tensor image = {{storage, FH_INT16, 4, nz.shape, NULL, 0}, storage, &nz};
    CHECK_OK(fh_pack(storage, &nz, FH_INT16, &image.view, &err));
    check_same_bytes(storage, as_nz, nz.storage_bytes, &nz);
    CHECK_OK(fh_tensor_pack(other, &z, FH_INT16, &image, &err));
    check_same_bytes(other, as_z, z.storage_bytes, &z);
    free(storage), free(other), free(as_nz), free(as_z);
}

static void an_array_states_its_c0_and_may_be_strided(void)
{
    const int16_t values[2][3] = {{1, 2, 3}, {4, 5, 6}};
    int16_t memory[128] = {0}, read[2][3];
    const fh_view packed = {memory, FH_INT16, SHAPE(2, 1, 16, 2), (int64_t[]){64, 0, 4, 2}, 0};
    const fh_view flat = {memory, FH_INT16, SHAPE(64), NULL, 0};
    fh_layout layout;
    CHECK_FAILS(fh_layout_of_array(&layout, 29, &flat, SHAPE(2, 3), 0, &err), FH_ERR_SHAPE,
                "512 bytes, but the packed array is [64], 128 bytes");
    CHECK_FAILS(fh_layout_of_array(&layout, 29, &packed, SHAPE(17, 2), 0, &err), FH_ERR_SHAPE,
                "stored as [1, 2, 16, 2]");
    CHECK_OK(fh_layout_of_array(&layout, 29, &packed, SHAPE(2, 3), 0, &err));
    CHECK_EQ(layout.c0, 2);
    CHECK_OK(fh_pack_array(&packed, &layout,
                           &(fh_view){(void *)values, FH_INT16, SHAPE(2, 3), NULL, 0}, &err));
    CHECK(memory[0] == 1 && memory[2] == 2 && memory[64] == 3 && memory[68] == 6);
    CHECK_OK(
        fh_unpack_array(&(fh_view){read, FH_INT16, SHAPE(2, 3), NULL, 0}, &packed, &layout, &err));
    CHECK(memcmp(read, values, sizeof read) == 0);
}

static void empty_and_highest_ranks(void)
{
    fh_layout layout;
    CHECK_OK(fh_layout_init(&layout, FH_FORMAT_NC1HWC0, 2, SHAPE(2, 0, 3, 3), 0, &err));
    const fh_view empty = {NULL, FH_FLOAT16, 4, layout.shape, NULL, 0};
    CHECK_OK(fh_pack(NULL, &layout, FH_FLOAT16, &empty, &err));
    CHECK_OK(fh_unpack(&empty, NULL, &layout, FH_FLOAT16, &err));

    uint64_t seed = 5;
    int64_t shape[FH_MAX_RANK], storage_shape[FH_MAX_STORAGE_RANK];
    for (int d = 0; d < FH_MAX_RANK; d++)
        shape[d] = d == FH_MAX_RANK - 1 ? 37 : d % 10 == 2 ? 2 : 1;
    CHECK_OK(fh_layout_init(&layout, FH_FORMAT_FRACTAL_NZ, 2, FH_MAX_RANK, shape, 0, &err));
    CHECK_EQ(fh_layout_storage_shape(&layout, storage_shape), FH_MAX_STORAGE_RANK);
    check_round_trip(&seed, &layout, FH_INT16, FH_INT32);
}

static void bad_layouts_are_refused(void)
{
    fh_layout layout = {.format = -7};
    const int64_t big = INT64_C(1) << 31;
    CHECK_FAILS(fh_layout_init(&layout, 12, 2, SHAPE(4, 4), 0, &err), FH_ERR_FORMAT, "'12'");
    CHECK_FAILS(fh_layout_init(&layout, 29, 2, SHAPE(4), 0, &err), FH_ERR_FORMAT, "has rank 1");
    CHECK_FAILS(fh_layout_init(&layout, 3, 2, SHAPE(1, 1, 1, 1, 1), 0, &err), FH_ERR_FORMAT,
                "NC1HWC0 needs rank 1 to 4");
    CHECK_FAILS(fh_layout_init(&layout, 4, 2, 0, NULL, 0, &err), FH_ERR_FORMAT, "has rank 0");
    CHECK_FAILS(fh_layout_init(&layout, 27, 2, SHAPE(4, 4), 0, &err), FH_ERR_FORMAT, "rank 5,");
    CHECK_FAILS(fh_layout_init(&layout, 2, 2, 65, layout.shape, 0, &err), FH_ERR_SHAPE, "65");
    CHECK_FAILS(fh_layout_init(&layout, 2, 2, 1, NULL, 0, &err), FH_ERR_ARGUMENT, "NULL");
    CHECK_FAILS(fh_layout_init(&layout, 2, 2, SHAPE(4, -4), 0, &err), FH_ERR_SHAPE, "-4");
    CHECK_FAILS(fh_layout_init(&layout, 2, 0, SHAPE(4), 0, &err), FH_ERR_DTYPE, "item size 0");
    CHECK_FAILS(fh_layout_init(&layout, 29, 2, SHAPE(4, 4), -1, &err), FH_ERR_ARGUMENT, "C0 is -1");
    CHECK_FAILS(fh_layout_init(&layout, 50, 2, SHAPE(4, 4), 8, &err), FH_ERR_FORMAT, "C0 8");
    CHECK_FAILS(fh_layout_init(&layout, 2, 2, SHAPE(big, big), 0, &err), FH_ERR_OVERFLOW, "63");
    /* Here only the padding overflows. */
    CHECK_FAILS(fh_layout_init(&layout, 29, 1, SHAPE(big * big, 1, 1), 0, &err), FH_ERR_OVERFLOW,
                "FRACTAL_NZ");
    CHECK_EQ(layout.format, -7);
    CHECK_OK(fh_layout_init(&layout, 2, 8, SHAPE(big, big, big, 0), 0, &err));
    CHECK_EQ(layout.storage_bytes, 0);
}

static void bad_packs_are_refused(void)
{
    fh_layout layout;
    uint8_t storage[512], image[30] = {0};
    memset(storage, 9, sizeof storage);
    CHECK_OK(fh_layout_init(&layout, FH_FORMAT_FRACTAL_NZ, 2, SHAPE(3, 5), 0, &err));
    const fh_view good = {image, FH_INT16, SHAPE(3, 5), NULL, 0};
    const fh_view turned = {image, FH_INT16, SHAPE(5, 3), NULL, 0};
    CHECK_FAILS(fh_pack(storage, &layout, FH_INT16, &turned, &err), FH_ERR_SHAPE, "[5, 3]");
    CHECK_FAILS(fh_unpack(&turned, storage, &layout, FH_INT16, &err), FH_ERR_SHAPE, "[3, 5]");
    CHECK_FAILS(fh_pack(storage, &layout, FH_INT32, &good, &err), FH_ERR_DTYPE, "int32 has 4");
    CHECK_FAILS(fh_pack(storage, &layout, FH_OPAQUE(2), &good, &err), FH_ERR_DTYPE, "no cast");
    CHECK_FAILS(fh_pack(NULL, &layout, FH_INT16, &good, &err), FH_ERR_ARGUMENT, "NULL");
    CHECK_FAILS(fh_pack(storage, NULL, FH_INT16, &good, &err), FH_ERR_ARGUMENT, "NULL");
    CHECK_FAILS(fh_pack(storage, &layout, FH_INT16, NULL, &err), FH_ERR_ARGUMENT, "NULL");
    CHECK_FAILS(fh_unpack(NULL, storage, &layout, FH_INT16, &err), FH_ERR_ARGUMENT, "NULL");
    for (size_t i = 0; i < sizeof storage; i++)
        CHECK_EQ(storage[i], 9);
}

/* The storage is gigabytes of addresses. All but its end are the same few megabytes of memory. */
static void packs_more_than_2_to_the_31_elements(void)
{
    enum { WINDOW = 4 << 20, ROWS = 1 << 16, COLUMNS = (1 << 15) + 40 };
    fh_layout layout;
    CHECK_OK(fh_layout_init(&layout, FH_FORMAT_FRACTAL_NZ, 1, SHAPE(ROWS, COLUMNS), 0, &err));
    const size_t bytes = (size_t)layout.storage_bytes;
    uint8_t *storage = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    const int shared = memfd_create("window", 0);
    CHECK(storage != MAP_FAILED && shared >= 0 && ftruncate(shared, WINDOW) == 0);
    for (size_t at = 0; at < (size_t)1 << 31; at += WINDOW)
        CHECK(mmap(storage + at, WINDOW, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED | MAP_POPULATE, shared, 0) != MAP_FAILED);

    uint64_t seed = 13;
    uint8_t *diagonals = random_bytes(&seed, ROWS + COLUMNS);
    const fh_view src = {diagonals, FH_UINT8, 2, layout.shape, (int64_t[]){1, 1}, 0};
    CHECK_OK(fh_pack(storage, &layout, FH_UINT8, &src, &err));
    for (int64_t row = 0; row < ROWS; row += 257) {
        for (int64_t column = 1 << 15; column < COLUMNS; column++)
            CHECK_EQ(storage[model_offset(&layout, row * COLUMNS + column)],
                     diagonals[row + column]);
    }
    free(diagonals);
    CHECK(munmap(storage, bytes) == 0 && close(shared) == 0);
}

int main(void)
{
    RUN(names_and_ids_parse);
    RUN(storage_shapes);
    RUN(known_offsets);
    RUN(packing_agrees_with_the_model);
    RUN(packs_in_place_and_from_another_format);
    RUN(an_array_states_its_c0_and_may_be_strided);
    RUN(empty_and_highest_ranks);
    RUN(bad_layouts_are_refused);
    RUN(bad_packs_are_refused);
    RUN(packs_more_than_2_to_the_31_elements);
    return 0;
}
