#include "random/fill.h"

#include "copy/check.h"
#include "core/cache.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/parallel.h"

#include <string.h>

enum {
    /* Elements that repay waking a thread. */
    GRAIN = 8192,
    /* A slab needs many rows, so that a transposed view gets whole cache lines. */
    SLAB_BYTES = 256 << 10,
    BATCH_BYTES = FH_BATCH * sizeof(double),
};

fh_status fh_check_fill(const fh_view *dst, const char *what, bool only_floats, int64_t *count,
                        fh_error *err)
{
    FH_TRY(fh_view_count(dst, count, err));
    if (!fh_is_numeric(dst->dtype) || fh_is_complex(dst->dtype) ||
        (only_floats && fh_dtypes[dst->dtype].kind != FH_KIND_FLOAT)) {
        return FH_FAIL(err, FH_ERR_DTYPE, "%s needs a %s dtype, not %s", what,
                       only_floats ? "floating" : "real", fh_dtype_name(dst->dtype));
    }
    double value = 0;
    return fh_check_copy(dst, &(fh_view){.data = &value, .dtype = FH_FLOAT64}, err);
}

typedef struct {
    const fh_view *dst;
    int64_t count;
    const fh_sampler *sampler;
    const fh_parameters *parameters;
    fh_cast cast;
} fill_job;

static void fill_row_major(int64_t begin, int64_t end, void *opaque)
{
    const fill_job *job = opaque;
    fh_converter converter;
    fh_converter_init(&converter, job->cast);
    const int64_t size = converter.dst_size;
    const bool takes_samples = converter.step_count == 0 && (uintptr_t)job->dst->data % size == 0;
    for (int64_t batch = begin; batch < end; batch++) {
        char *out = (char *)job->dst->data + batch * FH_BATCH * size;
        const int64_t left = job->count - batch * FH_BATCH;
        const int64_t count = left < FH_BATCH ? left : FH_BATCH;
        /* These lines arrive while the sampler makes its bits. */
        for (int64_t at = 0; at < count * size; at += FH_LINE)
            __builtin_prefetch(out + at, 1);
        if (takes_samples && count == FH_BATCH) {
            job->sampler->run(out, job->parameters, batch);
        } else {
            _Alignas(FH_LINE) char samples[BATCH_BYTES];
            job->sampler->run(samples, job->parameters, batch);
            fh_convert(&converter, out, samples, count);
        }
    }
}

/*
 * Any other view is filled by sampling slabs in row-major order and copying each into place. A
 * slab is one index of each dimension before split, up to rows indices of split, and all the rest.
 */
typedef struct {
    fill_job fill;
    int64_t sample_size;
    fh_dim dims[FH_MAX_RANK];
    int32_t split;
    int64_t rows, row_elements, slabs_in_split;
} slab_job;

/* Makes count samples from index first on, somewhere in scratch, and returns where. */
static const char *sample_run(char *scratch, const slab_job *job, int64_t first, int64_t count)
{
    char *out = scratch;
    for (int64_t batch = first / FH_BATCH; batch * FH_BATCH < first + count; batch++) {
        job->fill.sampler->run(out, job->fill.parameters, batch);
        out += FH_BATCH * job->sample_size;
    }
    return scratch + first % FH_BATCH * job->sample_size;
}

static void fill_slab(const slab_job *job, int64_t slab, char *scratch)
{
    fh_dim dims[FH_MAX_RANK];
    memcpy(dims, job->dims, sizeof dims);
    fh_dim *split = &dims[job->split];
    int64_t outer = slab / job->slabs_in_split;
    const int64_t row = slab % job->slabs_in_split * job->rows;
    const int64_t first = (outer * split->size + row) * job->row_elements;
    split->size = split->size - row < job->rows ? split->size - row : job->rows;

    char *dst = (char *)job->fill.dst->data + row * split->dst_stride;
    for (int32_t d = job->split - 1; d >= 0; d--) {
        dst += outer % dims[d].size * dims[d].dst_stride;
        outer /= dims[d].size;
    }
    const char *samples = sample_run(scratch, job, first, split->size * job->row_elements);
    const fh_box box = {dst, samples, job->fill.dst->rank - job->split, .dims = split};
    fh_copy_boxes(&box, 1, job->fill.cast);
}

static void fill_slabs(int64_t begin, int64_t end, void *job)
{
    /* A slab may begin and end inside a batch. */
    _Alignas(FH_LINE) char scratch[SLAB_BYTES + 2 * BATCH_BYTES];
    for (int64_t slab = begin; slab < end; slab++)
        fill_slab(job, slab, scratch);
}

static void fill_strided(const fill_job *fill)
{
    slab_job job = {*fill, (int64_t)fh_dtype_size(fill->sampler->dtype), .row_elements = 1};
    int64_t strides[FH_MAX_RANK];
    fh_view_byte_strides(fill->dst, strides);
    for (int32_t d = 0; d < fill->dst->rank; d++)
        job.dims[d] = (fh_dim){.size = fill->dst->shape[d], .dst_stride = strides[d]};

    const int64_t capacity = SLAB_BYTES / job.sample_size;
    for (job.split = fill->dst->rank - 1;; job.split--) {
        fh_dim *dim = &job.dims[job.split];
        dim->src_stride = job.row_elements * job.sample_size;
        if (job.split == 0 || dim->size * job.row_elements > capacity)
            break;
        job.row_elements *= dim->size;
    }
    const int64_t size = job.dims[job.split].size;
    job.rows = capacity / job.row_elements;
    job.slabs_in_split = (size - 1) / job.rows + 1;
    fh_parallel_for(fill->count / job.row_elements / size * job.slabs_in_split, 1, fill_slabs,
                    &job);
}

void fh_run_sampler(const fh_view *dst, int64_t count, const fh_sampler *sampler,
                    const fh_parameters *parameters)
{
    if (count == 0)
        return;
    fill_job job = {dst, count, sampler, parameters, {dst->dtype, sampler->dtype, dst->flags}};
    if (dst->rank < 1 || fh_view_is_contiguous(dst))
        fh_parallel_for((count - 1) / FH_BATCH + 1, GRAIN / FH_BATCH, fill_row_major, &job);
    else
        fill_strided(&job);
}
