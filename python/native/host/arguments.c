#include "arguments.h"

bool succeeds(fh_status status, const fh_error *err)
{
    return status == FH_OK || fh_py_raise(status, err);
}

static bool place_keyword(const signature *of, PyObject *keyword, PyObject *value,
                          PyObject **values)
{
    const char *name = PyUnicode_AsUTF8(keyword);
    if (!name)
        return false;
    for (int i = 0; of->names[i]; i++) {
        if (name[0] == of->names[i][0] && strcmp(name, of->names[i]) == 0) {
            if (values[i])
                return PyErr_Format(PyExc_TypeError, "%s() got '%s' twice", of->function, name);
            values[i] = value;
            return true;
        }
    }
    return PyErr_Format(PyExc_TypeError, "%s() has no parameter '%s'", of->function, name);
}

bool sort_arguments(const signature *of, PyObject *const *args, Py_ssize_t count,
                    PyObject *keywords, PyObject **values)
{
    if (count > of->positional)
        return PyErr_Format(PyExc_TypeError, "%s() takes at most %d positional arguments, not %zd",
                            of->function, of->positional, count);
    for (int i = 0; of->names[i]; i++)
        values[i] = i < count ? args[i] : NULL;
    for (Py_ssize_t k = 0; keywords && k < PyTuple_GET_SIZE(keywords); k++) {
        if (!place_keyword(of, PyTuple_GET_ITEM(keywords, k), args[count + k], values))
            return false;
    }
    for (int i = 0; of->names[i]; i++) {
        if (!values[i] && i < of->required)
            return PyErr_Format(PyExc_TypeError, "%s() needs '%s'", of->function, of->names[i]);
        values[i] = values[i] ? values[i] : Py_None;
    }
    return true;
}

static bool parse_format(PyObject *object, fh_format *format)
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

int convert_format(PyObject *object, void *format)
{
    /* Calls in a loop pass the same constant. */
    static PyObject *last_object;
    static fh_format last_format;
    if (object == last_object) {
        *(fh_format *)format = last_format;
        return true;
    }
    if (!parse_format(object, format))
        return false;
    if (PyUnicode_Check(object) || PyLong_Check(object)) {
        last_format = *(fh_format *)format;
        Py_XSETREF(last_object, Py_NewRef(object));
    }
    return true;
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
