/** What an Ascend card does with formats, and where it does less than Foothill. */
#ifndef FOOTHILL_CARD_H
#define FOOTHILL_CARD_H

#include <foothill/format.h>

FH_BEGIN_DECLS

/** Things that a card would refuse or silently degrade, and that Foothill does right. */
typedef enum {
    FH_LIMIT_FLOAT64_CAST,
    FH_LIMIT_CHANNELS_LAST,
    FH_LIMIT_HIGH_RANK,
    FH_LIMIT_BFLOAT16,
    FH_LIMIT_BLOCKED_LIST_COPY,
    FH_LIMIT_BLOCKED_OPERAND,
    FH_LIMIT_INTERNAL_FORMATS,
    FH_LIMIT_CONVOLUTION_FORMAT,
    FH_LIMIT_NZ_C0_8,
    FH_LIMIT_CAST_ACROSS_BASES,
    FH_LIMIT_VIEW_STAYS_ND,
    FH_LIMIT_VECTOR_STAYS_ND,
    FH_LIMIT_HCCL_REDUCTION,
    FH_LIMIT_COUNT
} fh_card_limit;

/** The highest rank that a card's operators take. */
#define FH_CARD_MAX_RANK 8

/** What would happen on the current chip and how to avoid it, or NULL if it lacks this limit. */
FH_API const char *fh_card_warning(fh_card_limit limit);

/** The process's allow_internal_format switch. It starts at the chip's default. */
FH_API bool fh_internal_formats_allowed(void);
FH_API void fh_allow_internal_formats(bool allowed);

/** A dtype as torch_npu's integer arguments name it. */
typedef struct {
    const char *name;
    int32_t torch_code; /**< PyTorch's ScalarType, or -1 if it has none */
    int32_t npu_code;   /**< 256 plus the ACL number */
    int32_t bits;
    bool is_float;
} fh_coded_dtype;

/** Finds the dtype with either code. The result is never freed. */
FH_API FH_NODISCARD fh_status fh_decode_dtype(int64_t code, const fh_coded_dtype **dtype,
                                              fh_error *err);

/** The label of a new tensor: NCHW at rank 4, NCDHW at rank 5, otherwise ND. */
FH_API fh_format fh_fresh_format(int32_t rank);

typedef enum {
    FH_PLAN_KEEP,     /**< the tensor and its storage stay as they are */
    FH_PLAN_RELABEL,  /**< the storage stays, and takes the plan's layout */
    FH_PLAN_ALLOCATE, /**< the tensor gets a new storage with the plan's layout */
} fh_plan_action;

typedef struct {
    fh_plan_action action;
    const char *warning; /**< from fh_card_warning, or NULL */
    fh_layout layout;
} fh_format_plan;

/**
 * Plans a new storage in format for a tensor like this one, whose data and strides are not read.
 *
 * As on a card, a base format that does not suit the rank gives way to one that does.
 */
FH_API FH_NODISCARD fh_status fh_plan_allocation(fh_format_plan *plan, const fh_view *like,
                                                 int64_t format, fh_error *err);

/**
 * Whether clone and empty_like give a tensor like this one the blocked format of source.
 *
 * If so, it writes the layout. That needs the switch on, and the blocked sizes unchanged.
 */
FH_API bool fh_inherit_layout(fh_layout *layout, const fh_view *like, const fh_layout *source);

typedef struct {
    const fh_view *tensor;   /**< only its dtype and shape are read */
    const fh_layout *source; /**< of the tensor's storage */
    int64_t format;
    const fh_coded_dtype *customize_dtype; /**< selects C0; may be NULL */
    const fh_coded_dtype *input_dtype;     /**< what the bytes really hold; may be NULL */
    bool contiguous;
    bool in_place;
} fh_cast_request;

/** Decides what npu_format_cast does. docs/device.md lists the rules. */
FH_API FH_NODISCARD fh_status fh_plan_format_cast(fh_format_plan *plan,
                                                  const fh_cast_request *request, fh_error *err);

FH_END_DECLS

#endif
