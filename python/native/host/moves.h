/* The functions that move data. */
#ifndef FH_PYTHON_MOVES_H
#define FH_PYTHON_MOVES_H

#include "errors.h"

PyObject *host_copy(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *keywords);
PyObject *host_pack(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *keywords);
PyObject *host_unpack(PyObject *module, PyObject *const *args, Py_ssize_t count,
                      PyObject *keywords);

PyObject *host_c0_of(PyObject *module, PyObject *args);

#endif
