/** Element types. */
#ifndef FOOTHILL_DTYPE_H
#define FOOTHILL_DTYPE_H

#include <foothill/status.h>

FH_BEGIN_DECLS

/** One of the FH_* constants below, or FH_OPAQUE(size). */
typedef int32_t fh_dtype;

enum {
    FH_BOOL,
    FH_INT8,
    FH_UINT8,
    FH_INT16,
    FH_UINT16,
    FH_INT32,
    FH_UINT32,
    FH_INT64,
    FH_UINT64,
    FH_FLOAT8_E4M3FN,
    FH_FLOAT8_E5M2,
    FH_FLOAT16,
    FH_BFLOAT16,
    FH_FLOAT32,
    FH_FLOAT64,
    FH_COMPLEX32,
    FH_COMPLEX64,
    FH_COMPLEX128,
    FH_DTYPE_COUNT
};

#define FH_MAX_OPAQUE_SIZE 65536

/** Any other element of 1 to FH_MAX_OPAQUE_SIZE bytes. It moves unchanged and has no casts. */
#define FH_OPAQUE(size) ((fh_dtype)(256 + (size)))

/** Bytes in one element, or 0 if dtype is not valid. */
FH_API size_t fh_dtype_size(fh_dtype dtype);

/** PyTorch's name, such as "bfloat16"; "opaque" or "invalid" for the rest. Never freed. */
FH_API const char *fh_dtype_name(fh_dtype dtype);

FH_END_DECLS

#endif
