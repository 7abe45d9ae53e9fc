#include "kernels/core/checks.hpp"

#include <cstdlib>

namespace gantry {

std::ostream& operator<<(std::ostream& out, const dimensions& values) {
  return out << '[' << detail::join(values, ", ") << ']';
}

namespace detail {

std::string list_of(std::span<const data_type> types) {
  std::vector<std::string_view> names(types.size());
  std::ranges::transform(types, names.begin(), name_of);
  return join(names, ", ", " or ");
}

void checks::type(const char* field, data_type value, std::span<const data_type> offered) const {
  if (std::ranges::count(offered, value) > 0) return;
  detail::refuse(bits_of(value) > 0 ? errc::unsupported : errc::invalid_argument, operation, ": ", field, " = ",
                 name_of(value), " is not offered; use ", list_of(offered));
}

void checks::type_of(std::string_view field, data_type value, std::span<const data_type> offered) const {
  if (std::ranges::count(offered, value) == 0)
    type(concatenate(field, field.ends_with('s') ? "' type" : "'s type").c_str(), value, offered);
}

void checks::size(const char* field, std::int64_t value) const {
  if (value < 0) refuse(field, " = ", value, " is negative");
  if (value > max_elements) refuse_past_limit(field, " = ", value, " exceeds the limit of 2^58");
}

void checks::reach(const char* field, std::int64_t stride, std::int64_t count) const {
  std::int64_t offset = 0;
  if (__builtin_mul_overflow(stride, count, &offset) || offset > max_elements || offset < -max_elements) {
    refuse_past_limit(field, " = ", stride, ", taken ", count, " times, exceeds the limit of 2^58 elements");
  }
}

int checks::axis(const char* field, std::int64_t value, int rank) const {
  if (rank == 0) refuse(field, " = ", value, " is no axis of a tensor of rank 0; give it a shape");
  if (value < -rank || value >= rank) {
    refuse(field, " = ", value, " is no axis of a tensor of rank ", rank, "; use ", -rank, " to ", rank - 1);
  }
  return static_cast<int>(value < 0 ? value + rank : value);
}

tensor_layout checks::broadcast(const char* field, const tensor_layout& layout, const dimensions& shape) const {
  std::vector<std::int64_t> strides(shape.size());
  const int missing = shape.size() - layout.rank();
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const std::int64_t extent = layout.shape()[axis];
    if (missing < 0 || (extent != 1 && extent != shape[missing + axis])) {
      refuse(field, " has shape ", layout.shape(), ", which does not broadcast to ", shape);
    }
    if (extent != 1) strides[missing + axis] = layout.strides()[axis];
  }
  return {layout.type(), shape, strides};
}

void checks::output(const char* field, const tensor_layout& layout, const dimensions& shape) const {
  if (layout.shape() != shape) refuse(field, " has shape ", layout.shape(), ", and must have ", shape);
  if (layout.element_count() == 0) return;

  // Taken by increasing stride, each axis must step over everything that the ones before it reach.
  std::array<std::pair<std::int64_t, std::int64_t>, max_rank> axes{};
  for (int axis = 0; axis < layout.rank(); ++axis) axes.at(axis) = {std::abs(layout.strides()[axis]), shape[axis]};
  std::ranges::sort(axes);
  std::int64_t reached = 0;
  for (const auto& [stride, extent] : axes) {
    if (extent <= 1) continue;
    if (stride <= reached) {
      refuse(field, " has strides ", layout.strides(), " that interleave or overlap in shape ", shape,
             "; an output needs an address for each element");
    }
    reached += stride * (extent - 1);
  }
}

void checks::check_pointer(const char* field, const void* address, data_type given, data_type planned,
                           int alignment) const {
  if (address == nullptr) refuse(field, " is null");
  if (given != data_type::undef && given != planned) {
    refuse(field, " points to ", name_of(given), ", and must point to ", name_of(planned));
  }
  if (alignment > 1 && reinterpret_cast<std::uintptr_t>(address) % alignment != 0) {
    refuse(field, " = ", address, " is not aligned to the ", alignment, " bytes of what it points to");
  }
}

}  // namespace detail
}  // namespace gantry
