/* The choice between NumPy's arrays, DLPack and the buffer protocol. */
#include "operand.h"

#include "dlpack.h"
#include "ndarray.h"

#include <foothill/host.h>

/* Left to the first call, so that importing foothill does not import NumPy. */
static bool is_ready;

__attribute__((cold)) static bool get_ready(void)
{
    fh_error err;
    const fh_status status = fh_check_isa_setting(&err);
    is_ready = (status == FH_OK || fh_py_raise(status, &err)) && ndarray_init();
    return is_ready;
}

/* Takes a new reference to an array, or NULL. */
static bool open_new_array(operand *self, PyObject *array)
{
    if (array && !is_ndarray(array))
        PyErr_Format(PyExc_TypeError, "%s gave %s for an array", self->role,
                     Py_TYPE(array)->tp_name);
    const bool opened = array && is_ndarray(array) && ndarray_open(self, array);
    Py_XDECREF(array);
    return opened;
}

/* The command's way to say what an array's items are: a pair of the array and their name. */
static bool open_named(operand *self, PyObject *pair)
{
    self->type_name = PyUnicode_AsUTF8(PyTuple_GET_ITEM(pair, 1));
    if (!self->type_name || !ndarray_open(self, PyTuple_GET_ITEM(pair, 0)))
        return false;
    self->view.dtype = dtype_named(self->type_name, fh_dtype_size(self->view.dtype));
    Py_CLEAR(self->dtype);
    return true;
}

static bool open_any(operand *self, PyObject *object)
{
    if (is_ndarray(object))
        return ndarray_open(self, object);
    if (PyTuple_Check(object) && PyTuple_GET_SIZE(object) == 2 &&
        is_ndarray(PyTuple_GET_ITEM(object, 0)) && PyUnicode_Check(PyTuple_GET_ITEM(object, 1)))
        return open_named(self, object);
    if (dlpack_is_offered(object))
        return dlpack_open(self, object);
    /* NumPy's scalars export their bytes, whatever their dtype. */
    if (!self->written && PyObject_HasAttrString(object, "__array_priority__"))
        return open_new_array(self, PyObject_CallMethod(object, "__array__", NULL));
    if (PyObject_CheckBuffer(object))
        return open_new_array(self, ndarray_over(object));
    return PyErr_Format(PyExc_TypeError, "%s must be an array, a CPU tensor or a buffer, not %s",
                        self->role, Py_TYPE(object)->tp_name);
}

bool operand_open(operand *self, PyObject *object, const char *role, bool written)
{
    self->role = role;
    self->written = written;
    self->view = (fh_view){.shape = self->shape, .strides = self->strides};
    self->dtype = self->owner = self->original = NULL;
    return ((is_ready || get_ready()) && open_any(self, object)) || operand_close(self, false);
}

bool operand_close(operand *self, bool succeeded)
{
    if (succeeded && self->original)
        succeeded = PyObject_SetItem(self->original, Py_Ellipsis, self->owner) == 0;
    Py_XDECREF(self->dtype);
    Py_XDECREF(self->owner);
    Py_XDECREF(self->original);
    return succeeded;
}

static PyObject *type_text(const operand *self)
{
    return self->dtype ? PyObject_Str(self->dtype) : PyUnicode_FromString(self->type_name);
}

bool operands_can_cast(const operand *dst, const operand *src)
{
    if (dst->view.dtype < FH_DTYPE_COUNT && src->view.dtype < FH_DTYPE_COUNT)
        return true;
    PyObject *to = type_text(dst);
    PyObject *from = to ? type_text(src) : NULL;
    const bool same = from && PyUnicode_Compare(to, from) == 0;
    if (from && !same)
        PyErr_Format(PyExc_TypeError, "there is no cast from %U to %U", from, to);
    Py_XDECREF(to);
    Py_XDECREF(from);
    return same;
}

PyObject *shape_tuple(int32_t rank, const int64_t *shape)
{
    PyObject *tuple = PyTuple_New(rank);
    for (int32_t d = 0; tuple && d < rank; d++) {
        PyObject *size = PyLong_FromLongLong(shape[d]);
        if (size)
            PyTuple_SET_ITEM(tuple, d, size);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *result_dtype(PyObject *asked, const operand *like)
{
    static PyObject *parse;
    if (asked == Py_None && like->dtype)
        return Py_NewRef(like->dtype);
    if (!parse) {
        PyObject *module = PyImport_ImportModule("foothill._dtypes");
        parse = module ? PyObject_GetAttrString(module, "parse_dtype") : NULL;
        Py_XDECREF(module);
    }
    if (!parse)
        return NULL;
    return asked == Py_None ? PyObject_CallFunction(parse, "s", like->type_name)
                            : PyObject_CallOneArg(parse, asked);
}
