#include "moves.h"

#include "arguments.h"
#include "ndarray.h"

#include <foothill/copy.h>

/* Fewer elements than this move in a few microseconds, less than winning the GIL back can take. */
enum { ELEMENTS_WORTH_UNLOCKING = 32768 };

static bool is_worth_unlocking(const fh_view *view)
{
    uint64_t count = 1;
    for (int32_t d = 0; d < view->rank; d++)
        count *= (uint64_t)view->shape[d];
    return count >= ELEMENTS_WORTH_UNLOCKING;
}

/* One call's arguments. */
typedef struct {
    PyObject *out, *dtype;
    fh_format format;
    int32_t c0;
    shape_argument shape;
} request;

typedef enum { COPY, PACK, UNPACK } move_kind;

static bool run(move_kind kind, const fh_view *dst, const fh_view *src, const request *asked)
{
    fh_error err;
    PyThreadState *thread = is_worth_unlocking(dst) ? PyEval_SaveThread() : NULL;
    const fh_status status = kind == COPY ? fh_copy(dst, src, &err)
                             : kind == PACK
                                 ? fh_pack_as(dst, asked->format, asked->c0, src, &err)
                                 : fh_unpack_as(dst, src, asked->format, asked->c0, &err);
    if (thread)
        PyEval_RestoreThread(thread);
    return succeeds(status, &err);
}

PyObject *host_copy(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                    PyObject *keywords)
{
    static signature of_copy = {"copy", 2, 2, .names = {"dst", "src"}};
    PyObject *given[2];
    operand dst, src;
    if (!sort_arguments(&of_copy, args, count, keywords, given) ||
        !operand_open(&dst, given[0], "dst", true))
        return NULL;
    const bool done =
        operand_open(&src, given[1], "src", false) &&
        operand_close(&src, operands_can_cast(&dst, &src) && run(COPY, &dst.view, &src.view, NULL));
    return operand_close(&dst, done) ? Py_NewRef(Py_None) : NULL;
}

static bool read_request(request *asked, PyObject *format, PyObject *c0, PyObject *dtype,
                         PyObject *out)
{
    asked->dtype = dtype;
    asked->out = out;
    if (out != Py_None && dtype != Py_None)
        return PyErr_Format(PyExc_TypeError, "give dtype or out, not both");
    return convert_format(format, &asked->format) && convert_c0(c0, &asked->c0);
}

static bool find_layout(const request *asked, const fh_view *packed, fh_layout *layout)
{
    fh_error err;
    return succeeds(fh_layout_of_array(layout, asked->format, packed, asked->shape.rank,
                                       asked->shape.sizes, asked->c0, &err),
                    &err) &&
           check_c0_is_used(layout, asked->c0);
}

/* Refuses what the library would let pass: a C0 that is not used, or another shape than out's. */
static bool check_request(const request *asked, const fh_view *plain, const fh_view *packed)
{
    bool same_shape = plain->rank == asked->shape.rank;
    for (int32_t d = 0; same_shape && d < plain->rank; d++)
        same_shape = plain->shape[d] == asked->shape.sizes[d];
    fh_layout layout;
    if ((asked->c0 || !same_shape) && !find_layout(asked, packed, &layout))
        return false;
    if (same_shape)
        return true;
    PyObject *wanted = shape_tuple(asked->shape.rank, asked->shape.sizes);
    PyObject *found = wanted ? shape_tuple(plain->rank, plain->shape) : NULL;
    if (found)
        PyErr_Format(PyExc_ValueError, "the shape is %S, but out has shape %S", wanted, found);
    Py_XDECREF(wanted);
    Py_XDECREF(found);
    return false;
}

/* Fills out, whose reference it takes and returns. */
static PyObject *fill(move_kind kind, const request *asked, PyObject *out, const operand *src)
{
    operand dst;
    if (!out || !operand_open(&dst, out, "out", true)) {
        Py_XDECREF(out);
        return NULL;
    }
    const bool done = operands_can_cast(&dst, src) &&
                      (kind == PACK ? check_request(asked, &src->view, &dst.view)
                                    : check_request(asked, &dst.view, &src->view)) &&
                      run(kind, &dst.view, &src->view, asked);
    if (!operand_close(&dst, done))
        Py_CLEAR(out);
    return out;
}

static PyObject *new_storage(const request *asked, PyObject *dtype)
{
    const Py_ssize_t item_size = dtype_item_size(dtype);
    fh_layout layout;
    int64_t shape[FH_MAX_STORAGE_RANK];
    if (item_size < 0 ||
        !make_layout(&layout, asked->format, (size_t)item_size, &asked->shape, asked->c0))
        return NULL;
    return new_ndarray(fh_layout_storage_shape(&layout, shape), shape, dtype);
}

/* A shape that does not fit must not get as far as being allocated. */
static PyObject *new_image(const request *asked, const fh_view *packed, PyObject *dtype)
{
    fh_layout layout;
    return find_layout(asked, packed, &layout) ? new_ndarray(layout.rank, layout.shape, dtype)
                                               : NULL;
}

static PyObject *choose_out(move_kind kind, const request *asked, const operand *src)
{
    if (asked->out != Py_None)
        return Py_NewRef(asked->out);
    PyObject *dtype = result_dtype(asked->dtype, src);
    if (!dtype)
        return NULL;
    PyObject *out = kind == PACK ? new_storage(asked, dtype) : new_image(asked, &src->view, dtype);
    Py_DECREF(dtype);
    return out;
}

PyObject *host_pack(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                    PyObject *keywords)
{
    static signature of_pack = {"pack", 2, 3, .names = {"array", "format", "c0", "dtype", "out"}};
    PyObject *given[5];
    request asked;
    operand src;
    if (!sort_arguments(&of_pack, args, count, keywords, given) ||
        !read_request(&asked, given[1], given[2], given[3], given[4]) ||
        !operand_open(&src, given[0], "array", false))
        return NULL;
    asked.shape.rank = src.view.rank;
    memcpy(asked.shape.sizes, src.shape, (size_t)src.view.rank * sizeof src.shape[0]);
    PyObject *out = fill(PACK, &asked, choose_out(PACK, &asked, &src), &src);
    operand_close(&src, out);
    return out;
}

PyObject *host_unpack(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                      PyObject *keywords)
{
    static signature of_unpack = {"unpack", 3, 4,
                                  .names = {"packed", "format", "shape", "c0", "dtype", "out"}};
    PyObject *given[6];
    request asked;
    operand src;
    if (!sort_arguments(&of_unpack, args, count, keywords, given) ||
        !read_request(&asked, given[1], given[3], given[4], given[5]) ||
        !convert_shape(given[2], &asked.shape) || !operand_open(&src, given[0], "packed", false))
        return NULL;
    PyObject *out = fill(UNPACK, &asked, choose_out(UNPACK, &asked, &src), &src);
    operand_close(&src, out);
    return out;
}

PyObject *host_c0_of(PyObject *Py_UNUSED(module), PyObject *args)
{
    request asked;
    PyObject *object;
    operand packed;
    if (!PyArg_ParseTuple(args, "OO&O&O&", &object, convert_format, &asked.format, convert_shape,
                          &asked.shape, convert_c0, &asked.c0) ||
        !operand_open(&packed, object, "packed", false))
        return NULL;
    fh_layout layout;
    const bool found = find_layout(&asked, &packed.view, &layout);
    operand_close(&packed, found);
    if (!found)
        return NULL;
    return layout.c0 ? PyLong_FromLong(layout.c0) : Py_NewRef(Py_None);
}
