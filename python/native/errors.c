#include "errors.h"

static PyObject *exception_type(fh_status status)
{
    switch (status) {
    case FH_ERR_ARGUMENT:
    case FH_ERR_SHAPE:
    case FH_ERR_FORMAT:
    case FH_ERR_OVERLAP:
        return PyExc_ValueError;
    case FH_ERR_DTYPE:
        return PyExc_TypeError;
    case FH_ERR_OVERFLOW:
        return PyExc_OverflowError;
    case FH_ERR_NO_MEMORY:
        return PyExc_MemoryError;
    default:
        return PyExc_RuntimeError;
    }
}

PyObject *fh_py_raise(fh_status status, const fh_error *err)
{
    /* Unlike PyErr_SetString, this survives a message that was cut inside a character. */
    return PyErr_Format(exception_type(status), "%s", err->message);
}
