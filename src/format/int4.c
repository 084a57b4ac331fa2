#include <foothill/int4.h>

#include "core/error.h"
#include "core/parallel.h"
#include "core/view.h"
#include "format/nibbles.h"

#include <stdatomic.h>

enum { VALUES_PER_WORD = 8, WORDS_PER_TASK = 8192 };

typedef struct {
    int32_t *dst;
    const int32_t *src;
    atomic_bool out_of_range;
} nibble_job;

static fh_status check_arrays(const int32_t *words, const int32_t *values, int64_t word_count,
                              fh_error *err)
{
    const int64_t shape[] = {word_count, VALUES_PER_WORD};
    int64_t count;
    fh_span word_span, value_span;
    FH_TRY(fh_check_view(&(fh_view){(void *)words, FH_INT32, 1, shape, NULL, 0}, "words", &count,
                         &word_span, err));
    FH_TRY(fh_check_view(&(fh_view){(void *)values, FH_INT32, 2, shape, NULL, 0}, "values", &count,
                         &value_span, err));
    if (fh_spans_meet(word_span, value_span))
        return FH_FAIL(err, FH_ERR_OVERLAP, "words and values overlap");
    return FH_OK;
}

static void pack_range(int64_t begin, int64_t end, void *context)
{
    nibble_job *job = context;
    if (!FH_ISA_PICK(fh_nibbles)
             ->pack(job->dst + begin, job->src + begin * VALUES_PER_WORD, end - begin))
        job->out_of_range = true;
}

static void unpack_range(int64_t begin, int64_t end, void *context)
{
    const nibble_job *job = context;
    FH_ISA_PICK(fh_nibbles)
        ->unpack(job->dst + begin * VALUES_PER_WORD, job->src + begin, end - begin);
}

fh_status fh_int4_pack(int32_t *words, const int32_t *values, int64_t word_count, bool *in_range,
                       fh_error *err)
{
    FH_TRY(check_arrays(words, values, word_count, err));
    nibble_job job = {words, values, false};
    if (word_count)
        fh_parallel_for(word_count, WORDS_PER_TASK, pack_range, &job);
    if (in_range)
        *in_range = !job.out_of_range;
    return FH_OK;
}

fh_status fh_int4_unpack(int32_t *values, const int32_t *words, int64_t word_count, fh_error *err)
{
    FH_TRY(check_arrays(words, values, word_count, err));
    if (word_count)
        fh_parallel_for(word_count, WORDS_PER_TASK, unpack_range,
                        &(nibble_job){values, words, false});
    return FH_OK;
}
