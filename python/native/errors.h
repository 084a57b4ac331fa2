/* The one place where a status becomes a Python exception. */
#ifndef FH_PYTHON_ERRORS_H
#define FH_PYTHON_ERRORS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <foothill/status.h>

/* Raises the usual exception for status, which is not FH_OK, and returns NULL. */
PyObject *fh_py_raise(fh_status status, const fh_error *err);

#endif
