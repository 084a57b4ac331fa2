"""The integers by which torch_npu's functions name dtypes: 256 plus ACL's number."""

float32 = 256
float16 = 257
int8 = 258
int32 = 259
uint8 = 260
int16 = 262
int64 = 265
bfloat16 = 283
int4 = 285
hifloat8 = 290
float8_e5m2 = 291
float8_e4m3fn = 292
float8_e8m0fnu = 293
float4_e2m1fn_x2 = 296
float4_e1m2fn_x2 = 297
