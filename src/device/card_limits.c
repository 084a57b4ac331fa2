/* The one table of what a card refuses or degrades. docs/fidelity.md lists it for users. */
#include <foothill/card.h>
#include <foothill/chip.h>

#define ON_A_CARD "On an Ascend card "
#define ONLY(family) (1U << (family))
#define EVERY_CHIP (~0U)

static const struct {
    unsigned families;
    const char *warning;
} limits[FH_LIMIT_COUNT] = {
    [FH_LIMIT_FLOAT64_CAST] = {EVERY_CHIP,
                               ON_A_CARD "a cast that names only float64, such as .double(), gives "
                                         "float32. Use float32, or move to the CPU first."},
    [FH_LIMIT_CHANNELS_LAST] = {EVERY_CHIP, ON_A_CARD "asking for channels_last raises an error. "
                                                      "Keep the contiguous memory format."},
    [FH_LIMIT_HIGH_RANK] = {EVERY_CHIP,
                            ON_A_CARD "operators refuse tensors of more than 8 dimensions. "
                                      "Merge dimensions with view or reshape first."},
    [FH_LIMIT_BFLOAT16] = {ONLY(FH_FAMILY_310P),
                           ON_A_CARD "of the 310P family operators refuse bfloat16. Use float16."},
    [FH_LIMIT_BLOCKED_LIST_COPY] = {EVERY_CHIP,
                                    ON_A_CARD "_foreach_copy_ refuses tensors in a blocked format. "
                                              "Call copy_ on each of those."},
    [FH_LIMIT_BLOCKED_OPERAND] = {ONLY(FH_FAMILY_950),
                                  ON_A_CARD "of the 950 family copy_, clone and elementwise "
                                            "operators refuse tensors in a blocked format. "
                                            "Cast to ND with npu_format_cast first."},
    [FH_LIMIT_INTERNAL_FORMATS] = {ONLY(FH_FAMILY_950),
                                   ON_A_CARD "of the 950 family allow_internal_format stays False. "
                                             "Ask for each format with npu_format_cast."},
    [FH_LIMIT_CONVOLUTION_FORMAT] = {ONLY(FH_FAMILY_950),
                                     ON_A_CARD "of the 950 family the convolution formats raise an "
                                               "error. Keep NCHW or NCDHW."},
    [FH_LIMIT_NZ_C0_8] = {EVERY_CHIP, ON_A_CARD "FRACTAL_NZ_C0_8 cannot be allocated. Cast to "
                                                "FRACTAL_NZ with customize_dtype=torch.int32."},
    [FH_LIMIT_CAST_ACROSS_BASES] = {EVERY_CHIP,
                                    ON_A_CARD "a cast between blocked formats with different base "
                                              "formats raises an error. Cast to ND in between."},
    [FH_LIMIT_VIEW_STAYS_ND] = {EVERY_CHIP,
                                ON_A_CARD "a view whose sizes differ from its storage's silently "
                                          "stays ND when cast to FRACTAL_NZ, and so it does here. "
                                          "Call .clone() on it first."},
    [FH_LIMIT_VECTOR_STAYS_ND] = {EVERY_CHIP,
                                  ON_A_CARD "a tensor of fewer than 2 dimensions stays ND when "
                                            "cast to FRACTAL_NZ, and so it does here. Reshape it "
                                            "to a matrix and call .clone() first."},
    [FH_LIMIT_HCCL_REDUCTION] = {EVERY_CHIP, ON_A_CARD
                                 "hccl refuses to reduce float64, and has no BAND, BOR or "
                                 "BXOR. Use float32, or a gloo group on the CPU."},
};

const char *fh_card_warning(fh_card_limit limit)
{
    if ((unsigned)limit >= FH_LIMIT_COUNT)
        return NULL;
    return limits[limit].families & ONLY(fh_current_chip()->family) ? limits[limit].warning : NULL;
}
