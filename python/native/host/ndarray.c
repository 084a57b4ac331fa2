#include "ndarray.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

bool ndarray_init(void)
{
    return PyArray_ImportNumPyAPI() == 0;
}

bool is_ndarray(PyObject *object)
{
    return PyArray_Check(object);
}

fh_dtype dtype_named(const char *name, size_t item_size)
{
    for (fh_dtype dtype = 0; dtype < FH_DTYPE_COUNT; dtype++) {
        if (fh_dtype_size(dtype) == item_size && strcmp(name, fh_dtype_name(dtype)) == 0)
            return dtype;
    }
    return FH_OPAQUE(item_size);
}

/* By type number, for NumPy's numbers and for registered types such as those of ml_dtypes. */
static struct {
    bool is_known;
    fh_dtype dtype;
} numbered_types[2 * NPY_USERDEF];

static bool is_numbered(const PyArray_Descr *type)
{
    return (PyTypeNum_ISNUMBER(type->type_num) || PyTypeNum_ISUSERDEF(type->type_num)) &&
           (size_t)type->type_num < sizeof numbered_types / sizeof numbered_types[0];
}

static bool learn_type(operand *self, PyArray_Descr *type, bool *is_native)
{
    const npy_intp size = PyDataType_ELSIZE(type);
    if (PyDataType_REFCHK(type) || size < 1 || size > FH_MAX_OPAQUE_SIZE)
        return PyErr_Format(PyExc_TypeError, "%s has dtype %S, which is not 1 to %d bytes of data",
                            self->role, type, FH_MAX_OPAQUE_SIZE);
    PyObject *native = PyObject_GetAttrString((PyObject *)type, "isnative");
    *is_native = native == Py_True;
    Py_XDECREF(native);
    self->view.dtype = FH_OPAQUE(size);
    if (!*is_native || !is_numbered(type) || PyDataType_HASFIELDS(type))
        return native;
    PyObject *text = PyObject_Str((PyObject *)type);
    const char *name = text ? PyUnicode_AsUTF8(text) : NULL;
    if (name) {
        self->view.dtype = numbered_types[type->type_num].dtype = dtype_named(name, (size_t)size);
        numbered_types[type->type_num].is_known = true;
    }
    Py_XDECREF(text);
    return name;
}

static bool read_type(operand *self, PyArray_Descr *type, bool *is_native)
{
    if (!is_numbered(type) || !numbered_types[type->type_num].is_known ||
        !PyArray_ISNBO(type->byteorder) || PyDataType_HASFIELDS(type))
        return learn_type(self, type, is_native);
    self->view.dtype = numbered_types[type->type_num].dtype;
    return *is_native = true;
}

/* Returns false if a stride is not a whole number of elements. */
static bool read_shape(operand *self, PyArrayObject *array)
{
    const npy_intp *shape = PyArray_DIMS(array), *strides = PyArray_STRIDES(array);
    const npy_intp size = PyArray_ITEMSIZE(array);
    const int rank = PyArray_NDIM(array), shift = __builtin_ctzll((uint64_t)size);
    bool whole = true;
    self->view.data = PyArray_DATA(array);
    self->view.rank = rank;
    for (int d = 0; d < rank; d++) {
        const npy_intp stride = size >> shift == 1 ? strides[d] >> shift : strides[d] / size;
        self->shape[d] = shape[d];
        self->strides[d] = stride;
        whole &= shape[d] < 2 || stride * size == strides[d];
    }
    return whole;
}

static bool borrow(operand *self, PyArrayObject *array, bool *tidy)
{
    if (!read_type(self, PyArray_DESCR(array), tidy))
        return false;
    *tidy &= read_shape(self, array);
    if (*tidy) {
        self->dtype = Py_NewRef(PyArray_DESCR(array));
        self->owner = Py_NewRef(array);
    }
    return true;
}

/* For an array in the other byte order, or a field of packed records. */
static bool borrow_a_copy(operand *self, PyArrayObject *array)
{
    PyArray_Descr *native = PyArray_DescrNewByteorder(PyArray_DESCR(array), NPY_NATIVE);
    PyObject *copy =
        native ? PyArray_FromArray(array, native, NPY_ARRAY_CARRAY | NPY_ARRAY_ENSURECOPY) : NULL;
    self->original = self->written ? Py_NewRef(array) : NULL;
    bool tidy;
    const bool opened = copy && borrow(self, (PyArrayObject *)copy, &tidy);
    Py_XDECREF(copy);
    return opened;
}

bool ndarray_open(operand *self, PyObject *array)
{
    PyArrayObject *given = (PyArrayObject *)array;
    if (self->written && !PyArray_ISWRITEABLE(given))
        return PyErr_Format(PyExc_ValueError, "%s is read-only", self->role);
    bool tidy;
    return borrow(self, given, &tidy) && (tidy || borrow_a_copy(self, given));
}

PyObject *ndarray_over(PyObject *exporter)
{
    PyObject *memory = PyMemoryView_FromObject(exporter);
    PyObject *array = memory ? PyArray_FromAny(memory, NULL, 0, 0, 0, NULL) : NULL;
    Py_XDECREF(memory);
    return array;
}

PyObject *new_ndarray(int32_t rank, const int64_t *shape, PyObject *dtype)
{
    return PyArray_Empty(rank, shape, (PyArray_Descr *)Py_NewRef(dtype), false);
}

size_t dtype_item_size(PyObject *dtype)
{
    return (size_t)PyDataType_ELSIZE((PyArray_Descr *)dtype);
}
