/* Lists of copies: in order where they are small or depend on each other, else as one job. */
#include <foothill/copy.h>

#include "copy/pair.h"
#include "core/error.h"

#include <stdlib.h>

/* Threads must save, on each pair, the time that it takes to find that it is independent. */
enum { BYTES_PER_SORTED_PAIR = 4096 };

enum { REMEMBERED_PAIRS = 256 };

typedef struct {
    const fh_view *dsts, *srcs;
} pair_list;

static bool copy_part_of_pair(const void *copies, size_t i, const fh_share *share)
{
    const fh_view *dst = &((const pair_list *)copies)->dsts[i];
    const fh_view *src = &((const pair_list *)copies)->srcs[i];
    const int64_t plain = fh_is_whole(share) && !share->streaming ? fh_count_plain(dst, src) : 0;
    if (plain) {
        fh_copy_plain_here(dst, src, plain);
        return true;
    }
    fh_dim dims[FH_MAX_RANK];
    const fh_box box = fh_box_between(dst, src, dims);
    return fh_copy_part_of_box(&box, fh_cast_between(dst, src), share);
}

bool fh_copy_together(const fh_view *dsts, const fh_view *srcs, size_t count)
{
    int64_t *starts = malloc((count + 1) * sizeof *starts);
    if (!starts)
        return false;
    fh_traffic total = {0, 0};
    starts[0] = 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t read = fh_view_bytes(&srcs[i]), written = fh_view_bytes(&dsts[i]);
        total = (fh_traffic){total.read + read, total.written + written};
        starts[i + 1] =
            starts[i] + fh_effort_of(read + written, fh_cast_between(&dsts[i], &srcs[i]));
    }
    fh_run_copies(&(pair_list){dsts, srcs}, starts, count, total, copy_part_of_pair);
    free(starts);
    return true;
}

static int by_address(const void *a, const void *b)
{
    const uintptr_t left = ((const fh_span *)a)->begin, right = ((const fh_span *)b)->begin;
    return (left > right) - (left < right);
}

/* For bsearch among sorted, disjoint spans: 0 if the two meet. */
static int by_side(const void *a, const void *b)
{
    return fh_spans_meet(*(const fh_span *)a, *(const fh_span *)b) ? 0 : by_address(a, b);
}

/* Judges by spans alone, and says no if there is no memory to find out. */
static bool are_independent(const fh_view *dsts, const fh_view *srcs, size_t count)
{
    fh_span *written = malloc(count * sizeof *written);
    if (!written)
        return false;
    bool sorted = true, independent = true;
    for (size_t i = 0; i < count; i++) {
        written[i] = fh_view_span(&dsts[i]);
        sorted &= i == 0 || written[i - 1].begin <= written[i].begin;
    }
    if (!sorted)
        qsort(written, count, sizeof *written, by_address);
    for (size_t i = 0; i < count && independent; i++) {
        const fh_span read = fh_view_span(&srcs[i]);
        independent = (i == 0 || written[i - 1].end <= written[i].begin) &&
                      !bsearch(&read, written, count, sizeof *written, by_side);
    }
    free(written);
    return independent;
}

/* What checking a list finds out. */
typedef struct {
    uint64_t dst_bytes;
    int64_t staging_bytes;           /* the most that any pair needs */
    int64_t plain[REMEMBERED_PAIRS]; /* fh_count_plain of the first pairs */
} list_survey;

static fh_status survey_pair(const fh_view *dst, const fh_view *src, list_survey *survey,
                             fh_error *err)
{
    fh_copy_extent extent;
    FH_TRY(fh_measure_copy(dst, src, &extent, err));
    survey->dst_bytes += (uint64_t)fh_view_bytes(dst);
    survey->staging_bytes = fh_max(survey->staging_bytes, fh_staging_bytes(dst, src, &extent));
    return FH_OK;
}

static fh_status survey_list(const fh_view *dsts, const fh_view *srcs, size_t count,
                             list_survey *survey, fh_error *err)
{
    uint64_t plain_bytes = 0;
    survey->dst_bytes = survey->staging_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t plain = fh_count_plain(&dsts[i], &srcs[i]);
        if (i < REMEMBERED_PAIRS)
            survey->plain[i] = plain;
        if (plain) {
            plain_bytes += (uint64_t)plain * fh_dtypes[dsts[i].dtype].size;
            continue;
        }
        const fh_status status = survey_pair(&dsts[i], &srcs[i], survey, err);
        if (status != FH_OK)
            return fh_prefix_message(err, "pair %zu: ", i), status;
    }
    survey->dst_bytes += plain_bytes;
    return FH_OK;
}

static bool needs_staging(const fh_view *dst, const fh_view *src)
{
    const fh_copy_extent extent = {fh_element_count(dst), fh_element_count(src), fh_view_span(dst),
                                   fh_view_span(src)};
    return fh_staging_bytes(dst, src, &extent) > 0;
}

fh_status fh_copy_list(const fh_view *dsts, const fh_view *srcs, size_t count, fh_error *err)
{
    if (count > 0 && (!dsts || !srcs))
        return FH_FAIL(err, FH_ERR_ARGUMENT, "dsts or srcs is NULL");
    list_survey survey;
    FH_TRY(survey_list(dsts, srcs, count, &survey, err));
    const bool worth_sharing =
        count > 1 && survey.dst_bytes >= FH_BYTES_PER_THREAD + count * BYTES_PER_SORTED_PAIR;
    if (worth_sharing && are_independent(dsts, srcs, count) && fh_copy_together(dsts, srcs, count))
        return FH_OK;

    void *staging;
    FH_TRY(fh_allocate_staging(&staging, survey.staging_bytes, err));
    for (size_t i = 0; i < count; i++) {
        const fh_view *dst = &dsts[i], *src = &srcs[i];
        const int64_t plain = i < REMEMBERED_PAIRS ? survey.plain[i] : fh_count_plain(dst, src);
        if (plain)
            fh_copy_plain(dst, src, plain);
        else
            fh_copy_pair(dst, src, staging && needs_staging(dst, src) ? staging : NULL);
    }
    free(staging);
    return FH_OK;
}
