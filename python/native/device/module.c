/* foothill._device: the settings, chips and memory limits that PyTorch has no interface for. */
#include "errors.h"
#include "source_line.h"

#include <foothill/foothill.h>

static PyObject *none_or_raise(fh_status status, const fh_error *err)
{
    return status == FH_OK ? Py_NewRef(Py_None) : fh_py_raise(status, err);
}

static PyObject *check_settings(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    fh_error err;
    return none_or_raise(fh_device_init(&err), &err);
}

static PyObject *device_count(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    return PyLong_FromLong(fh_device_count());
}

static PyObject *is_initialized(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    return PyBool_FromLong(fh_device_is_initialized());
}

static PyObject *current_device(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    fh_error err;
    const fh_status status = fh_device_check(fh_current_device(), &err);
    return status == FH_OK ? PyLong_FromLong(fh_current_device()) : fh_py_raise(status, &err);
}

/* Calls action on the device in args, without the GIL, as it may wait for queued work. */
static PyObject *act_on_device(PyObject *args, fh_status (*action)(int, fh_error *))
{
    int device;
    if (!PyArg_ParseTuple(args, "i", &device))
        return NULL;
    fh_error err;
    PyThreadState *thread = PyEval_SaveThread();
    const fh_status status = action(device, &err);
    PyEval_RestoreThread(thread);
    return none_or_raise(status, &err);
}

static PyObject *check_device(PyObject *Py_UNUSED(module), PyObject *args)
{
    return act_on_device(args, fh_device_check);
}

static PyObject *set_device(PyObject *Py_UNUSED(module), PyObject *args)
{
    return act_on_device(args, fh_set_current_device);
}

static PyObject *synchronize(PyObject *Py_UNUSED(module), PyObject *args)
{
    return act_on_device(args, fh_device_synchronize);
}

static PyObject *chip(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    const fh_chip *current = fh_current_chip();
    return Py_BuildValue(
        "{ss si si si sL sN sN}", "name", current->name, "soc_version", current->soc_version,
        "cube_cores", current->cube_cores, "vector_cores", current->vector_cores, "l2_cache_bytes",
        (long long)current->l2_cache_bytes, "has_bfloat16", PyBool_FromLong(current->has_bfloat16),
        "internal_formats_by_default", PyBool_FromLong(current->internal_formats_by_default));
}

static PyObject *memory_limits(PyObject *Py_UNUSED(module), PyObject *args)
{
    int device;
    if (!PyArg_ParseTuple(args, "i", &device))
        return NULL;
    fh_error err;
    fh_memory_stats stats;
    const fh_status status = fh_memory_get_stats(device, &stats, &err);
    if (status != FH_OK)
        return fh_py_raise(status, &err);
    return Py_BuildValue("Ld", (long long)stats.capacity_bytes, stats.fraction);
}

static PyObject *set_memory_fraction(PyObject *Py_UNUSED(module), PyObject *args)
{
    int device;
    double fraction;
    if (!PyArg_ParseTuple(args, "id", &device, &fraction))
        return NULL;
    fh_error err;
    return none_or_raise(fh_memory_set_fraction(device, fraction, &err), &err);
}

static PyObject *elapsed_ms(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *start, *end;
    if (!PyArg_ParseTuple(args, "O!O!", &PyLong_Type, &start, &PyLong_Type, &end))
        return NULL;
    fh_error err;
    double ms;
    const fh_status status =
        fh_event_elapsed_ms(PyLong_AsVoidPtr(start), PyLong_AsVoidPtr(end), &ms, &err);
    return status == FH_OK ? PyFloat_FromDouble(ms) : fh_py_raise(status, &err);
}

static PyMethodDef methods[] = {
    {"check_settings", check_settings, METH_NOARGS, "Raises if the environment has a bad value."},
    {"device_count", device_count, METH_NOARGS, "How many devices are visible."},
    {"is_initialized", is_initialized, METH_NOARGS, "Whether a device has been used."},
    {"check_device", check_device, METH_VARARGS, "Raises unless the index names a device."},
    {"current_device", current_device, METH_NOARGS, "This thread's device."},
    {"set_device", set_device, METH_VARARGS, "Changes this thread's device."},
    {"synchronize", synchronize, METH_VARARGS, "Waits for every stream of a device."},
    {"chip", chip, METH_NOARGS, "The current chip's row of the table."},
    {"memory_limits", memory_limits, METH_VARARGS, "A device's capacity and usable fraction."},
    {"set_memory_fraction", set_memory_fraction, METH_VARARGS, "Limits a device's memory."},
    {"elapsed_ms", elapsed_ms, METH_VARARGS, "The time between two events, by their event_id."},
    {"locate_races", fh_py_locate_races, METH_O,
     "Names Python lines, but for those in a tuple of folders."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "foothill._device",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__device(void)
{
    return PyModule_Create(&definition);
}
