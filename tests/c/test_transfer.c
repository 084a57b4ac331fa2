/* Transfers take each end's layout from the block that its address lies in. */
#include "device_check.h"

enum { ROWS = 150, COLUMNS = 250, COUNT = ROWS * COLUMNS };

static const int64_t shape[] = {ROWS, COLUMNS};
static int16_t values[COUNT];
static fh_layout nz;
static char *packed;

#define MATRIX(pointer) ((fh_view){(pointer), FH_INT16, 2, shape, NULL, 0})

static char *allocate_nz(int device)
{
    char *data = allocate_filled(device, nz.storage_bytes, 0);
    CHECK_OK(fh_block_describe(fh_block_find(data), &nz, &err));
    return data;
}

static bool holds_packed_values(const char *data)
{
    return memcmp(data, packed, (size_t)nz.storage_bytes) == 0;
}

static void blocked_memory_is_written_and_read_by_value(void)
{
    for (int non_blocking = 0; non_blocking <= 1; non_blocking++) {
        char *pinned = allocate(FH_PINNED, sizeof values);
        memcpy(pinned, values, sizeof values);
        char *first = allocate_nz(0), *second = allocate_nz(1);
        CHECK_OK(fh_transfer(&MATRIX(first), &MATRIX(pinned), non_blocking, &err));
        CHECK_OK(fh_transfer(&MATRIX(second), &MATRIX(first), non_blocking, &err));
        CHECK(holds_packed_values(first) && holds_packed_values(second));

        const int64_t row = 17 * COLUMNS;
        CHECK_OK(fh_transfer(FLAT(pinned, FH_INT16, COLUMNS),
                             FLAT(second + 2 * row, FH_INT16, COLUMNS), non_blocking, &err));
        CHECK_OK(fh_device_synchronize(1, &err));
        CHECK(memcmp(pinned, values + row, 2 * (size_t)COLUMNS) == 0);
        fh_free(pinned);
        fh_free(first);
        fh_free(second);
    }
}

static void a_whole_storage_is_duplicated_or_unblocked(void)
{
    char *original = allocate_nz(0);
    memset(original, 0xff, (size_t)nz.storage_bytes);
    CHECK_OK(fh_transfer_pack(original, FH_INT16, &MATRIX(values), &err));
    CHECK(holds_packed_values(original));

    char *duplicate = allocate(1, nz.storage_bytes), *host = allocate(FH_PINNED, nz.storage_bytes);
    const fh_view *bytes = BYTES(original, nz.storage_bytes);
    CHECK_OK(fh_transfer(BYTES(duplicate, nz.storage_bytes), bytes, false, &err));
    CHECK(holds_packed_values(duplicate));
    CHECK_EQ(fh_block_find(duplicate)->layout->format, FH_FORMAT_FRACTAL_NZ);
    CHECK_OK(fh_transfer(BYTES(host, nz.storage_bytes), bytes, false, &err));
    CHECK(memcmp(host, values, sizeof values) == 0 && !fh_block_find(host)->layout);
    fh_free(original);
    fh_free(duplicate);
    fh_free(host);
}

static void a_list_is_checked_whole_and_copied_in_order(void)
{
    char *blocked = allocate_nz(0), *plain = allocate_filled(1, sizeof values, 0);
    fh_view dsts[] = {MATRIX(blocked), MATRIX(plain)}, srcs[] = {MATRIX(values), MATRIX(blocked)};
    dsts[1].rank = 1;
    CHECK_FAILS(fh_transfer_list(dsts, srcs, 2, false, &err), FH_ERR_SHAPE, "[150]");
    CHECK(is_filled(blocked, nz.storage_bytes, 0));
    dsts[1].rank = 2;
    CHECK_OK(fh_transfer_list(dsts, srcs, 2, false, &err));
    CHECK(holds_packed_values(blocked) && memcmp(plain, values, sizeof values) == 0);
    fh_free(blocked);
    fh_free(plain);
}

static void flattening_takes_blocked_and_empty_parts(void)
{
    char *blocked = allocate_nz(0);
    memcpy(blocked, packed, (size_t)nz.storage_bytes);
    char *flat = allocate(0, 2 * sizeof values);
    const fh_view parts[] = {MATRIX(blocked), *FLAT(NULL, FH_INT16, 0), MATRIX(values)};
    CHECK_OK(fh_transfer_flatten(FLAT(flat, FH_INT16, 2 * COUNT), parts, 3, &err));
    CHECK(memcmp(flat, values, sizeof values) == 0);
    CHECK(memcmp(flat + sizeof values, values, sizeof values) == 0);
    CHECK_FAILS(fh_transfer_flatten(FLAT(flat, FH_INT16, 9), parts, 3, &err), FH_ERR_SHAPE, "9");
    fh_free(blocked);
    fh_free(flat);
}

static void a_raw_copy_ignores_layouts_but_not_bounds(void)
{
    const size_t bytes = (size_t)nz.storage_bytes;
    char *plain = allocate(0, nz.storage_bytes), *blocked = allocate_nz(0);
    memcpy(plain, packed, bytes);
    CHECK_FAILS(fh_transfer_raw(blocked, plain + 1, bytes, &err), FH_ERR_SHAPE, "src has only");
    CHECK_FAILS(fh_transfer_raw(blocked, packed, bytes, &err), FH_ERR_ARGUMENT, "not in device");
    CHECK_FAILS(fh_transfer_pack(plain, FH_INT16, &MATRIX(values), &err), FH_ERR_ARGUMENT,
                "layout");
    CHECK_OK(fh_transfer_raw(blocked, plain, bytes, &err));
    CHECK(holds_packed_values(blocked));
    fh_free(plain);
    fh_free(blocked);
}

int main(void)
{
    clearenv();
    for (int i = 0; i < COUNT; i++)
        values[i] = (int16_t)(i + 1);
    CHECK_OK(fh_layout_init(&nz, FH_FORMAT_FRACTAL_NZ, 2, 2, shape, 0, &err));
    packed = malloc((size_t)nz.storage_bytes);
    CHECK_OK(fh_pack(packed, &nz, FH_INT16, &MATRIX(values), &err));
    RUN(blocked_memory_is_written_and_read_by_value);
    RUN(a_whole_storage_is_duplicated_or_unblocked);
    RUN(a_list_is_checked_whole_and_copied_in_order);
    RUN(flattening_takes_blocked_and_empty_parts);
    RUN(a_raw_copy_ignores_layouts_but_not_bounds);
    free(packed);
}
