/* Random views in fenced memory, and what a copy between them means, as a plain loop. */
#ifndef FH_TESTS_COPY_MODEL_H
#define FH_TESTS_COPY_MODEL_H

#include "cast_model.h"
#include "core/cache.h"
#include "kernels/convert.h"

#include <sys/mman.h>
#include <unistd.h>

enum { TEST_RANK = 8 };

/* Random bytes that start or end at a page which faults when touched. */
typedef struct {
    char *bytes;
    size_t size;
    char *mapping;
    size_t mapped;
} fenced;

static inline void fill_randomly(uint64_t *seed, char *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += 8) {
        const uint64_t word = next_random(seed);
        memcpy(bytes + at, &word, size - at < 8 ? size - at : 8);
    }
}

static inline fenced make_fenced(uint64_t *seed, size_t size)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), inner = (size + page - 1) / page * page;
    fenced f = {.size = size, .mapped = inner + 2 * page};
    f.mapping = mmap(NULL, f.mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(f.mapping != MAP_FAILED);
    CHECK(inner == 0 || mprotect(f.mapping + page, inner, PROT_READ | PROT_WRITE) == 0);
    f.bytes = f.mapping + page + (next_random(seed) % 2 ? inner - size : 0);
    fill_randomly(seed, f.bytes, size);
    return f;
}

/* Also checks that nothing was written in the rest of the pages, on the side without a fence. */
static inline void free_fenced(fenced *f)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), slack = f->mapped - 2 * page - f->size;
    const char *rest = f->bytes == f->mapping + page ? f->bytes + f->size : f->mapping + page;
    CHECK(slack == 0 || (rest[0] == 0 && memcmp(rest, rest + 1, slack - 1) == 0));
    CHECK_EQ(munmap(f->mapping, f->mapped), 0);
}

/* A view with its own shape and strides. It takes span bytes, of which offset precede its data. */
typedef struct {
    fh_view view;
    int64_t shape[TEST_RANK], strides[TEST_RANK];
    int64_t offset, span;
} test_view;

static inline bool one_in(uint64_t *seed, int n)
{
    return next_random(seed) % (uint64_t)n == 0;
}

static inline fh_dtype random_dtype(uint64_t *seed)
{
    static const fh_dtype usual[] = {FH_UINT8, FH_FLOAT16, FH_BFLOAT16, FH_FLOAT32, FH_FLOAT64};
    return one_in(seed, 3) ? (fh_dtype)random_between(seed, 0, FH_DTYPE_COUNT - 1)
                           : usual[random_between(seed, 0, 4)];
}

static inline fh_cast random_cast(uint64_t *seed)
{
    if (one_in(seed, 12)) {
        const fh_dtype opaque = FH_OPAQUE(random_between(seed, 1, one_in(seed, 8) ? 3000 : 70));
        return (fh_cast){opaque, opaque, 0};
    }
    const fh_dtype dst = random_dtype(seed), src = one_in(seed, 3) ? random_dtype(seed) : dst;
    const bool flagged = dst != FH_BOOL && one_in(seed, 12);
    return (fh_cast){dst, src, flagged ? (uint32_t)random_between(seed, 1, 3) : 0};
}

/* Favours the sizes at which kernels change. Returns the rank. */
static inline int32_t random_shape(uint64_t *seed, int64_t budget, int64_t *shape)
{
    static const int64_t usual[] = {1, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 16, 17, 20, 32, 33, 64, 128};
    const int32_t rank =
        (int32_t)random_between(seed, one_in(seed, 8) ? 0 : 2, one_in(seed, 2) ? 3 : TEST_RANK);
    const int64_t first = random_between(seed, 0, TEST_RANK);
    for (int32_t i = 0; i < rank; i++) {
        int64_t size = usual[next_random(seed) % (sizeof usual / sizeof *usual)];
        if (i == rank - 1 || one_in(seed, 4))
            size = (int64_t)pow((double)budget, 1.0 / (rank - i)) + random_between(seed, 0, 3);
        if (one_in(seed, 8))
            size = INT64_C(1) << (63 - __builtin_clzll((uint64_t)size));
        size = size < budget ? size : budget;
        shape[(first + i) % rank] = size;
        budget /= size;
    }
    return rank;
}

/* Permutes, slices, steps and reverses an array; a source may also be broadcast. */
static inline void lay_out_randomly(uint64_t *seed, test_view *t, fh_dtype dtype, int32_t rank,
                                    const int64_t *shape, bool is_source)
{
    const bool permuted = is_source ? !one_in(seed, 5) : one_in(seed, 4), plain = one_in(seed, 2);
    int32_t order[TEST_RANK] = {0};
    for (int32_t i = 0; i < rank; i++) {
        const int32_t j = permuted ? (int32_t)random_between(seed, 0, i) : i;
        order[i] = order[j];
        order[j] = rank - 1 - i;
    }
    int64_t stride = 1, below = 0, above = 1;
    for (int32_t i = 0; i < rank; i++) {
        const int32_t d = order[i];
        t->shape[d] = shape[d];
        if (is_source && !plain && one_in(seed, 8)) {
            t->shape[d] = one_in(seed, 2) ? 1 : shape[d];
            t->strides[d] = 0;
            continue;
        }
        if (!plain && i < 3 && one_in(seed, 4))
            stride = one_in(seed, 2) ? stride * 2 : stride + random_between(seed, 1, 3);
        t->strides[d] = !plain && one_in(seed, 6) ? -stride : stride;
        *(t->strides[d] < 0 ? &below : &above) += (shape[d] - 1) * stride;
        stride *= shape[d];
    }
    t->offset = below * (int64_t)fh_dtype_size(dtype);
    t->span = (below + above) * (int64_t)fh_dtype_size(dtype);
    t->view = (fh_view){
        NULL, dtype, rank, t->shape, plain && !permuted && one_in(seed, 2) ? NULL : t->strides, 0};
}

static inline fenced give_memory(uint64_t *seed, test_view *t)
{
    const int64_t misalignment = one_in(seed, 4) ? random_between(seed, 1, 63) : 0;
    const fenced f = make_fenced(seed, (size_t)(t->span + misalignment));
    t->view.data = f.bytes + misalignment + t->offset;
    return f;
}

static inline int64_t count_of(const fh_view *view)
{
    int64_t count = 1;
    for (int32_t d = 0; d < view->rank; d++)
        count *= view->shape[d];
    return count;
}

/* The address of the index-th element of view, broadcast to whole's shape, in row-major order. */
static inline char *element_of(const fh_view *view, const fh_view *whole, int64_t index)
{
    int64_t offset = 0, row_major = 1;
    for (int32_t d = view->rank - 1, w = whole->rank - 1; d >= 0; d--, w--) {
        if (view->shape[d] > 1)
            offset += index % whole->shape[w] * (view->strides ? view->strides[d] : row_major);
        index /= whole->shape[w];
        row_major *= view->shape[d];
    }
    return (char *)view->data + offset * (int64_t)fh_dtype_size(view->dtype);
}

/* Reads all of src, and then writes dst. */
static inline void model_copy(const fh_view *dst, const fh_view *src)
{
    const size_t size = fh_dtype_size(dst->dtype);
    const int64_t count = count_of(dst);
    char *values = malloc((size_t)count * size + 1);
    CHECK(values);
    for (int64_t i = 0; i < count; i++)
        model_cast(values + i * size, dst->dtype, element_of(src, dst, i), src->dtype,
                   dst->flags ^ src->flags);
    for (int64_t i = 0; i < count; i++)
        memcpy(element_of(dst, dst, i), values + i * size, size);
    free(values);
}

/* The same view of a copy of its memory. */
static inline fh_view moved(const fh_view *view, const char *memory, char *copy)
{
    fh_view result = *view;
    result.data = copy + ((char *)view->data - memory);
    return result;
}

static inline char *duplicate(const fenced *f)
{
    char *copy = malloc(f->size + 1);
    CHECK(copy);
    return memcpy(copy, f->bytes, f->size);
}

/* After a cast, any NaN in dst may stand for the one in expected, a copy of memory. */
static inline bool holds(const fenced *memory, char *expected, const fh_view *dst, bool was_cast)
{
    if (memcmp(memory->bytes, expected, memory->size) == 0)
        return true;
    for (int64_t i = 0, count = count_of(dst); was_cast && i < count; i++) {
        const char *found = element_of(dst, dst, i);
        if (same_item(found, expected + (found - memory->bytes), dst->dtype))
            memcpy(expected + (found - memory->bytes), found, fh_dtype_size(dst->dtype));
    }
    return memcmp(memory->bytes, expected, memory->size) == 0;
}

/* What memory, which holds dst and perhaps src, should hold after the copy. The caller frees it. */
static inline char *expected_after(const fh_view *dst, const fh_view *src, const fenced *memory)
{
    char *expected = duplicate(memory);
    const char *from = src->data;
    const bool shared = from >= memory->bytes && from < memory->bytes + memory->size;
    const fh_view model_dst = moved(dst, memory->bytes, expected);
    const fh_view model_src = shared ? moved(src, memory->bytes, expected) : *src;
    model_copy(&model_dst, &model_src);
    return expected;
}

static inline void print_view(const char *name, const fh_view *view)
{
    (void)fprintf(stderr, "%s: %p, %s of %zu bytes, flags %u, sizes and strides", name, view->data,
                  fh_dtype_name(view->dtype), fh_dtype_size(view->dtype), view->flags);
    for (int32_t d = 0; d < view->rank; d++)
        (void)fprintf(stderr, " %" PRId64 ":%" PRId64, view->shape[d],
                      view->strides ? view->strides[d] : 0);
    (void)fputc('\n', stderr);
}

/*
 * Selects way number way, from 0, of running a copy: each level that the host has, first through
 * the caches and then streaming. Returns false after the last, with the defaults restored.
 */
static inline bool select_way(int way)
{
    const fh_isa isa = (fh_isa)(way / 2);
    const bool exists = fh_cap_isa(isa) == isa;
    fh_set_streaming_threshold(exists && way % 2);
    return exists;
}

/* memory holds dst. */
static inline void check_copy(const fh_view *dst, const fh_view *src, const fenced *memory)
{
    char *before = duplicate(memory), *expected = expected_after(dst, src, memory);
    for (int way = 0; select_way(way); way++) {
        memcpy(memory->bytes, before, memory->size);
        CHECK_OK(fh_copy(dst, src, &err));
        if (!holds(memory, expected, dst, dst->dtype != src->dtype || dst->flags != src->flags)) {
            print_view("dst", dst);
            print_view("src", src);
            FAIL("wrong bytes in way %d", way);
        }
    }
    free(before);
    free(expected);
}

/* A test does this many times its usual number of random cases, if FOOTHILL_TEST_SCALE is set. */
static inline int scaled(int cases)
{
    const char *scale = getenv("FOOTHILL_TEST_SCALE");
    return scale ? (int)(cases * strtod(scale, NULL)) : cases;
}

#endif
