/* Operands that offer DLPack, such as PyTorch's tensors. */
#ifndef FH_PYTHON_DLPACK_H
#define FH_PYTHON_DLPACK_H

#include "operand.h"

/* Called once, with the module. */
bool dlpack_init(void);

bool dlpack_is_offered(PyObject *object);

/* Fills the view, type_name and capsule of self, or raises and returns false. */
bool dlpack_open(operand *self, PyObject *object);

#endif
