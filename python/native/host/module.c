/* foothill._host: the copy engine and the formats, for arrays in the host's memory. */
#include "arguments.h"
#include "dlpack.h"
#include "moves.h"

#include <foothill/host.h>

static PyObject *set_thread_count(PyObject *Py_UNUSED(module), PyObject *args)
{
    int count;
    if (!PyArg_ParseTuple(args, "i:set_thread_count", &count))
        return NULL;
    if (count < 0)
        return PyErr_Format(PyExc_ValueError, "the thread count is %d, below 0", count);
    fh_set_thread_count(count);
    Py_RETURN_NONE;
}

static PyObject *engine(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    fh_error err;
    if (!succeeds(fh_check_isa_setting(&err), &err))
        return NULL;
    return Py_BuildValue("si", fh_isa_name(fh_current_isa()), fh_thread_count());
}

static PyObject *format_names(PyObject *Py_UNUSED(module), PyObject *object)
{
    fh_format format;
    if (!convert_format(object, &format))
        return NULL;
    return Py_BuildValue("ssi", fh_format_name(format), fh_format_name(fh_format_base(format)),
                         format);
}

/* Takes the format, shape, item size and C0, then an index if asked for. */
static bool parse_layout(PyObject *args, fh_layout *layout, shape_argument *index)
{
    fh_format format;
    shape_argument shape;
    Py_ssize_t item_size;
    int32_t c0;
    return PyArg_ParseTuple(args, index ? "O&O&nO&O&" : "O&O&nO&", convert_format, &format,
                            convert_shape, &shape, &item_size, convert_c0, &c0, convert_shape,
                            index) &&
           make_layout(layout, format, (size_t)item_size, &shape, c0);
}

static PyObject *storage_of(PyObject *Py_UNUSED(module), PyObject *args)
{
    fh_layout layout;
    int64_t shape[FH_MAX_STORAGE_RANK];
    if (!parse_layout(args, &layout, NULL))
        return NULL;
    const int32_t rank = fh_layout_storage_shape(&layout, shape);
    return Py_BuildValue("Ni", shape_tuple(rank, shape), layout.c0);
}

static PyObject *offset_of(PyObject *Py_UNUSED(module), PyObject *args)
{
    fh_layout layout;
    shape_argument index;
    if (!parse_layout(args, &layout, &index))
        return NULL;
    if (index.rank != layout.rank)
        return PyErr_Format(PyExc_ValueError, "the index has rank %d, the shape %d", index.rank,
                            layout.rank);
    fh_error err;
    int64_t offset;
    if (!succeeds(fh_layout_offset(&layout, index.sizes, &offset, &err), &err))
        return NULL;
    return PyLong_FromLongLong(offset);
}

PyDoc_STRVAR(copy_doc, "copy(dst, src)\n--\n\n"
                       "Copies src into dst, broadcasting it and casting it to dst's dtype.\n\n"
                       "Each is a NumPy array, a CPU tensor, or offers DLPack or the buffer\n"
                       "protocol. They may have any strides, and may overlap.");

PyDoc_STRVAR(pack_doc, "pack(array, format, c0=None, *, dtype=None, out=None)\n--\n\n"
                       "Returns the storage that holds array in an Ascend format, zero-padded.\n\n"
                       "format is a name or an id. The result is a new NumPy array of the storage\n"
                       "shape, cast to dtype if that is given; or out, cast to its own dtype.");

PyDoc_STRVAR(unpack_doc,
             "unpack(packed, format, shape, c0=None, *, dtype=None, out=None)\n--\n\n"
             "Returns the array of this shape that a storage in an Ascend format holds.\n\n"
             "packed is flat, or has the storage shape, which then gives C0. dtype and\n"
             "out are as for pack.");

PyDoc_STRVAR(threads_doc, "set_thread_count(count, /)\n--\n\n"
                          "Limits the threads of large moves. 0, the default, means every CPU.\n\n"
                          "Once the npu device is loaded, torch.set_num_threads decides instead.");

#define WITH_KEYWORDS(function)                                                                    \
    (PyCFunction)(void (*)(void))(function), METH_FASTCALL | METH_KEYWORDS

static PyMethodDef methods[] = {
    {"copy", WITH_KEYWORDS(host_copy), copy_doc},
    {"pack", WITH_KEYWORDS(host_pack), pack_doc},
    {"unpack", WITH_KEYWORDS(host_unpack), unpack_doc},
    {"set_thread_count", set_thread_count, METH_VARARGS, threads_doc},
    {"engine", engine, METH_NOARGS, "The instruction set and the number of threads in use."},
    {"format_names", format_names, METH_O, "A format's name, its base format's name and its id."},
    {"storage_of", storage_of, METH_VARARGS, "A layout's storage shape and C0."},
    {"c0_of", host_c0_of, METH_VARARGS, "Checks a packed array as unpack would, and gives C0."},
    {"offset_of", offset_of, METH_VARARGS, "Where an element lies in storage, in bytes."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "foothill._host",
    .m_size = -1,
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__host(void)
{
    PyObject *module = dlpack_init() ? PyModule_Create(&definition) : NULL;
    if (module && PyModule_AddStringConstant(module, "__version__", fh_version()) < 0)
        Py_CLEAR(module);
    return module;
}
