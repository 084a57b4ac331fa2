/** Ascend storage formats: their shapes, and copies into and out of them. */
#ifndef FOOTHILL_FORMAT_H
#define FOOTHILL_FORMAT_H

#include <foothill/view.h>

FH_BEGIN_DECLS

/** The ids are Ascend's. One of the FH_FORMAT_* constants. */
typedef int32_t fh_format;

enum {
    FH_FORMAT_NCHW = 0,
    FH_FORMAT_NHWC = 1,
    FH_FORMAT_ND = 2,
    FH_FORMAT_NC1HWC0 = 3,
    FH_FORMAT_FRACTAL_Z = 4,
    FH_FORMAT_NDHWC = 27,
    FH_FORMAT_FRACTAL_NZ = 29,
    FH_FORMAT_NCDHW = 30,
    FH_FORMAT_NDC1HWC0 = 32,
    FH_FORMAT_FRACTAL_Z_3D = 33,
    FH_FORMAT_FRACTAL_NZ_C0_16 = 50,
    FH_FORMAT_FRACTAL_NZ_C0_32 = 51,
    FH_FORMAT_FRACTAL_NZ_C0_2 = 52,
    FH_FORMAT_FRACTAL_NZ_C0_4 = 53,
    FH_FORMAT_FRACTAL_NZ_C0_8 = 54,
};

/** Such as "FRACTAL_NZ", or NULL if the id is unknown. Never freed. */
FH_API const char *fh_format_name(fh_format format);

/** Reads a name in any letter case, "NZ", or a decimal id. The error lists what is valid. */
FH_API FH_NODISCARD fh_status fh_format_parse(const char *text, fh_format *format, fh_error *err);

/**
 * The row-major format that a known format unpacks to.
 *
 * NCHW, NHWC, ND and NCDHW are their own base, and only label row-major memory.
 * Every other format is called blocked.
 */
FH_API fh_format fh_format_base(fh_format format);

/**
 * Describes a storage: how its image, the row-major array of shape, lies in memory.
 *
 * Fill it with fh_layout_init. Only the first rank entries of shape are meaningful.
 */
typedef struct {
    fh_format format;
    int32_t c0;        /**< elements in the innermost block; 0 if the format has none */
    int32_t item_size; /**< bytes in one element */
    int32_t rank;
    int64_t image_bytes;
    int64_t storage_bytes; /**< padding included */
    int64_t shape[FH_MAX_RANK];
} fh_layout;

/**
 * Describes a tensor of this shape and element size in this format.
 *
 * A c0 of 0 asks for the default: what the format's name fixes, else 32 for 1-byte
 * elements and 16 for the rest. The NZ formats need rank 2 or more. NC1HWC0 and FRACTAL_Z take
 * ranks 1 to 4, reading lower ranks as (1,C,1,1), (1,C,H,1) and (1,C,H,W). NDHWC and the 3-D
 * formats need rank 5. The base formats take any rank. A format without blocks ignores c0.
 */
FH_API FH_NODISCARD fh_status fh_layout_init(fh_layout *layout, fh_format format, size_t item_size,
                                             int32_t rank, const int64_t *shape, int32_t c0,
                                             fh_error *err);

FH_API bool fh_layout_is_blocked(const fh_layout *layout);

#define FH_MAX_STORAGE_RANK (FH_MAX_RANK + 2)

/** Writes the shape of the storage as a row-major array, and returns its rank. */
FH_API int32_t fh_layout_storage_shape(const fh_layout *layout,
                                       int64_t storage_shape[FH_MAX_STORAGE_RANK]);

/** Gives where the element at index, which has the layout's rank, starts in storage, in bytes. */
FH_API FH_NODISCARD fh_status fh_layout_offset(const fh_layout *layout, const int64_t *index,
                                               int64_t *offset, fh_error *err);

/** Zeroes the padding of storage and leaves its elements alone. */
FH_API void fh_zero_padding(void *storage, const fh_layout *layout);

/**
 * Writes all storage_bytes of storage: src's values as dtype, and zeros for padding.
 *
 * src is row-major or strided and has the layout's shape. dtype has the layout's item size.
 */
FH_API FH_NODISCARD fh_status fh_pack(void *storage, const fh_layout *layout, fh_dtype dtype,
                                      const fh_view *src, fh_error *err);

/** The reverse of fh_pack: copies the elements of storage, which are of dtype, into dst. */
FH_API FH_NODISCARD fh_status fh_unpack(const fh_view *dst, const void *storage,
                                        const fh_layout *layout, fh_dtype dtype, fh_error *err);

/**
 * As fh_layout_init, for a storage that arrives as an array of its own, such as a dumped tensor.
 *
 * If packed has the storage's rank it must have the storage shape, whose last size then gives
 * a c0 of 0 its value. Otherwise it must have as many elements. FH_ERR_SHAPE gives both sizes.
 */
FH_API FH_NODISCARD fh_status fh_layout_of_array(fh_layout *layout, fh_format format,
                                                 const fh_view *packed, int32_t rank,
                                                 const int64_t *shape, int32_t c0, fh_error *err);

/** As fh_pack, into an array that fits layout as above. Unless row-major it needs a temporary. */
FH_API FH_NODISCARD fh_status fh_pack_array(const fh_view *packed, const fh_layout *layout,
                                            const fh_view *src, fh_error *err);

/** The reverse of fh_pack_array. */
FH_API FH_NODISCARD fh_status fh_unpack_array(const fh_view *dst, const fh_view *packed,
                                              const fh_layout *layout, fh_error *err);

/** fh_layout_of_array for src's shape, and then fh_pack_array, in less time. */
FH_API FH_NODISCARD fh_status fh_pack_as(const fh_view *packed, fh_format format, int32_t c0,
                                         const fh_view *src, fh_error *err);

/** The reverse of fh_pack_as. */
FH_API FH_NODISCARD fh_status fh_unpack_as(const fh_view *dst, const fh_view *packed,
                                           fh_format format, int32_t c0, fh_error *err);

/**
 * A view of the image of a storage that may be blocked.
 *
 * view.data is where the first element would be if storage held the image itself. The view
 * may have any shape, strides and dtype that stay within storage_bytes. Past image_bytes it
 * reads zeros and ignores writes.
 */
typedef struct {
    fh_view view;
    void *storage;           /**< unused if layout is NULL */
    const fh_layout *layout; /**< NULL for plain memory */
} fh_tensor;

/**
 * As fh_copy, between views of images. Padding stays as it is.
 *
 * Time and temporary memory follow the size of the views, not that of the storages. Only
 * overlapping views, and views that cut across blocks, may need a temporary.
 */
FH_API FH_NODISCARD fh_status fh_tensor_copy(const fh_tensor *dst, const fh_tensor *src,
                                             fh_error *err);

FH_END_DECLS

#endif
