/* Tells the race sanitizer which line of the user's Python is running. */
#ifndef FH_PYTHON_SOURCE_LINE_H
#define FH_PYTHON_SOURCE_LINE_H

#include "errors.h"

/* Frames whose files begin with one of a tuple of folders are not the user's. */
PyObject *fh_py_locate_races(PyObject *module, PyObject *library_folders);

#endif
