#include "source_line.h"

#include <foothill/sanitizer.h>

#include <frameobject.h>

static PyObject *skipped_folders;

/* Maps a file's name to its bytes, which reports may refer to for ever; or to None, to skip it. */
static PyObject *known_files;

/* Borrowed. NULL on failure. */
static PyObject *judge_file(PyObject *name)
{
    PyObject *known = PyDict_GetItemWithError(known_files, name);
    if (known || PyErr_Occurred())
        return known;
    PyObject *is_skipped = PyObject_CallMethod(name, "startswith", "(O)", skipped_folders);
    if (!is_skipped)
        return NULL;
    PyObject *verdict = is_skipped == Py_True
                            ? Py_NewRef(Py_None)
                            : PyUnicode_AsEncodedString(name, "utf-8", "backslashreplace");
    Py_DECREF(is_skipped);
    known = verdict ? PyDict_SetDefault(known_files, name, verdict) : NULL;
    Py_XDECREF(verdict);
    return known;
}

static fh_source_line innermost_user_line(PyThreadState *thread)
{
    fh_source_line source = {NULL, 0};
    PyFrameObject *frame = PyThreadState_GetFrame(thread);
    while (frame) {
        PyCodeObject *code = PyFrame_GetCode(frame);
        PyObject *file = judge_file(code->co_filename);
        Py_DECREF(code);
        if (file && file != Py_None)
            source = (fh_source_line){PyBytes_AS_STRING(file), PyFrame_GetLineNumber(frame)};
        PyFrameObject *caller = file == Py_None ? PyFrame_GetBack(frame) : NULL;
        Py_DECREF(frame);
        frame = caller;
    }
    return source;
}

static fh_source_line locate(void)
{
    /* A thread that Python does not know may be working for one that holds the GIL. */
    PyThreadState *thread = Py_IsInitialized() ? PyGILState_GetThisThreadState() : NULL;
    if (!thread)
        return (fh_source_line){NULL, 0};

    /* We may have interrupted any C function, so nothing else may run or change. */
    const PyGILState_STATE gil = PyGILState_Ensure();
    const int collects = PyGC_Disable();
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    const fh_source_line source = innermost_user_line(thread);
    PyErr_Restore(type, value, traceback);
    if (collects)
        PyGC_Enable();
    PyGILState_Release(gil);
    return source;
}

PyObject *fh_py_locate_races(PyObject *Py_UNUSED(module), PyObject *library_folders)
{
    if (!known_files)
        known_files = PyDict_New();
    if (!known_files)
        return NULL;
    Py_XSETREF(skipped_folders, Py_NewRef(library_folders));
    fh_sanitizer_set_locator(locate);
    Py_RETURN_NONE;
}
