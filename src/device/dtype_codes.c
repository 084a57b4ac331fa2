/* torch_npu takes a dtype as PyTorch's number for it, or as 256 plus ACL's. */
#include <foothill/card.h>

#include "core/error.h"

#include <inttypes.h>

#define ACL(number) (256 + (number))

static const fh_coded_dtype dtypes[] = {
    {"float32", 6, ACL(0), 32, true},
    {"float16", 5, ACL(1), 16, true},
    {"int8", 1, ACL(2), 8, false},
    {"int32", 3, ACL(3), 32, false},
    {"uint8", 0, ACL(4), 8, false},
    {"int16", 2, ACL(6), 16, false},
    {"uint16", 27, ACL(7), 16, false},
    {"uint32", 28, ACL(8), 32, false},
    {"int64", 4, ACL(9), 64, false},
    {"uint64", 29, ACL(10), 64, false},
    {"float64", 7, ACL(11), 64, true},
    {"bool", 11, ACL(12), 8, false},
    {"complex64", 9, ACL(16), 64, false},
    {"complex128", 10, ACL(17), 128, false},
    {"bfloat16", 15, ACL(27), 16, true},
    {"int4", 40, ACL(29), 4, false},
    {"quint4x2", 16, ACL(29), 4, false},
    {"complex32", 8, ACL(33), 32, false},
    {"hifloat8", -1, ACL(34), 8, true},
    {"float8_e5m2", 23, ACL(35), 8, true},
    {"float8_e4m3fn", 24, ACL(36), 8, true},
    {"float8_e8m0fnu", 44, ACL(37), 8, true},
    {"float4_e2m1fn_x2", 45, ACL(40), 4, true},
    {"float4_e1m2fn_x2", -1, ACL(41), 4, true},
};

fh_status fh_decode_dtype(int64_t code, const fh_coded_dtype **dtype, fh_error *err)
{
    for (size_t i = 0; code >= 0 && i < sizeof dtypes / sizeof dtypes[0]; i++) {
        if (code == dtypes[i].torch_code || code == dtypes[i].npu_code) {
            *dtype = &dtypes[i];
            return FH_OK;
        }
    }
    return FH_FAIL(err, FH_ERR_DTYPE,
                   "%" PRId64 " is not a dtype that the device knows; pass a torch.dtype or a "
                   "constant such as torch_npu.int8",
                   code);
}
