/* Reading arguments. The converters also suit the O& of PyArg_ParseTuple. */
#ifndef FH_PYTHON_ARGUMENTS_H
#define FH_PYTHON_ARGUMENTS_H

#include "errors.h"

#include <foothill/format.h>

typedef struct {
    const char *function;
    int required, positional; /* how many of the first parameters must, and may, be so given */
    const char *names[8];     /* ends at NULL */
    /* Filled in by the first call. */
    int count;
    PyObject *keywords[8];
} signature;

/*
 * Sorts a vectorcall's arguments into values, with None for those left out. CPython's public
 * parser takes longer over one keyword than a small copy takes.
 */
bool sort_arguments(signature *of, PyObject *const *args, Py_ssize_t count, PyObject *keywords,
                    PyObject **values);

typedef struct {
    int32_t rank;
    int64_t sizes[FH_MAX_RANK];
} shape_argument;

/* A name or an id, to an fh_format. */
int convert_format(PyObject *object, void *format);

/* A sequence of integers, to a shape_argument. */
int convert_shape(PyObject *object, void *shape);

/* None or a positive integer, to an int32_t that is 0 for None. */
int convert_c0(PyObject *object, void *c0);

/* Returns whether status is FH_OK, having raised if it is not. */
bool succeeds(fh_status status, const fh_error *err);

/* Raises if the caller gave a C0 to a format that has none. */
bool check_c0_is_used(const fh_layout *layout, int32_t c0);

/* As fh_layout_init, with that check, but raises. */
bool make_layout(fh_layout *layout, fh_format format, size_t item_size, const shape_argument *shape,
                 int32_t c0);

#endif
