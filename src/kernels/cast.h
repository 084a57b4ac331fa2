/* The casts that take one step. fh_converter chains them into all the others. */
#ifndef FH_KERNELS_CAST_H
#define FH_KERNELS_CAST_H

#include "core/isa.h"

#include <foothill/dtype.h>

enum { FH_CAST_BLOCK = 32 };

/* Converts count >= FH_CAST_BLOCK adjacent values, at any alignment. dst and src are disjoint. */
typedef void fh_cast_fn(void *dst, const void *src, int64_t count);

typedef struct {
    /*
     * By destination, then source; NULL where there is none. An integer's bits do not depend on
     * its sign, so an unsigned destination has an entry only where the signed one will not do.
     */
    fh_cast_fn *direct[FH_DTYPE_COUNT][FH_DTYPE_COUNT];
    fh_cast_fn *negate[FH_DTYPE_COUNT];    /* real, signed dtypes */
    fh_cast_fn *conjugate[FH_DTYPE_COUNT]; /* complex dtypes */
} fh_cast_kernels;

FH_ISA_DECLARE(fh_cast_kernels, fh_cast_kernels);

#endif
