/* NumPy's arrays, read directly: their buffer protocol takes longer than a small copy does. */
#ifndef FH_PYTHON_NDARRAY_H
#define FH_PYTHON_NDARRAY_H

#include "operand.h"

/* Imports NumPy. Must have succeeded before any of the rest is called. */
bool ndarray_init(void);

bool is_ndarray(PyObject *object);

/* Fills in the operand's view, dtype and owner. */
bool ndarray_open(operand *self, PyObject *array);

/* A NumPy array over what offers the buffer protocol. */
PyObject *ndarray_over(PyObject *exporter);

PyObject *new_ndarray(int32_t rank, const int64_t *shape, PyObject *dtype);

/* Of a NumPy dtype; -1 with an exception. */
Py_ssize_t dtype_item_size(PyObject *dtype);

/* The dtype with this name, or else the opaque one of this size. */
fh_dtype dtype_named(const char *name, size_t item_size);

#endif
