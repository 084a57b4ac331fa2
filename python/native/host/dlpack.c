#include "dlpack.h"

/* The parts of DLPack's ABI, major version 1, that a consumer on the CPU needs. */
enum { DL_MAJOR = 1, DL_CPU = 1, DL_CUDA_HOST = 3, DL_READ_ONLY = 1, DL_COPIED = 2 };

typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides;
    uint64_t byte_offset;
} dl_tensor;

typedef struct {
    uint32_t major, minor;
    void *manager, *deleter;
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

typedef struct {
    uint32_t major, minor;
    void *older_table, *allocate, *export_managed, *import_managed;
    int (*lend)(void *object, dl_tensor *tensor); /* may be NULL */
} dl_exchange_table;

enum { DL_INT, DL_UINT, DL_FLOAT, DL_BFLOAT = 4, DL_COMPLEX, DL_BOOL };

/* clang-format off */
static const struct {
    uint8_t code, bits, lanes;
    fh_dtype dtype;
    const char *opaque_name;
} element_types[] = {
    {DL_FLOAT, 32, 1, FH_FLOAT32, NULL},     {DL_FLOAT, 16, 1, FH_FLOAT16, NULL},
    {DL_FLOAT, 64, 1, FH_FLOAT64, NULL},     {DL_BFLOAT, 16, 1, FH_BFLOAT16, NULL},
    {DL_INT, 8, 1, FH_INT8, NULL},           {DL_UINT, 8, 1, FH_UINT8, NULL},
    {DL_INT, 16, 1, FH_INT16, NULL},         {DL_UINT, 16, 1, FH_UINT16, NULL},
    {DL_INT, 32, 1, FH_INT32, NULL},         {DL_UINT, 32, 1, FH_UINT32, NULL},
    {DL_INT, 64, 1, FH_INT64, NULL},         {DL_UINT, 64, 1, FH_UINT64, NULL},
    {DL_BOOL, 8, 1, FH_BOOL, NULL},          {DL_COMPLEX, 32, 1, FH_COMPLEX32, NULL},
    {DL_COMPLEX, 64, 1, FH_COMPLEX64, NULL}, {DL_COMPLEX, 128, 1, FH_COMPLEX128, NULL},
    {7, 8, 1, FH_OPAQUE(1), "float8_e3m4"},
    {8, 8, 1, FH_OPAQUE(1), "float8_e4m3"},
    {9, 8, 1, FH_OPAQUE(1), "float8_e4m3b11fnuz"},
    {10, 8, 1, FH_FLOAT8_E4M3FN, NULL},
    {11, 8, 1, FH_OPAQUE(1), "float8_e4m3fnuz"},
    {12, 8, 1, FH_FLOAT8_E5M2, NULL},
    {13, 8, 1, FH_OPAQUE(1), "float8_e5m2fnuz"},
    {14, 8, 1, FH_OPAQUE(1), "float8_e8m0fnu"},
    {17, 4, 2, FH_OPAQUE(1), "float4_e2m1fn_x2"},
};
/* clang-format on */

static struct {
    PyObject *dlpack, *exchange, *is_neg, *is_conj, *requires_grad;
} names;

bool dlpack_init(void)
{
    names.dlpack = PyUnicode_InternFromString("__dlpack__");
    names.exchange = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
    names.is_neg = PyUnicode_InternFromString("is_neg");
    names.is_conj = PyUnicode_InternFromString("is_conj");
    names.requires_grad = PyUnicode_InternFromString("requires_grad");
    return !PyErr_Occurred();
}

bool dlpack_is_offered(PyObject *object)
{
    return PyObject_HasAttr((PyObject *)Py_TYPE(object), names.dlpack);
}

static bool read_element_type(operand *self, const dl_tensor *tensor)
{
    for (size_t i = 0; i < sizeof element_types / sizeof element_types[0]; i++) {
        if (element_types[i].code == tensor->code && element_types[i].bits == tensor->bits &&
            element_types[i].lanes == tensor->lanes) {
            const char *name = element_types[i].opaque_name;
            self->view.dtype = element_types[i].dtype;
            self->type_name = name ? name : fh_dtype_name(self->view.dtype);
            return true;
        }
    }
    return PyErr_Format(PyExc_TypeError,
                        "%s has an unknown DLPack type: code %d, %d bits, %d lanes", self->role,
                        tensor->code, tensor->bits, tensor->lanes);
}

static bool not_on_the_cpu(const operand *self)
{
    return PyErr_Format(PyExc_ValueError, "%s is not in the CPU's memory; move it there first",
                        self->role);
}

static bool read_tensor(operand *self, const dl_tensor *tensor)
{
    if (tensor->device_type != DL_CPU && tensor->device_type != DL_CUDA_HOST)
        return not_on_the_cpu(self);
    if (tensor->rank > FH_MAX_RANK)
        return PyErr_Format(PyExc_ValueError, "%s has rank %d, more than %d", self->role,
                            tensor->rank, FH_MAX_RANK);
    self->view.data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    self->view.rank = tensor->rank;
    self->view.strides = tensor->strides ? self->strides : NULL;
    for (int32_t d = 0; d < tensor->rank; d++) {
        self->shape[d] = tensor->shape[d];
        self->strides[d] = tensor->strides ? tensor->strides[d] : 0;
    }
    return read_element_type(self, tensor);
}

/* The capsule is left unconsumed, so that dropping it ends the loan. */
static bool open_capsule(operand *self, PyObject *object)
{
    PyObject *method = PyObject_GetAttr(object, names.dlpack);
    PyObject *options = method ? Py_BuildValue("{s(ii)}", "max_version", DL_MAJOR, 1) : NULL;
    self->owner = options ? PyObject_VectorcallDict(method, NULL, 0, options) : NULL;
    if (!self->owner && options && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear(); /* the protocol's way to find a producer without versions */
        self->owner = PyObject_CallNoArgs(method);
    }
    Py_XDECREF(method);
    Py_XDECREF(options);
    if (!self->owner)
        return false;

    const bool versioned = PyCapsule_IsValid(self->owner, "dltensor_versioned");
    const void *held =
        PyCapsule_GetPointer(self->owner, versioned ? "dltensor_versioned" : "dltensor");
    if (!held)
        return false;
    const dl_versioned *managed = versioned ? held : NULL;
    if (managed && managed->major != DL_MAJOR)
        return PyErr_Format(PyExc_BufferError, "%s has DLPack version %u, not %d", self->role,
                            managed->major, DL_MAJOR);
    /* Without a version there is no telling whether the memory may be written. */
    if (self->written && (!managed || managed->flags & (DL_READ_ONLY | DL_COPIED)))
        return PyErr_Format(PyExc_ValueError, "%s is read-only", self->role);
    return read_tensor(self, managed ? &managed->tensor : held);
}

/* The table of C functions that spares a call into Python, or NULL. */
static const dl_exchange_table *exchange_table(PyObject *object)
{
    PyObject *capsule = PyObject_GetAttr((PyObject *)Py_TYPE(object), names.exchange);
    const dl_exchange_table *table =
        capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    if (!table)
        PyErr_Clear();
    return table && table->major == DL_MAJOR && table->lend ? table : NULL;
}

/* Takes a new reference to a bool, or NULL. */
static bool read_bool(PyObject *answer, bool *truth)
{
    *truth = answer == Py_True;
    Py_XDECREF(answer);
    return answer;
}

/* What PyTorch knows of a tensor and DLPack does not carry. */
static bool read_torch_state(operand *self, PyObject *tensor)
{
    const fh_dtype dtype = self->view.dtype;
    const bool is_complex =
        dtype == FH_COMPLEX32 || dtype == FH_COMPLEX64 || dtype == FH_COMPLEX128;
    bool negated, conjugated = false, tracked = false;
    if (!read_bool(PyObject_CallMethodNoArgs(tensor, names.is_neg), &negated) ||
        (is_complex && !read_bool(PyObject_CallMethodNoArgs(tensor, names.is_conj), &conjugated)) ||
        (self->written && !read_bool(PyObject_GetAttr(tensor, names.requires_grad), &tracked)))
        return false;
    if (tracked)
        return PyErr_Format(PyExc_ValueError,
                            "%s requires grad, and autograd would not see this write; pass "
                            "%s.detach()",
                            self->role, self->role);
    self->view.flags = (negated ? FH_VIEW_NEGATE : 0) | (conjugated ? FH_VIEW_CONJUGATE : 0);
    return true;
}

/* PyTorch's own refusal is a RuntimeError with a C++ stack trace. */
static bool explain_refusal(const operand *self, PyObject *tensor)
{
    PyErr_Clear();
    bool on_cpu;
    if (!read_bool(PyObject_GetAttrString(tensor, "is_cpu"), &on_cpu))
        return false;
    if (!on_cpu)
        return not_on_the_cpu(self);
    return PyErr_Format(
        PyExc_TypeError,
        "%s is a tensor that DLPack cannot describe, such as a sparse or quantized one",
        self->role);
}

bool dlpack_open(operand *self, PyObject *object)
{
    if (!PyObject_HasAttr((PyObject *)Py_TYPE(object), names.is_neg))
        return open_capsule(self, object);
    const dl_exchange_table *table = exchange_table(object);
    dl_tensor tensor;
    if (table && table->lend(object, &tensor) != 0)
        return explain_refusal(self, object);
    return (table ? read_tensor(self, &tensor) : open_capsule(self, object)) &&
           read_torch_state(self, object);
}
