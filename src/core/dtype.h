/* The one table of element types. */
#ifndef FH_CORE_DTYPE_H
#define FH_CORE_DTYPE_H

#include <foothill/dtype.h>

typedef enum { FH_KIND_BOOL, FH_KIND_INTEGER, FH_KIND_FLOAT, FH_KIND_COMPLEX } fh_dtype_kind;

typedef struct {
    const char *name;
    uint8_t size;
    uint8_t kind; /* an fh_dtype_kind */
    uint8_t real; /* the dtype of each half of a complex number; otherwise the dtype itself */
} fh_dtype_info;

extern const fh_dtype_info fh_dtypes[FH_DTYPE_COUNT];

/* Whether dtype has a row in the table. */
static inline bool fh_is_numeric(fh_dtype dtype)
{
    return (uint32_t)dtype < FH_DTYPE_COUNT;
}

static inline bool fh_is_complex(fh_dtype dtype)
{
    return fh_is_numeric(dtype) && fh_dtypes[dtype].kind == FH_KIND_COMPLEX;
}

/* fh_dtype_size without the call. */
static inline int64_t fh_item_size(fh_dtype dtype)
{
    if (fh_is_numeric(dtype))
        return fh_dtypes[dtype].size;
    const bool opaque = dtype > FH_OPAQUE(0) && dtype <= FH_OPAQUE(FH_MAX_OPAQUE_SIZE);
    return opaque ? dtype - FH_OPAQUE(0) : 0;
}

#endif
