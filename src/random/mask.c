#include "random/mask.h"

#include "core/dtype.h"
#include "core/error.h"
#include "core/parallel.h"
#include "kernels/convert.h"
#include "random/fill.h"

enum { GRAIN = 32768, WIDENED_RUN = 1024 };

typedef struct {
    char *dst;
    const char *src;
    const uint8_t *mask;
    fh_dtype dtype;
    double scale;
} mask_job;

static void mask_range(int64_t begin, int64_t end, void *opaque)
{
    const mask_job *job = opaque;
    const fh_mask_table *kernels = FH_ISA_PICK(fh_mask_kernels);
    const int64_t size = fh_item_size(job->dtype);
    if (size >= (int64_t)sizeof(float)) {
        fh_mask_fn *kernel = job->dtype == FH_FLOAT64 ? kernels->float64 : kernels->float32;
        kernel(job->dst + begin * size, job->src + begin * size, job->mask + begin, end - begin,
               job->scale);
        return;
    }
    fh_converter widen, narrow;
    fh_converter_init(&widen, (fh_cast){.dst = FH_FLOAT32, .src = job->dtype});
    fh_converter_init(&narrow, (fh_cast){.dst = job->dtype, .src = FH_FLOAT32});
    for (int64_t first = begin; first < end; first += WIDENED_RUN) {
        _Alignas(64) float widened[WIDENED_RUN];
        const int64_t count = end - first < WIDENED_RUN ? end - first : WIDENED_RUN;
        fh_convert(&widen, widened, job->src + first * size, count);
        kernels->float32(widened, widened, job->mask + first, count, job->scale);
        fh_convert(&narrow, job->dst + first * size, widened, count);
    }
}

fh_status fh_apply_mask(void *dst, const void *src, const bool *mask, int64_t count, fh_dtype dtype,
                        double scale, fh_error *err)
{
    FH_TRY(fh_check_fill(&(fh_view){dst, dtype, 1, .shape = &count}, "dropout", true, &count, err));
    if (count > 0 && (!src || !mask))
        return FH_FAIL(err, FH_ERR_ARGUMENT, "%s is NULL", src ? "mask" : "src");
    fh_parallel_for(count, GRAIN, mask_range,
                    &(mask_job){dst, src, (const uint8_t *)mask, dtype, scale});
    return FH_OK;
}
