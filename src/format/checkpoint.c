/* Users' checkpoints hold these keys, so every later release must read what this one writes. */
#include <foothill/checkpoint.h>

#include "core/error.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char base_sizes_key[] = "base_sizes_/";
static const char format_key[] = "npu_format_/";
static const char c0_key[] = "c0_/";
static const char item_size_key[] = "item_size_/";

typedef struct {
    fh_key_fn *add;
    void *context;
} key_sink;

static void add_numbers(const key_sink *sink, const char *prefix, const int64_t *numbers, int count)
{
    char key[32 + FH_MAX_RANK * sizeof "9223372036854775807"];
    int length = snprintf(key, sizeof key, "%s", prefix);
    for (int i = 0; i < count; i++)
        length += snprintf(key + length, sizeof key - (size_t)length, "%" PRId64 "/", numbers[i]);
    sink->add(key, sink->context);
}

static void add_format(const key_sink *sink, const char *prefix, fh_format format)
{
    char key[64];
    (void)snprintf(key, sizeof key, "%s%s", prefix, fh_format_name(format));
    sink->add(key, sink->context);
}

static bool has_default_c0(const fh_layout *layout)
{
    fh_layout usual;
    return fh_layout_init(&usual, layout->format, (size_t)layout->item_size, layout->rank,
                          layout->shape, 0, NULL) == FH_OK &&
           usual.c0 == layout->c0;
}

void fh_layout_to_keys(const fh_layout *layout, size_t tensor_item_size, fh_key_fn *add,
                       void *context)
{
    const key_sink sink = {add, context};
    int64_t strides[FH_MAX_RANK];
    int64_t stride = 1;
    for (int d = layout->rank - 1; d >= 0; d--) {
        strides[d] = stride;
        if (layout->image_bytes > 0)
            stride *= layout->shape[d];
    }

    add_numbers(&sink, base_sizes_key, layout->shape, layout->rank);
    add_numbers(&sink, "base_strides_/", strides, layout->rank);
    /* The record holds the image, so its sizes are the base sizes. */
    add_numbers(&sink, "storage_sizes_/", layout->shape, layout->rank);
    add_format(&sink, "origin_format_/", fh_format_base(layout->format));
    add_format(&sink, format_key, layout->format);
    if (!has_default_c0(layout))
        add_numbers(&sink, c0_key, &(int64_t){layout->c0}, 1);
    if ((size_t)layout->item_size != tensor_item_size)
        add_numbers(&sink, item_size_key, &(int64_t){layout->item_size}, 1);
}

/* What follows prefix in the key that starts with it, or NULL. */
static const char *find_value(const char *const *keys, size_t count, const char *prefix)
{
    const size_t length = strlen(prefix);
    for (size_t i = 0; i < count; i++) {
        if (strncmp(keys[i], prefix, length) == 0)
            return keys[i] + length;
    }
    return NULL;
}

/* Reads "15/17/" and returns how many numbers it holds, or -1 if it is anything else. */
static int read_numbers(const char *text, int64_t *numbers, int capacity)
{
    int count = 0;
    while (*text) {
        if (count == capacity || !isdigit((unsigned char)*text))
            return -1;
        char *end = NULL;
        errno = 0;
        numbers[count++] = strtoll(text, &end, 10);
        if (errno != 0 || *end != '/')
            return -1;
        text = end + 1;
    }
    return count;
}

static fh_status damaged(const char *prefix, const char *value, fh_error *err)
{
    return FH_FAIL(err, FH_ERR_FORMAT, "the checkpoint's key \"%s%.200s\" is damaged", prefix,
                   value);
}

static fh_status read_optional(const char *const *keys, size_t count, const char *prefix,
                               int64_t *number, fh_error *err)
{
    const char *value = find_value(keys, count, prefix);
    if (value && (read_numbers(value, number, 1) != 1 || *number > INT32_MAX))
        return damaged(prefix, value, err);
    return FH_OK;
}

fh_status fh_layout_from_keys(fh_layout *layout, bool *found, const char *const *keys, size_t count,
                              size_t tensor_item_size, fh_error *err)
{
    const char *format_name = find_value(keys, count, format_key);
    *found = format_name != NULL;
    if (!format_name)
        return FH_OK;
    fh_format format = 0;
    FH_TRY(fh_format_parse(format_name, &format, err));

    const char *sizes = find_value(keys, count, base_sizes_key);
    if (!sizes)
        return FH_FAIL(err, FH_ERR_FORMAT, "the checkpoint names a format but has no \"%s\" key",
                       base_sizes_key);
    int64_t shape[FH_MAX_RANK];
    const int rank = read_numbers(sizes, shape, FH_MAX_RANK);
    if (rank < 0)
        return damaged(base_sizes_key, sizes, err);

    int64_t c0 = 0;
    int64_t item_size = (int64_t)tensor_item_size;
    FH_TRY(read_optional(keys, count, c0_key, &c0, err));
    FH_TRY(read_optional(keys, count, item_size_key, &item_size, err));
    return fh_layout_init(layout, format, (size_t)item_size, rank, shape, (int32_t)c0, err);
}
