/** How a call reports failure, and the attributes that all declarations share. */
#ifndef FOOTHILL_STATUS_H
#define FOOTHILL_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FH_API __attribute__((visibility("default")))
#define FH_NODISCARD __attribute__((warn_unused_result))

#ifdef __cplusplus
#define FH_BEGIN_DECLS extern "C" {
#define FH_END_DECLS }
#else
#define FH_BEGIN_DECLS
#define FH_END_DECLS
#endif

FH_BEGIN_DECLS

typedef enum {
    FH_OK = 0,
    FH_ERR_ARGUMENT,  /**< a null pointer, or a value outside its range */
    FH_ERR_SHAPE,     /**< a bad rank or size, or shapes that do not fit each other */
    FH_ERR_DTYPE,     /**< an unknown dtype, or one that the call cannot take */
    FH_ERR_FORMAT,    /**< an unknown format, or one that cannot hold the tensor */
    FH_ERR_OVERLAP,   /**< a destination that overlaps itself */
    FH_ERR_OVERFLOW,  /**< a count or a span in bytes that does not fit in 63 bits */
    FH_ERR_NO_MEMORY, /**< the device is full, or the host refused memory or a thread */
    FH_ERR_DEVICE,    /**< no such device */
    FH_ERR_CONFIG,    /**< a bad value in an environment variable */
    FH_ERR_RACE,      /**< the sanitizer found a data race */
} fh_status;

/** Owned by the caller and written only on failure, so it needs no initial value. */
typedef struct {
    char message[2048];
} fh_error;

FH_END_DECLS

#endif
