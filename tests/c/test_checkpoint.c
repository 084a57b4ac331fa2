/* Layouts as the keys of a checkpoint's metadata. */
#include "check.h"

typedef struct {
    char text[8][256];
    const char *keys[8];
    size_t count;
} key_list;

static void collect(const char *key, void *context)
{
    key_list *list = context;
    (void)snprintf(list->text[list->count], sizeof list->text[0], "%s", key);
    list->keys[list->count] = list->text[list->count];
    list->count++;
}

static void keys_are_pinned_and_round_trip(void)
{
    static const char *const expected[] = {"base_sizes_/15/17/",     "base_strides_/17/1/",
                                           "storage_sizes_/15/17/",  "origin_format_/ND",
                                           "npu_format_/FRACTAL_NZ", "c0_/8/",
                                           "item_size_/4/"};
    fh_layout layout;
    CHECK_OK(fh_layout_init(&layout, FH_FORMAT_FRACTAL_NZ, 4, 2, (int64_t[]){15, 17}, 8, &err));
    key_list list = {0};
    fh_layout_to_keys(&layout, 1, collect, &list);
    CHECK_EQ(list.count, 7);
    for (size_t i = 0; i < 7; i++)
        CHECK(strcmp(list.keys[i], expected[i]) == 0);

    fh_layout read;
    bool found = false;
    CHECK_OK(fh_layout_from_keys(&read, &found, expected, 7, 1, &err));
    CHECK(found);
    CHECK_EQ(read.format, FH_FORMAT_FRACTAL_NZ);
    CHECK_EQ(read.storage_bytes, 1536);

    CHECK_OK(fh_layout_from_keys(&read, &found, expected, 4, 1, &err));
    CHECK(!found);
}

static void damaged_keys_are_refused(void)
{
    static const char *const damaged[] = {"base_sizes_/15/17", "base_sizes_/-1/17/",
                                          "base_sizes_/99999999999999999999/1/", "c0_/8/8/",
                                          "item_size_/4294967300/"};
    fh_layout layout;
    bool found = false;
    for (size_t i = 0; i < sizeof damaged / sizeof damaged[0]; i++) {
        const char *keys[] = {"npu_format_/FRACTAL_NZ", damaged[i], "base_sizes_/2/2/"};
        CHECK_FAILS(fh_layout_from_keys(&layout, &found, keys, 3, 2, &err), FH_ERR_FORMAT,
                    damaged[i]);
    }
    const char *alone = "npu_format_/FRACTAL_NZ";
    CHECK_FAILS(fh_layout_from_keys(&layout, &found, &alone, 1, 2, &err), FH_ERR_FORMAT, "has no");
}

int main(void)
{
    RUN(keys_are_pinned_and_round_trip);
    RUN(damaged_keys_are_refused);
    return 0;
}
