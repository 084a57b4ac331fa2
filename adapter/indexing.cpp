#include "indexing.hpp"

#include <ATen/ExpandUtils.h>
#include <ATen/ops/arange.h>

#include <algorithm>

namespace foothill {
namespace {

// Of more places than this, an even sample is declared. That can miss a race, but invents none.
constexpr int64_t kMostPlaces = 64;

// The indices along each dimension, which broadcast together. An undefined one takes them all.
using Coordinates = std::vector<at::Tensor>;

Coordinates listed_coordinates(const c10::IValue &indices)
{
    Coordinates found;
    for (const c10::IValue &entry : indices.toListRef()) {
        const at::Tensor index = entry.isTensor() ? entry.toTensor() : at::Tensor();
        if (index.defined() && is_mask(index))
            std::ranges::move(index.nonzero().unbind(1), std::back_inserter(found));
        else
            found.push_back(index);
    }
    return found;
}

Coordinates coordinates_of(Indexing indexing, int64_t rank, const c10::IValue *arguments)
{
    if (indexing == Indexing::Coordinates)
        return listed_coordinates(arguments[1]);
    if (indexing == Indexing::Rows)
        return {arguments[1].toTensor()};
    const at::Tensor &index = arguments[2].toTensor();
    Coordinates found(std::max<int64_t>(rank, 1));
    for (int64_t d = 0; indexing == Indexing::Elements && d < std::min(rank, index.dim()); d++) {
        at::DimVector shape(index.dim() - d, 1);
        shape[0] = index.size(d);
        found[d] = at::arange(index.size(d), index.options()).view(shape);
    }
    found[c10::maybe_wrap_dim(arguments[1].toInt(), rank)] = index;
    return found;
}

} // namespace

Indexing indexing_of(const c10::FunctionSchema &schema)
{
    const auto is_any = [&](std::initializer_list<std::string_view> names) {
        return std::ranges::count(names, schema.name()) > 0;
    };
    if (schema.arguments().size() > 2 && schema.arguments()[1].name() == "dim" &&
        schema.arguments()[1].type()->kind() != c10::TypeKind::IntType)
        return Indexing::None;
    if (is_any({"aten::embedding"}))
        return Indexing::Rows;
    if (is_any({"aten::index_select", "aten::index_copy_", "aten::index_add_", "aten::index_fill_",
                "aten::index_reduce_"}))
        return Indexing::Slices;
    if (is_any({"aten::gather", "aten::scatter_", "aten::scatter_add_", "aten::scatter_reduce_"}))
        return Indexing::Elements;
    return is_any({"aten::index", "aten::_index_put_impl_"}) ? Indexing::Coordinates
                                                             : Indexing::None;
}

void declare_indexed_access(const char *operator_name, Indexing indexing, const at::Tensor &self,
                            Use use, const c10::IValue *arguments)
{
    Coordinates coordinates = at::expand_outplace(coordinates_of(indexing, self.dim(), arguments));
    coordinates.resize(self.dim());
    at::DimVector shape(self.sizes());
    int64_t places = 1;
    for (size_t d = 0; d < shape.size(); d++) {
        if (coordinates[d].defined()) {
            coordinates[d] = coordinates[d].to(at::kLong).contiguous();
            places = coordinates[d].numel();
            shape[d] = 1;
        }
    }

    const fh_view whole = view_of(self, use);
    const int64_t samples = std::min(places, kMostPlaces);
    for (int64_t sample = 0; sample < samples; sample++) {
        const int64_t place = sample * (places - 1) / std::max<int64_t>(samples - 1, 1);
        int64_t offset = 0;
        for (size_t d = 0; d < shape.size(); d++) {
            const int64_t size = whole.shape[d];
            const int64_t at =
                coordinates[d].defined() ? coordinates[d].const_data_ptr<int64_t>()[place] : 0;
            if (at < -size || at >= size)
                return; // The kernel refuses it.
            offset += (at < 0 ? at + size : at) * whole.strides[d];
        }
        fh_view part = whole;
        part.data = static_cast<char *>(whole.data) + offset * self.element_size();
        part.shape = shape.data();
        call(fh_sanitizer_access, fh_current_stream(self.device().index()), operator_name, &part,
             use == Use::Write);
    }
}

} // namespace foothill
