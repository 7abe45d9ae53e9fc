#include "bindings/backend/attribute_value.hpp"

#include <algorithm>
#include <cstring>

#include "bindings/backend/descriptor.hpp"
#include "bindings/backend/operations/operation_kind.hpp"

namespace gantry::detail::backend {
namespace {

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression)
#define GANTRY_ROW(name, element) {"GANTRY_TYPE_" #name, sizeof(element)},
constexpr std::pair<const char*, std::size_t> names_and_sizes[] = {GANTRY_ATTRIBUTE_TYPES(GANTRY_ROW)};
#undef GANTRY_ROW
// NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression)

std::pair<std::int64_t, std::int64_t> range_of(attribute_type type) {
  switch (type) {
    case GANTRY_TYPE_BOOLEAN:
    case GANTRY_TYPE_NAN_PROPOGATION:
    case GANTRY_TYPE_GENSTATS_MODE:
    case GANTRY_TYPE_BN_FINALIZE_STATS_MODE:
    case GANTRY_TYPE_SIGNAL_MODE:
    case GANTRY_TYPE_CONVOLUTION_MODE:
    case GANTRY_TYPE_DIAGONAL_ALIGNMENT: return {0, 1};
    case GANTRY_TYPE_HEUR_MODE:
    case GANTRY_TYPE_TENSOR_REORDERING_MODE:
    case GANTRY_TYPE_RNG_DISTRIBUTION:
    case GANTRY_TYPE_ATTENTION_IMPLEMENTATION: return {0, 2};
    case GANTRY_TYPE_DATA_TYPE: return {0, GANTRY_DATA_FP4_E3M0};
    case GANTRY_TYPE_KNOB_TYPE: return {0, GANTRY_KNOB_TYPE_WINDOW};
    case GANTRY_TYPE_NUMERICAL_NOTE: return {0, GANTRY_NUMERICAL_NOTE_STRICT_NAN_PROP};
    case GANTRY_TYPE_BEHAVIOR_NOTE: return {0, GANTRY_BEHAVIOR_NOTE_SUPPORTS_EXECUTION_PLAN_SERIALIZATION};
    case GANTRY_TYPE_NORM_FWD_PHASE: return {1, GANTRY_NORM_FWD_TRAINING};
    case GANTRY_TYPE_POINTWISE_MODE: return {1, GANTRY_POINTWISE_SQUARED_DIFFERENCE_EXT};
    case GANTRY_TYPE_OPERATION_TYPE_EXT: return {1, GANTRY_OPERATION_SIGNAL};
    case GANTRY_TYPE_INT32: return {INT32_MIN, INT32_MAX};
    case GANTRY_TYPE_FRACTION: return {1, INT32_MAX};
    default: return {INT64_MIN, INT64_MAX};
  }
}

/// Returns whether the number lies within the enumeration's range, and yet is none of its values.
bool is_in_gap(attribute_type type, std::int64_t number) {
  if (type == GANTRY_TYPE_DATA_TYPE) return number > GANTRY_DATA_FP8_E5M2_FNUZ && number < GANTRY_DATA_UINT4;
  return type == GANTRY_TYPE_OPERATION_TYPE_EXT && !is_operation_type(number);
}

/// The caller's arrays need not be aligned.
template <class Element, class Kept>
std::vector<Kept> read_as(std::int64_t count, const void* elements) {
  std::vector<Kept> kept(count);
  for (std::int64_t i = 0; i < count; ++i) {
    Element element;
    std::memcpy(&element, static_cast<const std::byte*>(elements) + i * sizeof(Element), sizeof(Element));
    kept[i] = element;
  }
  return kept;
}

template <class Element, class Kept>
void write_as(const std::vector<Kept>& kept, void* elements) {
  const std::vector<Element> converted(kept.begin(), kept.end());
  std::memcpy(elements, converted.data(), converted.size() * sizeof(Element));
}

std::vector<gantryBackendDescriptor_t> read_tokens(std::int64_t count, const void* elements) {
  std::vector<gantryBackendDescriptor_t> tokens(count);
  std::ranges::transform(read_as<std::int64_t, std::int64_t>(count, elements), tokens.begin(),
                         [](std::int64_t bits) { return std::bit_cast<gantryBackendDescriptor_t>(bits); });
  return tokens;
}

void write_children(const attribute_row& row, const descriptor_list& children, std::int64_t count, void* elements) {
  const std::vector<gantryBackendDescriptor_t> tokens = read_tokens(count, elements);
  for (gantryBackendDescriptor_t token : tokens) {
    if (token == nullptr) continue;
    const std::shared_ptr<descriptor> given = descriptors().find("a descriptor to be filled", token);
    given->require_type(row.text, row.child());
    if (given->is_finalized()) bad_param(row.text, " cannot fill a descriptor that is finalized; give a new one");
  }
  std::vector<std::int64_t> filled(count);
  for (std::int64_t i = 0; i < count; ++i) {
    if (tokens[i] != nullptr) descriptors().put(tokens[i], children[i]);
    filled[i] = std::bit_cast<std::int64_t>(tokens[i] != nullptr ? tokens[i] : descriptors().add(children[i]));
  }
  write_as<std::int64_t>(filled, elements);
}

}  // namespace

std::string name_of(attribute_type type) {
  const bool is_known = static_cast<std::size_t>(type) < std::size(names_and_sizes);
  return is_known ? names_and_sizes[type].first : concatenate("type ", int{type});
}

std::int64_t count_of(attribute_type type, const attribute_value& value) {
  if (type == GANTRY_TYPE_FLATBUFFER_DATA_STRUCT_EXT) return 1;
  if (type == GANTRY_TYPE_FRACTION) return std::ssize(value.integers) / 2;
  return std::ssize(value.integers) + std::ssize(value.reals) + std::ssize(value.bytes) + std::ssize(value.children);
}

void check_count(const attribute_row& row, std::int64_t count) {
  if (count >= row.least && count <= row.most) return;
  bad_param(row.text, " takes ", row.least == row.most ? "" : concatenate(row.least, " to "), row.most,
            row.most == 1 ? " element" : " elements", ", and the count is ", count);
}

void check_value(const attribute_row& row, const attribute_value& value) {
  check_count(row, count_of(row.type, value));
  const auto [lowest, highest] = range_of(row.type);
  for (const std::int64_t number : value.integers) {
    if (number < lowest || number > highest)
      bad_param(row.text, " holds ", number, ", and ", name_of(row.type), " goes from ", lowest, " to ", highest);
    if (is_in_gap(row.type, number)) bad_param(row.text, " holds ", number, ", which ", name_of(row.type), " lacks");
    if (row.type == GANTRY_TYPE_HANDLE) handles().find(row.text, std::bit_cast<gantryHandle_t>(number));
  }
  for (const std::shared_ptr<descriptor>& child : value.children) child->require_finalized(row.text, row.child());
}

attribute_value read_elements(const attribute_row& row, std::int64_t count, const void* elements) {
  check_count(row, count);
  if (count == 0) return {};
  not_null("elements", elements);
  attribute_value value;
  switch (row.type) {
    case GANTRY_TYPE_FLOAT: return {.reals = read_as<float, double>(count, elements)};
    case GANTRY_TYPE_DOUBLE: return {.reals = read_as<double, double>(count, elements)};
    case GANTRY_TYPE_FRACTION: return {read_as<std::int64_t, std::int64_t>(2 * count, elements)};
    case GANTRY_TYPE_BOOLEAN: return one_integer(*static_cast<const std::uint8_t*>(elements) != 0 ? 1 : 0);
    case GANTRY_TYPE_CHAR: {
      const auto* text = static_cast<const char*>(elements);
      return {.bytes = {text, std::find(text, text + count, '\0')}};
    }
    case GANTRY_TYPE_FLATBUFFER_DATA_STRUCT_EXT: {
      const auto [start, size] = read_as<gantryBackendFlatbufferData_t, gantryBackendFlatbufferData_t>(1, elements)[0];
      if (size > most_saved_bytes) bad_param(row.text, " has ", size, " bytes, past the limit of 256 MiB");
      return {.bytes = {reinterpret_cast<const char*>(not_null("the FlatBuffer's ptr", start)), size}};
    }
    case GANTRY_TYPE_BACKEND_DESCRIPTOR:
      for (gantryBackendDescriptor_t token : read_tokens(count, elements))
        value.children.push_back(descriptors().find(row.text, token));
      return value;
    default:
      return {names_and_sizes[row.type].second == sizeof(std::int64_t)
                  ? read_as<std::int64_t, std::int64_t>(count, elements)
                  : read_as<std::int32_t, std::int64_t>(count, elements)};
  }
}

void write_elements(const attribute_row& row, const attribute_value& value, std::int64_t requested, std::int64_t* count,
                    void* elements) {
  if (requested < 0) bad_param("requested = ", requested, " is negative");
  if (requested == 0) not_null("count", count);
  if (requested > 0) not_null("elements", elements);
  std::int64_t held = count_of(row.type, value) + (row.type == GANTRY_TYPE_CHAR ? 1 : 0);
  if (row.type == GANTRY_TYPE_BACKEND_DESCRIPTOR && requested > 0) held = std::min(held, requested);
  if (count != nullptr) *count = held;
  if (requested == 0 || held == 0) return;
  if (requested < held)
    refuse_as(GANTRY_STATUS_BAD_PARAM_SIZE_INSUFFICIENT, row.text, " has ", held,
              " elements, and requested = ", requested);

  switch (row.type) {
    case GANTRY_TYPE_FLOAT: return write_as<float>(value.reals, elements);
    case GANTRY_TYPE_DOUBLE: return write_as<double>(value.reals, elements);
    case GANTRY_TYPE_BOOLEAN: return write_as<std::uint8_t>(value.integers, elements);
    case GANTRY_TYPE_CHAR: std::memcpy(elements, value.bytes.c_str(), held); return;
    case GANTRY_TYPE_BACKEND_DESCRIPTOR: return write_children(row, value.children, held, elements);
    case GANTRY_TYPE_FLATBUFFER_DATA_STRUCT_EXT: {
      const gantryBackendFlatbufferData_t data{reinterpret_cast<const std::uint8_t*>(value.bytes.data()),
                                               value.bytes.size()};
      return write_as<gantryBackendFlatbufferData_t>(std::vector{data}, elements);
    }
    default:
      if (names_and_sizes[row.type].second == sizeof(std::int32_t))
        return write_as<std::int32_t>(value.integers, elements);
      write_as<std::int64_t>(value.integers, elements);
  }
}

}  // namespace gantry::detail::backend
