/* Any cast between adjacent items, as a chain of the one-step kernels. */
#ifndef FH_KERNELS_CONVERT_H
#define FH_KERNELS_CONVERT_H

#include "kernels/cast.h"

/* What happens to each item. flags holds the FH_VIEW_* bits that the two sides differ in. */
typedef struct {
    fh_dtype dst, src;
    uint32_t flags;
} fh_cast;

/* At worst: widen, convert, add an imaginary part, negate, conjugate. */
enum { FH_MAX_CAST_STEPS = 5 };

typedef struct {
    int64_t dst_size, src_size; /* bytes in an item */
    int chunk;                  /* how many items go through all the steps together */
    int step_count;             /* 0 if the bytes stay as they are */
    struct {
        fh_cast_fn *run;
        int values; /* in an item: 2 where the halves of a complex number are treated alike */
    } steps[FH_MAX_CAST_STEPS];
} fh_converter;

/* The dtypes are both numeric or else equal, and a negated one is numeric and not bool. */
void fh_converter_init(fh_converter *converter, fh_cast cast);

void fh_convert_in_chunks(const fh_converter *converter, char *dst, const char *src, int64_t count);

/* Converts count items, at any alignment. dst and src are disjoint. */
static inline void fh_convert(const fh_converter *converter, void *dst, const void *src,
                              int64_t count)
{
    if (converter->step_count == 1 && count >= FH_CAST_BLOCK)
        converter->steps[0].run(dst, src, count * converter->steps[0].values);
    else
        fh_convert_in_chunks(converter, dst, src, count);
}

#endif
