#include "random/fill.h"

#include "copy/check.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/parallel.h"

#include <string.h>

enum {
    /* Elements that repay waking a thread. */
    GRAIN = 16384,
    /* A slab that is only cast stays in the first-level cache. */
    FLAT_SLAB_BYTES = 16 << 10,
    /* One that is scattered needs many rows, so that a transposed view gets whole cache lines. */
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
    const fh_sampler *sampler;
    const fh_parameters *parameters;
    int64_t sample_size;
    char *dst;
    fh_cast cast;
    /*
     * dst's dimensions, with the source strides of row-major samples. A slab is one index of each
     * dimension before split, up to rows indices of split, and all of the rest.
     */
    fh_dim dims[FH_MAX_RANK];
    int32_t rank, split;
    int64_t rows, row_elements;
    int64_t slabs_in_split;
} fill_job;

/* Writes the batches from begin to end - 1, one after another, to out. */
static void run_batches(char *out, const fill_job *job, int64_t begin, int64_t end)
{
    for (int64_t batch = begin; batch < end; batch++, out += FH_BATCH * job->sample_size)
        job->sampler->run(out, job->parameters, batch);
}

static void fill_in_place(int64_t begin, int64_t end, void *opaque)
{
    const fill_job *job = opaque;
    run_batches(job->dst + begin * FH_BATCH * job->sample_size, job, begin, end);
}

/* Samples count elements from index first on, and copies them into the box. */
static void fill_box(fh_box box, int64_t first, int64_t count, const fill_job *job, char *scratch)
{
    run_batches(scratch, job, first / FH_BATCH, (first + count - 1) / FH_BATCH + 1);
    box.src = scratch + first % FH_BATCH * job->sample_size;
    fh_copy_boxes(&box, 1, job->cast);
}

static void fill_slab(const fill_job *job, int64_t slab, char *scratch)
{
    fh_dim dims[FH_MAX_RANK];
    memcpy(dims, job->dims, (size_t)job->rank * sizeof *dims);
    fh_dim *split = &dims[job->split];
    int64_t outer = slab / job->slabs_in_split;
    const int64_t row = slab % job->slabs_in_split * job->rows;
    const int64_t first = (outer * split->size + row) * job->row_elements;
    split->size = split->size - row < job->rows ? split->size - row : job->rows;

    char *dst = job->dst + row * split->dst_stride;
    for (int32_t d = job->split - 1; d >= 0; d--) {
        dst += outer % job->dims[d].size * job->dims[d].dst_stride;
        outer /= job->dims[d].size;
    }
    const fh_box box = {.dst = dst, .rank = job->rank - job->split, .dims = split};
    fill_box(box, first, split->size * job->row_elements, job, scratch);
}

static void fill_slabs(int64_t begin, int64_t end, void *job)
{
    /* A slab may begin and end inside a batch. */
    _Alignas(64) char scratch[SLAB_BYTES + 2 * BATCH_BYTES];
    for (int64_t slab = begin; slab < end; slab++)
        fill_slab(job, slab, scratch);
}

static void fill_by_slabs(fill_job *job, int64_t count, int64_t slab_bytes)
{
    const int64_t capacity = slab_bytes / job->sample_size;
    job->row_elements = 1;
    for (job->split = job->rank - 1;; job->split--) {
        fh_dim *dim = &job->dims[job->split];
        dim->src_stride = job->row_elements * job->sample_size;
        if (job->split == 0 || dim->size * job->row_elements > capacity)
            break;
        job->row_elements *= dim->size;
    }
    const int64_t size = job->dims[job->split].size;
    job->rows = capacity / job->row_elements;
    job->slabs_in_split = (size - 1) / job->rows + 1;
    const int64_t slabs = count / job->row_elements / size * job->slabs_in_split;
    fh_parallel_for(slabs, (GRAIN - 1) / capacity + 1, fill_slabs, job);
}

/* For a row-major destination of the sampler's own dtype. */
static void fill_directly(fill_job *job, int64_t count)
{
    const int64_t whole = count / FH_BATCH, first = whole * FH_BATCH;
    fh_parallel_for(whole, GRAIN / FH_BATCH, fill_in_place, job);
    if (first < count) {
        _Alignas(64) char scratch[BATCH_BYTES];
        const fh_dim rest = {count - first, job->sample_size, job->sample_size};
        const fh_box box = {.dst = job->dst + first * job->sample_size, .rank = 1, .dims = &rest};
        fill_box(box, first, rest.size, job, scratch);
    }
}

void fh_run_sampler(const fh_view *dst, int64_t count, const fh_sampler *sampler,
                    const fh_parameters *parameters)
{
    if (count == 0)
        return;
    fill_job job = {sampler, parameters, (int64_t)fh_dtype_size(sampler->dtype), dst->data,
                    .cast = {dst->dtype, sampler->dtype, dst->flags}};
    if (dst->rank > 0 && !fh_view_is_contiguous(dst)) {
        int64_t strides[FH_MAX_RANK];
        fh_view_byte_strides(dst, strides);
        job.rank = dst->rank;
        for (int32_t d = 0; d < dst->rank; d++)
            job.dims[d] = (fh_dim){.size = dst->shape[d], .dst_stride = strides[d]};
        fill_by_slabs(&job, count, SLAB_BYTES);
    } else if (dst->dtype != sampler->dtype || dst->flags ||
               (uintptr_t)dst->data % (uintptr_t)job.sample_size) {
        job.rank = 1;
        job.dims[0] = (fh_dim){.size = count, .dst_stride = fh_item_size(dst->dtype)};
        fill_by_slabs(&job, count, FLAT_SLAB_BYTES);
    } else {
        fill_directly(&job, count);
    }
}
