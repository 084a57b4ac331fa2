// Tells the sanitizer which parts of a tensor an indexing operator reaches, so that two streams
// may work on different rows of one cache.
#pragma once

#include "bridge.hpp"

#include <ATen/core/function_schema.h>

namespace foothill {

// How an operator's indices pick elements of its first argument.
enum class Indexing : uint8_t {
    None,
    Rows,        // (self, indices)
    Slices,      // (self, dim, index)
    Elements,    // (self, dim, index), where index has the rank of self
    Coordinates, // (self, a list with an index or None for each dimension)
};

inline bool is_mask(const at::Tensor &index)
{
    return index.scalar_type() == at::kBool || index.scalar_type() == at::kByte;
}

Indexing indexing_of(const c10::FunctionSchema &schema);

// self is the device tensor, and arguments are the operator's, already lent to the host.
void declare_indexed_access(const char *operator_name, Indexing indexing, const at::Tensor &self,
                            Use use, const c10::IValue *arguments);

} // namespace foothill
