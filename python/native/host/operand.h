/* A Python array or tensor, borrowed as a view for the length of one call. */
#ifndef FH_PYTHON_OPERAND_H
#define FH_PYTHON_OPERAND_H

#include "errors.h"

#include <foothill/view.h>

typedef struct {
    const char *role; /* the argument's name, for messages */
    bool written;
    fh_view view;
    int64_t shape[FH_MAX_RANK];
    int64_t strides[FH_MAX_RANK];
    PyObject *dtype;       /* NumPy's, if the operand is an array */
    const char *type_name; /* otherwise the name of its elements */
    PyObject *owner;       /* the array, or the capsule that holds DLPack's tensor */
    PyObject *original;    /* a written array, where owner is only a tidy copy of it */
} operand;

/* All that return bool have raised an exception when they return false. */

/* On success the caller must call operand_close. */
bool operand_open(operand *self, PyObject *object, const char *role, bool written);

/* Ends the loan. succeeded tells whether the call has, so far; the result, whether it still has. */
bool operand_close(operand *self, bool succeeded);

/* Refuses two unlike types that have no casts, which the library would tell apart only by size. */
bool operands_can_cast(const operand *dst, const operand *src);

/* The NumPy dtype that asked names, or that of like if asked is None. */
PyObject *result_dtype(PyObject *asked, const operand *like);

PyObject *shape_tuple(int32_t rank, const int64_t *shape);

#endif
