#include "arguments.h"

bool succeeds(fh_status status, const fh_error *err)
{
    return status == FH_OK || fh_py_raise(status, err);
}

int convert_format(PyObject *object, void *format)
{
    if (!PyUnicode_Check(object) && !PyIndex_Check(object)) {
        PyErr_Format(PyExc_TypeError, "format must be a name or an id, not %s",
                     Py_TYPE(object)->tp_name);
        return false;
    }
    PyObject *name = PyUnicode_Check(object) ? Py_NewRef(object) : PyNumber_ToBase(object, 10);
    const char *text = name ? PyUnicode_AsUTF8(name) : NULL;
    fh_error err;
    const bool parsed = text && succeeds(fh_format_parse(text, format, &err), &err);
    Py_XDECREF(name);
    return parsed;
}

int convert_shape(PyObject *object, void *shape)
{
    shape_argument *found = shape;
    PyObject *sizes = PySequence_Tuple(object);
    if (!sizes)
        return false;
    const Py_ssize_t rank = PyTuple_GET_SIZE(sizes);
    if (rank > FH_MAX_RANK)
        PyErr_Format(PyExc_ValueError, "the shape has rank %zd, more than %d", rank, FH_MAX_RANK);
    for (Py_ssize_t d = 0; d < rank && !PyErr_Occurred(); d++)
        found->sizes[d] = PyNumber_AsSsize_t(PyTuple_GET_ITEM(sizes, d), PyExc_OverflowError);
    found->rank = (int32_t)rank;
    Py_DECREF(sizes);
    return !PyErr_Occurred();
}

int convert_c0(PyObject *object, void *c0)
{
    const Py_ssize_t value = object == Py_None ? 0 : PyNumber_AsSsize_t(object, NULL);
    if (!PyErr_Occurred() && object != Py_None && (value < 1 || value > INT32_MAX))
        PyErr_Format(PyExc_ValueError, "C0 is %S, outside 1 to %d", object, INT32_MAX);
    *(int32_t *)c0 = (int32_t)value;
    return !PyErr_Occurred();
}

bool check_c0_is_used(const fh_layout *layout, int32_t c0)
{
    return !c0 || layout->c0 ||
           PyErr_Format(PyExc_ValueError, "%s has no C0", fh_format_name(layout->format));
}

bool make_layout(fh_layout *layout, fh_format format, size_t item_size, const shape_argument *shape,
                 int32_t c0)
{
    fh_error err;
    return succeeds(fh_layout_init(layout, format, item_size, shape->rank, shape->sizes, c0, &err),
                    &err) &&
           check_c0_is_used(layout, c0);
}
