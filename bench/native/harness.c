/* Times the C API, and memcpy, with no interpreter between calls. */
#include "timing.h"

#include <foothill/foothill.h>

#include <string.h>

double time_copy(int calls, const fh_view *dst, const fh_view *src)
{
    return TIME(calls, fh_copy(dst, src, NULL));
}

double time_copy_list(int calls, const fh_view *dsts, const fh_view *srcs, int count)
{
    return TIME(calls, fh_copy_list(dsts, srcs, (size_t)count, NULL));
}

double time_flatten(int calls, const fh_view *flat, const fh_view *parts, int count)
{
    return TIME(calls, fh_flatten(flat, parts, (size_t)count, NULL));
}

double time_format(int calls, const fh_view *plain, void *storage, fh_format format, int packs)
{
    fh_layout layout;
    if (fh_layout_init(&layout, format, fh_dtype_size(plain->dtype), plain->rank, plain->shape, 0,
                       NULL) != FH_OK)
        return -1;
    return packs ? TIME(calls, fh_pack(storage, &layout, plain->dtype, plain, NULL))
                 : TIME(calls, fh_unpack(plain, storage, &layout, plain->dtype, NULL));
}

static const fh_rng draw = {1, 0};

double time_uniform(int calls, const fh_view *dst)
{
    return TIME(calls, fh_random_uniform(dst, 0, 1, draw, NULL));
}

double time_normal(int calls, const fh_view *dst)
{
    return TIME(calls, fh_random_normal(dst, 0, 1, draw, NULL));
}

double time_integers(int calls, const fh_view *dst, uint64_t range)
{
    return TIME(calls, fh_random_integers(dst, 0, range - 1, draw, NULL));
}

double time_bernoulli(int calls, const fh_view *dst, double probability)
{
    return TIME(calls, fh_random_bernoulli(dst, probability, draw, NULL));
}

double time_permutation(int calls, const fh_view *dst)
{
    return TIME(calls, fh_random_permutation(dst, draw, NULL));
}

static int copy_runs(char *const *dsts, char *const *srcs, const size_t *bytes, int count)
{
    for (int i = 0; i < count; i++)
        memcpy(dsts[i], srcs[i], bytes[i]);
    return 0;
}

static int share_runs(char *const *dsts, char *const *srcs, const size_t *bytes, int count,
                      int threads)
{
#pragma omp parallel for num_threads(threads)
    for (int t = 0; t < threads; t++) {
        for (int i = 0; i < count; i++) {
            const size_t begin = bytes[i] * t / threads, end = bytes[i] * (t + 1) / threads;
            memcpy(dsts[i] + begin, srcs[i] + begin, end - begin);
        }
    }
    return 0;
}

double time_memcpy(int calls, char *const *dsts, char *const *srcs, const size_t *bytes, int count,
                   int threads)
{
    return threads == 1 ? TIME(calls, copy_runs(dsts, srcs, bytes, count))
                        : TIME(calls, share_runs(dsts, srcs, bytes, count, threads));
}
