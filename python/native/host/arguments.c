#include "arguments.h"

bool succeeds(fh_status status, const fh_error *err)
{
    return status == FH_OK || fh_py_raise(status, err);
}

static bool intern_names(signature *of)
{
    int count = 0;
    for (; of->names[count]; count++) {
        of->keywords[count] = PyUnicode_InternFromString(of->names[count]);
        if (!of->keywords[count])
            return false;
    }
    of->count = count;
    return true;
}

/* Or -1. A keyword that is written in a program's source is interned. */
static int position_of(const signature *of, PyObject *keyword)
{
    int at = of->count - 1;
    while (at >= 0 && keyword != of->keywords[at])
        at--;
    for (int i = 0; at < 0 && i < of->count; i++)
        at = PyUnicode_Compare(keyword, of->keywords[i]) == 0 ? i : -1;
    return at;
}

bool sort_arguments(signature *of, PyObject *const *args, Py_ssize_t count, PyObject *keywords,
                    PyObject **values)
{
    if (!of->count && !intern_names(of))
        return false;
    if (count > of->positional)
        return PyErr_Format(PyExc_TypeError, "%s() takes at most %d positional arguments, not %zd",
                            of->function, of->positional, count);
    for (int i = 0; i < of->count; i++)
        values[i] = i < count ? args[i] : Py_None;
    unsigned given = (1U << count) - 1;
    for (Py_ssize_t k = 0; keywords && k < PyTuple_GET_SIZE(keywords); k++) {
        PyObject *keyword = PyTuple_GET_ITEM(keywords, k);
        const int at = position_of(of, keyword);
        if (at < 0)
            return PyErr_Format(PyExc_TypeError, "%s() has no parameter %R", of->function, keyword);
        if (given >> at & 1)
            return PyErr_Format(PyExc_TypeError, "%s() got %R twice", of->function, keyword);
        given |= 1U << at;
        values[at] = args[count + k];
    }
    const int missing = __builtin_ctz(~given);
    return missing >= of->required ||
           PyErr_Format(PyExc_TypeError, "%s() needs '%s'", of->function, of->names[missing]);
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

static bool read_size(PyObject *number, int64_t *size)
{
    *size = PyLong_Check(number) ? PyLong_AsSsize_t(number)
                                 : PyNumber_AsSsize_t(number, PyExc_OverflowError);
    return *size != -1 || !PyErr_Occurred();
}

int convert_shape(PyObject *object, void *shape)
{
    shape_argument *found = shape;
    PyObject *sizes = PySequence_Tuple(object);
    if (!sizes)
        return false;
    const Py_ssize_t rank = PyTuple_GET_SIZE(sizes);
    bool read =
        rank <= FH_MAX_RANK ||
        PyErr_Format(PyExc_ValueError, "the shape has rank %zd, more than %d", rank, FH_MAX_RANK);
    for (Py_ssize_t d = 0; read && d < rank; d++)
        read = read_size(PyTuple_GET_ITEM(sizes, d), &found->sizes[d]);
    found->rank = (int32_t)rank;
    Py_DECREF(sizes);
    return read;
}

int convert_c0(PyObject *object, void *c0)
{
    *(int32_t *)c0 = 0;
    if (object == Py_None)
        return true;
    const Py_ssize_t value = PyNumber_AsSsize_t(object, NULL);
    if (!PyErr_Occurred() && (value < 1 || value > INT32_MAX))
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
