#include "core/dtype.h"

const fh_dtype_info fh_dtypes[FH_DTYPE_COUNT] = {
    [FH_BOOL] = {"bool", 1, FH_KIND_BOOL, FH_BOOL},
    [FH_INT8] = {"int8", 1, FH_KIND_INTEGER, FH_INT8},
    [FH_UINT8] = {"uint8", 1, FH_KIND_INTEGER, FH_UINT8},
    [FH_INT16] = {"int16", 2, FH_KIND_INTEGER, FH_INT16},
    [FH_UINT16] = {"uint16", 2, FH_KIND_INTEGER, FH_UINT16},
    [FH_INT32] = {"int32", 4, FH_KIND_INTEGER, FH_INT32},
    [FH_UINT32] = {"uint32", 4, FH_KIND_INTEGER, FH_UINT32},
    [FH_INT64] = {"int64", 8, FH_KIND_INTEGER, FH_INT64},
    [FH_UINT64] = {"uint64", 8, FH_KIND_INTEGER, FH_UINT64},
    [FH_FLOAT8_E4M3FN] = {"float8_e4m3fn", 1, FH_KIND_FLOAT, FH_FLOAT8_E4M3FN},
    [FH_FLOAT8_E5M2] = {"float8_e5m2", 1, FH_KIND_FLOAT, FH_FLOAT8_E5M2},
    [FH_FLOAT16] = {"float16", 2, FH_KIND_FLOAT, FH_FLOAT16},
    [FH_BFLOAT16] = {"bfloat16", 2, FH_KIND_FLOAT, FH_BFLOAT16},
    [FH_FLOAT32] = {"float32", 4, FH_KIND_FLOAT, FH_FLOAT32},
    [FH_FLOAT64] = {"float64", 8, FH_KIND_FLOAT, FH_FLOAT64},
    [FH_COMPLEX32] = {"complex32", 4, FH_KIND_COMPLEX, FH_FLOAT16},
    [FH_COMPLEX64] = {"complex64", 8, FH_KIND_COMPLEX, FH_FLOAT32},
    [FH_COMPLEX128] = {"complex128", 16, FH_KIND_COMPLEX, FH_FLOAT64},
};

size_t fh_dtype_size(fh_dtype dtype)
{
    return (size_t)fh_item_size(dtype);
}

const char *fh_dtype_name(fh_dtype dtype)
{
    if (fh_is_numeric(dtype))
        return fh_dtypes[dtype].name;
    return fh_item_size(dtype) ? "opaque" : "invalid";
}
