/* NumPy arrays, through the buffer protocol, and the choice between that and DLPack. */
#include "operand.h"

#include "dlpack.h"

#include <foothill/host.h>

/* Loaded by the first call, so that importing foothill does not import NumPy. */
static struct {
    PyObject *module, *ndarray, *empty;
    PyObject *dtype_attribute, *item_size_attribute;
    PyObject *known_dtypes; /* NumPy's dtype to fh_dtype */
} numpy;

static bool load_numpy(void)
{
    if (numpy.known_dtypes)
        return true;
    fh_error err;
    const fh_status status = fh_check_isa_setting(&err);
    if (status != FH_OK)
        return fh_py_raise(status, &err);
    numpy.module = PyImport_ImportModule("numpy");
    numpy.ndarray = numpy.module ? PyObject_GetAttrString(numpy.module, "ndarray") : NULL;
    numpy.empty = numpy.ndarray ? PyObject_GetAttrString(numpy.module, "empty") : NULL;
    numpy.dtype_attribute = numpy.empty ? PyUnicode_InternFromString("dtype") : NULL;
    numpy.item_size_attribute =
        numpy.dtype_attribute ? PyUnicode_InternFromString("itemsize") : NULL;
    numpy.known_dtypes = numpy.item_size_attribute ? PyDict_New() : NULL;
    return numpy.known_dtypes;
}

/* The dtype with this name, or else the opaque one of this size. */
static fh_dtype dtype_named(const char *name, int64_t item_size)
{
    for (fh_dtype dtype = 0; dtype < FH_DTYPE_COUNT; dtype++) {
        if (fh_dtype_size(dtype) == (size_t)item_size && strcmp(name, fh_dtype_name(dtype)) == 0)
            return dtype;
    }
    return FH_OPAQUE(item_size);
}

/* 1, 0, or -1 with an exception. */
static int attribute_is_true(PyObject *object, const char *name)
{
    PyObject *value = PyObject_GetAttrString(object, name);
    const int truth = value ? PyObject_IsTrue(value) : -1;
    Py_XDECREF(value);
    return truth;
}

static bool remember_dtype(PyObject *dtype, fh_dtype found)
{
    PyObject *number = PyLong_FromLong(found);
    const bool stored = number && PyDict_SetItem(numpy.known_dtypes, dtype, number) == 0;
    Py_XDECREF(number);
    return stored;
}

enum { BYTE_SWAPPED = -1 };

/* Sets the view's dtype, which may be BYTE_SWAPPED. */
static bool classify_dtype(operand *self)
{
    PyObject *known = PyDict_GetItemWithError(numpy.known_dtypes, self->dtype);
    if (known) {
        self->view.dtype = (fh_dtype)PyLong_AsLong(known);
        return true;
    }
    const Py_ssize_t size = self->buffer.itemsize;
    const int has_objects = PyErr_Occurred() ? -1 : attribute_is_true(self->dtype, "hasobject");
    const int is_native = has_objects < 0 ? -1 : attribute_is_true(self->dtype, "isnative");
    if (is_native < 0)
        return false;
    if (has_objects || size < 1 || size > FH_MAX_OPAQUE_SIZE)
        return PyErr_Format(PyExc_TypeError, "%s has dtype %S, which is not 1 to %d bytes of data",
                            self->role, self->dtype, FH_MAX_OPAQUE_SIZE);
    PyObject *text = PyObject_Str(self->dtype);
    const char *name = text ? PyUnicode_AsUTF8(text) : NULL;
    if (name)
        self->view.dtype = is_native ? dtype_named(name, size) : BYTE_SWAPPED;
    Py_XDECREF(text);
    return name && remember_dtype(self->dtype, self->view.dtype);
}

/* Returns false if a stride is not a whole number of elements. */
static bool read_buffer_shape(operand *self)
{
    const Py_buffer *buffer = &self->buffer;
    bool whole = true;
    self->view.data = buffer->buf;
    self->view.rank = buffer->ndim;
    for (int d = 0; d < buffer->ndim; d++) {
        self->shape[d] = buffer->shape[d];
        self->strides[d] = buffer->strides[d] / buffer->itemsize;
        whole &= buffer->shape[d] < 2 || buffer->strides[d] % buffer->itemsize == 0;
    }
    return whole;
}

/* Asks for no format string: NumPy cannot write one for the types of ml_dtypes. */
static bool borrow_array(operand *self, PyObject *array, bool *tidy)
{
    self->dtype = PyObject_GetAttr(array, numpy.dtype_attribute);
    if (!self->dtype || PyObject_GetBuffer(array, &self->buffer, PyBUF_STRIDES) < 0)
        return false;
    if (self->written && self->buffer.readonly)
        return PyErr_Format(PyExc_ValueError, "%s is read-only", self->role);
    if (!classify_dtype(self))
        return false;
    *tidy = read_buffer_shape(self) && self->view.dtype != BYTE_SWAPPED;
    return true;
}

/* An array in the other byte order, or a field of packed records, goes through a copy. */
static bool open_array(operand *self, PyObject *array)
{
    bool tidy = false;
    if (!borrow_array(self, array, &tidy))
        return false;
    if (tidy)
        return true;
    PyObject *native = PyObject_CallMethod(self->dtype, "newbyteorder", "s", "=");
    PyObject *copy = native ? PyObject_CallMethod(array, "astype", "Os", native, "C") : NULL;
    PyBuffer_Release(&self->buffer);
    Py_CLEAR(self->dtype);
    self->original = self->written ? Py_NewRef(array) : NULL;
    const bool opened = copy && borrow_array(self, copy, &tidy);
    Py_XDECREF(native);
    Py_XDECREF(copy);
    return opened;
}

/* NumPy reads the format strings of other exporters. */
static bool open_buffer(operand *self, PyObject *object)
{
    PyObject *memory = PyMemoryView_FromObject(object);
    PyObject *array = memory ? PyObject_CallMethod(numpy.module, "asarray", "O", memory) : NULL;
    const bool opened = array && open_array(self, array);
    Py_XDECREF(memory);
    Py_XDECREF(array);
    return opened;
}

static bool open_scalar(operand *self, PyObject *scalar)
{
    PyObject *array = PyObject_CallMethod(scalar, "__array__", NULL);
    const bool opened = array && open_array(self, array);
    Py_XDECREF(array);
    return opened;
}

/* The command's way to say what an array's items are: a pair of the array and their name. */
static bool open_named(operand *self, PyObject *pair)
{
    self->type_name = PyUnicode_AsUTF8(PyTuple_GET_ITEM(pair, 1));
    if (!self->type_name || !open_array(self, PyTuple_GET_ITEM(pair, 0)))
        return false;
    self->view.dtype = dtype_named(self->type_name, self->buffer.itemsize);
    Py_CLEAR(self->dtype);
    return true;
}

static bool is_array(PyObject *object)
{
    return PyObject_TypeCheck(object, (PyTypeObject *)numpy.ndarray);
}

static bool open_any(operand *self, PyObject *object)
{
    if (is_array(object))
        return open_array(self, object);
    if (PyTuple_Check(object) && PyTuple_GET_SIZE(object) == 2 &&
        is_array(PyTuple_GET_ITEM(object, 0)) && PyUnicode_Check(PyTuple_GET_ITEM(object, 1)))
        return open_named(self, object);
    if (dlpack_is_offered(object))
        return dlpack_open(self, object);
    /* NumPy's scalars export their bytes, whatever their dtype. */
    if (!self->written && PyObject_HasAttrString(object, "__array_priority__"))
        return open_scalar(self, object);
    if (PyObject_CheckBuffer(object))
        return open_buffer(self, object);
    return PyErr_Format(PyExc_TypeError, "%s must be an array, a CPU tensor or a buffer, not %s",
                        self->role, Py_TYPE(object)->tp_name);
}

bool operand_open(operand *self, PyObject *object, const char *role, bool written)
{
    self->role = role;
    self->written = written;
    self->view = (fh_view){.shape = self->shape, .strides = self->strides};
    self->dtype = self->capsule = self->original = self->buffer.obj = NULL;
    return (load_numpy() && open_any(self, object)) || operand_close(self, false);
}

bool operand_close(operand *self, bool succeeded)
{
    if (succeeded && self->original)
        succeeded = PyObject_SetItem(self->original, Py_Ellipsis, self->buffer.obj) == 0;
    PyBuffer_Release(&self->buffer);
    Py_XDECREF(self->dtype);
    Py_XDECREF(self->capsule);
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

Py_ssize_t dtype_item_size(PyObject *dtype)
{
    PyObject *number = PyObject_GetAttr(dtype, numpy.item_size_attribute);
    const Py_ssize_t size = number ? PyLong_AsSsize_t(number) : -1;
    Py_XDECREF(number);
    return size;
}

PyObject *new_array(int32_t rank, const int64_t *shape, PyObject *dtype)
{
    PyObject *arguments[] = {shape_tuple(rank, shape), dtype};
    PyObject *array = arguments[0] ? PyObject_Vectorcall(numpy.empty, arguments, 2, NULL) : NULL;
    Py_XDECREF(arguments[0]);
    return array;
}
