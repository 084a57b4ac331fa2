/* The one function behind every generated aoti_torch_npu_* function. */
#ifndef FOOTHILL_SHIM_CALL_H
#define FOOTHILL_SHIM_CALL_H

#include <foothill/status.h>

FH_BEGIN_DECLS

typedef struct {
    const char *name, *overload;
    /*
     * The position in the schema of each argument that the function takes, in the function's
     * order, and then -1. Arguments that were added to the operator later keep their defaults.
     */
    const int *positions;
    bool has_results;
} shim_operator;

/* parameters holds the address of each of the function's parameters. Returns an AOTITorchError. */
int32_t call_shim_operator(const shim_operator *op, const void *const *parameters);

FH_END_DECLS

#endif
