/* Times oneDNN's reorder. Creating the primitive is not counted. */
#include "timing.h"

#include <foothill/view.h>
#include <oneapi/dnnl/dnnl.h>

static const dnnl_data_type_t types[FH_DTYPE_COUNT] = {
    [FH_INT8] = dnnl_s8,
    [FH_UINT8] = dnnl_u8,
    [FH_INT32] = dnnl_s32,
    [FH_FLOAT8_E4M3FN] = dnnl_f8_e4m3,
    [FH_FLOAT8_E5M2] = dnnl_f8_e5m2,
    [FH_FLOAT16] = dnnl_f16,
    [FH_BFLOAT16] = dnnl_bf16,
    [FH_FLOAT32] = dnnl_f32,
    [FH_FLOAT64] = dnnl_f64,
};

/* After a failure, oneDNN's later calls get a null handle and fail in turn. */
static dnnl_memory_desc_t describe(const fh_view *view)
{
    dnnl_memory_desc_t desc = NULL;
    dnnl_memory_desc_create_with_strides(&desc, view->rank, view->shape, types[view->dtype],
                                         view->strides);
    return desc;
}

/* Destroys both descriptors. */
static double time_reorder(int calls, dnnl_memory_desc_t to, void *dst, dnnl_memory_desc_t from,
                           void *src)
{
    dnnl_engine_t engine = NULL;
    dnnl_stream_t stream = NULL;
    dnnl_primitive_desc_t plan = NULL;
    dnnl_primitive_t reorder = NULL;
    dnnl_exec_arg_t args[] = {{DNNL_ARG_TO, NULL}, {DNNL_ARG_FROM, NULL}};
    double seconds = -1;
    if (!dnnl_engine_create(&engine, dnnl_cpu, 0) &&
        !dnnl_stream_create(&stream, engine, dnnl_stream_default_flags) &&
        !dnnl_reorder_primitive_desc_create(&plan, from, engine, to, engine, NULL) &&
        !dnnl_primitive_create(&reorder, plan) &&
        !dnnl_memory_create(&args[0].memory, to, engine, dst) &&
        !dnnl_memory_create(&args[1].memory, from, engine, src))
        seconds = TIME(calls, dnnl_primitive_execute(reorder, stream, 2, args));
    dnnl_memory_destroy(args[0].memory);
    dnnl_memory_destroy(args[1].memory);
    dnnl_primitive_destroy(reorder);
    dnnl_primitive_desc_destroy(plan);
    dnnl_stream_destroy(stream);
    dnnl_engine_destroy(engine);
    dnnl_memory_desc_destroy(to);
    dnnl_memory_desc_destroy(from);
    return seconds;
}

double time_copy(int calls, const fh_view *dst, const fh_view *src)
{
    return time_reorder(calls, describe(dst), dst->data, describe(src), src->data);
}

/* plain has rank 4. In storage its dimension 1 is blocked by c0, and its last is padded to rows. */
double time_format(int calls, const fh_view *plain, void *storage, int c0, int rows, int packs)
{
    const dnnl_dims_t padded = {plain->shape[0], plain->shape[1], plain->shape[2], rows};
    const dnnl_dims_t origin = {0};
    dnnl_memory_desc_t whole = NULL, blocked = NULL;
    dnnl_memory_desc_create_with_tag(&whole, 4, padded, types[plain->dtype],
                                     c0 == 32 ? dnnl_aBcd32b : dnnl_aBcd16b);
    dnnl_memory_desc_create_submemory(&blocked, whole, plain->shape, origin);
    dnnl_memory_desc_destroy(whole);
    return packs ? time_reorder(calls, blocked, storage, describe(plain), plain->data)
                 : time_reorder(calls, describe(plain), plain->data, blocked, storage);
}
