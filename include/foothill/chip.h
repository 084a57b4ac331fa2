/** The Ascend chips that a device can stand for. */
#ifndef FOOTHILL_CHIP_H
#define FOOTHILL_CHIP_H

#include <foothill/status.h>

FH_BEGIN_DECLS

typedef enum { FH_FAMILY_310P, FH_FAMILY_910B, FH_FAMILY_910_93, FH_FAMILY_950 } fh_chip_family;

typedef struct {
    const char *name; /**< such as "Ascend910B3" */
    fh_chip_family family;
    int32_t soc_version;
    int32_t cube_cores;
    int32_t vector_cores;
    int64_t memory_bytes;
    int64_t l2_cache_bytes;
    bool has_bfloat16;
    bool internal_formats_by_default;
} fh_chip;

/** The chip that FOOTHILL_SOC names. Never NULL and never freed; see fh_device_init. */
FH_API const fh_chip *fh_current_chip(void);

FH_END_DECLS

#endif
