#include "ndarray.h"

/*
 * How arrays and dtypes begin in NumPy 1 and 2. Every compiled extension has these offsets built
 * in. With them here, Foothill builds without NumPy, and runs with either.
 */
typedef struct {
    PyObject ob_base;
    PyTypeObject *scalar_type;
    char kind, code, byte_order, unused;
    int number;
} dtype_fields;

typedef struct {
    PyObject ob_base;
    char *data;
    int rank;
    const Py_ssize_t *shape, *strides;
    PyObject *base, *dtype;
    int flags;
} array_fields;

enum { WRITEABLE = 0x400, WARNS_ON_WRITE = INT_MIN, LATEST_MAJOR_VERSION = 2 };

static struct {
    PyObject *module, *ndarray, *empty, *item_size;
    PyObject *known_types; /* from dtypes to the results of describe_type */
} numpy;

static bool check_version(void)
{
    PyObject *version = PyObject_GetAttrString(numpy.module, "__version__");
    const char *text = version ? PyUnicode_AsUTF8(version) : NULL;
    const bool known =
        text && (strtol(text, NULL, 10) <= LATEST_MAJOR_VERSION ||
                 PyErr_Format(PyExc_ImportError, "foothill needs NumPy 1 or 2, not %s", text));
    Py_XDECREF(version);
    return known;
}

bool ndarray_init(void)
{
    numpy.module = PyImport_ImportModule("numpy");
    numpy.ndarray = numpy.module ? PyObject_GetAttrString(numpy.module, "ndarray") : NULL;
    numpy.empty = numpy.ndarray ? PyObject_GetAttrString(numpy.module, "empty") : NULL;
    numpy.item_size = numpy.empty ? PyUnicode_InternFromString("itemsize") : NULL;
    numpy.known_types = numpy.item_size ? PyDict_New() : NULL;
    return numpy.known_types && check_version();
}

bool is_ndarray(PyObject *object)
{
    return PyObject_TypeCheck(object, (PyTypeObject *)numpy.ndarray);
}

fh_dtype dtype_named(const char *name, size_t item_size)
{
    for (fh_dtype dtype = 0; dtype < FH_DTYPE_COUNT; dtype++) {
        if (fh_dtype_size(dtype) == item_size && strcmp(name, fh_dtype_name(dtype)) == 0)
            return dtype;
    }
    return FH_OPAQUE(item_size);
}

Py_ssize_t dtype_item_size(PyObject *dtype)
{
    PyObject *number = PyObject_GetAttr(dtype, numpy.item_size);
    const Py_ssize_t size = number ? PyLong_AsSsize_t(number) : -1;
    Py_XDECREF(number);
    return size;
}

/* 1, 0, or -1 with an exception. */
static int attribute_is_true(PyObject *object, const char *name)
{
    PyObject *value = PyObject_GetAttrString(object, name);
    const int truth = value ? PyObject_IsTrue(value) : -1;
    Py_XDECREF(value);
    return truth;
}

typedef struct {
    fh_dtype dtype;
    int32_t size;
    bool is_native;
} item_type;

/* Returns an item_type as bytes. */
static PyObject *describe_type(const operand *self)
{
    const Py_ssize_t size = dtype_item_size(self->dtype);
    const int has_objects = size < 0 ? -1 : attribute_is_true(self->dtype, "hasobject");
    const int is_native = has_objects < 0 ? -1 : attribute_is_true(self->dtype, "isnative");
    if (is_native < 0)
        return NULL;
    if (has_objects || size < 1 || size > FH_MAX_OPAQUE_SIZE)
        return PyErr_Format(PyExc_TypeError, "%s has dtype %S, which is not 1 to %d bytes of data",
                            self->role, self->dtype, FH_MAX_OPAQUE_SIZE);
    PyObject *text = PyObject_Str(self->dtype);
    const char *name = text ? PyUnicode_AsUTF8(text) : NULL;
    const item_type type = {name ? dtype_named(name, (size_t)size) : 0, (int32_t)size, is_native};
    Py_XDECREF(text);
    return name ? PyBytes_FromStringAndSize((const char *)&type, sizeof type) : NULL;
}

/* Describing takes microseconds, and an unpickled array, for one, has a dtype object of its own. */
static bool look_up_type(const operand *self, item_type *found)
{
    PyObject *bytes = Py_XNewRef(PyDict_GetItemWithError(numpy.known_types, self->dtype));
    if (!bytes && !PyErr_Occurred()) {
        bytes = describe_type(self);
        if (bytes && PyDict_SetItem(numpy.known_types, self->dtype, bytes) < 0)
            Py_CLEAR(bytes);
    }
    if (!bytes)
        return false;
    memcpy(found, PyBytes_AS_STRING(bytes), sizeof *found);
    Py_DECREF(bytes);
    return true;
}

static bool read_type(const operand *self, item_type *found)
{
    /* By type number. Nearly all arrays of one type share a dtype object. */
    static struct {
        PyObject *object;
        item_type type;
    } latest[512];
    const size_t at = (size_t)((const dtype_fields *)self->dtype)->number % Py_ARRAY_LENGTH(latest);
    if (latest[at].object == self->dtype) {
        *found = latest[at].type;
        return true;
    }
    if (!look_up_type(self, found))
        return false;
    latest[at].type = *found;
    Py_XSETREF(latest[at].object, Py_NewRef(self->dtype));
    return true;
}

/* Returns false if a stride is not a whole number of elements. */
static bool read_shape(operand *self, const array_fields *array, Py_ssize_t size)
{
    const int rank = array->rank, shift = __builtin_ctzll((uint64_t)size);
    bool whole = true;
    self->view.data = array->data;
    self->view.rank = rank;
    for (int d = 0; d < rank; d++) {
        const Py_ssize_t length = array->shape[d], bytes = array->strides[d];
        const Py_ssize_t stride = size >> shift == 1 ? bytes >> shift : bytes / size;
        self->shape[d] = length;
        self->strides[d] = stride;
        whole &= length < 2 || stride * size == bytes;
    }
    return whole;
}

static bool borrow(operand *self, PyObject *array, bool *tidy)
{
    const array_fields *fields = (const array_fields *)array;
    Py_XSETREF(self->dtype, Py_NewRef(fields->dtype));
    Py_XSETREF(self->owner, Py_NewRef(array));
    item_type type;
    if (!read_type(self, &type))
        return false;
    self->view.dtype = type.dtype;
    *tidy = read_shape(self, fields, type.size) && type.is_native;
    return true;
}

/* For an array in the other byte order, or a field of packed records. */
static bool borrow_a_copy(operand *self, PyObject *array)
{
    PyObject *native = PyObject_CallMethod(self->dtype, "newbyteorder", "s", "=");
    PyObject *copy =
        native ? PyObject_CallMethod(numpy.module, "array", "OO", array, native) : NULL;
    self->original = self->written ? Py_NewRef(array) : NULL;
    bool tidy;
    const bool opened = copy && borrow(self, copy, &tidy);
    Py_XDECREF(native);
    Py_XDECREF(copy);
    return opened;
}

bool ndarray_open(operand *self, PyObject *array)
{
    const int access = ((const array_fields *)array)->flags & (WRITEABLE | WARNS_ON_WRITE);
    if (self->written && access != WRITEABLE)
        return PyErr_Format(PyExc_ValueError, "%s is read-only", self->role);
    bool tidy = false;
    return borrow(self, array, &tidy) && (tidy || borrow_a_copy(self, array));
}

PyObject *ndarray_over(PyObject *exporter)
{
    PyObject *memory = PyMemoryView_FromObject(exporter);
    PyObject *array = memory ? PyObject_CallMethod(numpy.module, "asarray", "O", memory) : NULL;
    Py_XDECREF(memory);
    return array;
}

PyObject *new_ndarray(int32_t rank, const int64_t *shape, PyObject *dtype)
{
    PyObject *arguments[] = {shape_tuple(rank, shape), dtype};
    PyObject *array = arguments[0] ? PyObject_Vectorcall(numpy.empty, arguments, 2, NULL) : NULL;
    Py_XDECREF(arguments[0]);
    return array;
}
