/// \file
/// backend.h for C++: descriptors own themselves, failures throw, and a wrong attribute does not compile.
///
///     auto x = backend::tensor()
///                  .set<GANTRY_ATTR_TENSOR_UNIQUE_ID>(1)
///                  .set<GANTRY_ATTR_TENSOR_DATA_TYPE>(GANTRY_DATA_FLOAT)
///                  .set<GANTRY_ATTR_TENSOR_DIMENSIONS>({2, 3})
///                  .finalize();
#pragma once

#include <gantry/backend.h>
#include <gantry/backend/detail/attribute_table.hpp>

#include <array>
#include <memory>
#include <ranges>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace gantry::backend {

class error : public std::runtime_error {
 public:
  error(gantryStatus_t status, const char* message) : std::runtime_error(message), status_(status) {}

  [[nodiscard]] gantryStatus_t status() const noexcept { return status_; }

 private:
  gantryStatus_t status_;
};

inline void check(gantryStatus_t status) {
  if (status == GANTRY_STATUS_SUCCESS) return;
  std::array<char, 1024> message{};
  gantryGetLastErrorString(message.data(), message.size());
  throw error(status, message.data());
}

/// A handle for the current device. Its copies share it.
class handle {
 public:
  explicit handle(hipStream_t stream = nullptr) {
    gantryHandle_t created = nullptr;
    check(gantryCreate(&created));
    token_.reset(created, gantryDestroy);
    check(gantrySetStream(created, stream));
  }

  [[nodiscard]] gantryHandle_t get() const noexcept { return token_.get(); }

 private:
  std::shared_ptr<gantry_handle_token> token_;
};

/// A descriptor that owns itself. Its copies share it.
template <gantryBackendDescriptorType_t Type>
class descriptor {
  template <gantryBackendAttributeName_t Name>
  static constexpr detail::backend::attribute_row row = detail::backend::row_of(Name);

  template <gantryBackendAttributeName_t Name>
  using c_element = typename detail::backend::element_of<row<Name>.type>::type;

 public:
  /// What an attribute is made of: its C type, or one of these classes.
  template <gantryBackendAttributeName_t Name>
  using element = std::conditional_t<row<Name>.type == GANTRY_TYPE_BACKEND_DESCRIPTOR, descriptor<row<Name>.child()>,
                                     c_element<Name>>;

  descriptor() {
    gantryBackendDescriptor_t created = nullptr;
    check(gantryBackendCreateDescriptor(Type, &created));
    token_.reset(created, gantryBackendDestroyDescriptor);
  }

  [[nodiscard]] gantryBackendDescriptor_t get() const noexcept { return token_.get(); }

  /// Sets an attribute to one element, to a range of elements, or to text. A list in braces must hold the attribute's
  /// own element type.
  template <gantryBackendAttributeName_t Name, class Value = std::initializer_list<element<Name>>>
  descriptor& set(const Value& value) {
    static_assert(row<Name>.belongs_to(Type), "gantry: this descriptor has no such attribute");
    static_assert(row<Name>.use != detail::backend::attribute_use::is_RESULT, "gantry: a result cannot be set");
    if constexpr (row<Name>.type == GANTRY_TYPE_CHAR && std::is_convertible_v<Value, std::string_view>) {
      const std::string_view text = value;
      return set_elements<Name>(text.size(), text.data());
    } else if constexpr (std::ranges::range<Value> && row<Name>.most > 1) {
      std::vector<c_element<Name>> elements;
      elements.reserve(std::ranges::distance(value));
      for (const auto& each : value) elements.push_back(to_c<Name>(each));
      return set_elements<Name>(elements.size(), elements.data());
    } else {
      const c_element<Name> only = to_c<Name>(value);
      return set_elements<Name>(1, &only);
    }
  }

  descriptor& finalize() {
    check(gantryBackendFinalize(get()));
    return *this;
  }

  /// Returns a std::string for text, the element itself for an attribute that has just one, and otherwise a
  /// std::vector.
  template <gantryBackendAttributeName_t Name>
  [[nodiscard]] auto get() const {
    static_assert(row<Name>.belongs_to(Type), "gantry: this descriptor has no such attribute");
    std::int64_t count = 0;
    check(gantryBackendGetAttribute(get(), Name, row<Name>.type, 0, &count, nullptr));
    std::vector<element<Name>> elements(count);
    const auto received = std::make_unique<c_element<Name>[]>(count);
    if constexpr (row<Name>.type == GANTRY_TYPE_BACKEND_DESCRIPTOR) {
      for (std::int64_t i = 0; i < count; ++i) received[i] = elements[i].get();
    }
    check(gantryBackendGetAttribute(get(), Name, row<Name>.type, count, &count, received.get()));
    if constexpr (row<Name>.type != GANTRY_TYPE_BACKEND_DESCRIPTOR)
      elements.assign(received.get(), received.get() + count);

    if constexpr (row<Name>.type == GANTRY_TYPE_CHAR) {
      return std::string(count > 0 ? elements.data() : "");
    } else if constexpr (row<Name>.least == 1 && row<Name>.most == 1) {
      if (count == 0) throw error(GANTRY_STATUS_BAD_PARAM, (row<Name>.text + std::string(" was not set")).c_str());
      return element<Name>(elements.front());
    } else {
      return elements;
    }
  }

 private:
  template <gantryBackendAttributeName_t Name, class Value>
  static c_element<Name> to_c(const Value& value) {
    using wanted = element<Name>;
    constexpr bool is_owner =
        std::is_same_v<Value, std::conditional_t<std::is_same_v<wanted, gantryHandle_t>, handle, wanted>> &&
        requires { value.get(); };
    constexpr bool is_wider_number =
        (std::is_same_v<wanted, std::int64_t> && std::is_integral_v<Value> && !std::is_same_v<Value, bool>) ||
        (std::is_same_v<wanted, double> && std::is_same_v<Value, float>);
    constexpr bool is_address = std::is_same_v<wanted, void*> && std::is_convertible_v<Value, const void*>;
    if constexpr (is_owner) {
      return value.get();
    } else if constexpr (is_address) {
      return const_cast<void*>(static_cast<const void*>(value));
    } else if constexpr (is_wider_number || std::is_same_v<Value, c_element<Name>>) {
      return static_cast<c_element<Name>>(value);
    } else {
      static_assert(std::is_void_v<Value>,
                    "gantry: the value is not of this attribute's type; see <gantry/backend/attributes.h>");
      return {};
    }
  }

  template <gantryBackendAttributeName_t Name>
  descriptor& set_elements(std::size_t count, const void* elements) {
    check(gantryBackendSetAttribute(get(), Name, row<Name>.type, static_cast<std::int64_t>(count), elements));
    return *this;
  }

  std::shared_ptr<gantry_descriptor_token> token_;
};

using tensor = descriptor<GANTRY_BACKEND_TENSOR_DESCRIPTOR>;
using operation = descriptor<GANTRY_BACKEND_OPERATION_DESCRIPTOR>;
using operation_graph = descriptor<GANTRY_BACKEND_OPERATIONGRAPH_DESCRIPTOR>;
using heuristic = descriptor<GANTRY_BACKEND_ENGINEHEUR_DESCRIPTOR>;
using engine = descriptor<GANTRY_BACKEND_ENGINE_DESCRIPTOR>;
using knob = descriptor<GANTRY_BACKEND_KNOB_DESCRIPTOR>;
using engine_config = descriptor<GANTRY_BACKEND_ENGINECFG_DESCRIPTOR>;
using execution_plan = descriptor<GANTRY_BACKEND_EXECUTION_PLAN_DESCRIPTOR>;
using variant_pack = descriptor<GANTRY_BACKEND_VARIANT_PACK_DESCRIPTOR>;

/// The plan of the heuristic's first result.
inline execution_plan best_plan(const handle& on, const std::vector<operation>& operations,
                                gantryBackendHeurMode_t mode = GANTRY_HEUR_MODE_A) {
  operation_graph graph;
  graph.set<GANTRY_ATTR_OPERATIONGRAPH_HANDLE>(on).set<GANTRY_ATTR_OPERATIONGRAPH_OPS>(operations).finalize();
  heuristic search;
  search.set<GANTRY_ATTR_ENGINEHEUR_OPERATION_GRAPH>(graph).set<GANTRY_ATTR_ENGINEHEUR_MODE>(mode).finalize();
  return execution_plan()
      .set<GANTRY_ATTR_EXECUTION_PLAN_HANDLE>(on)
      .set<GANTRY_ATTR_EXECUTION_PLAN_ENGINE_CONFIG>(search.get<GANTRY_ATTR_ENGINEHEUR_RESULTS>().at(0))
      .finalize();
}

inline void execute(const handle& on, const execution_plan& plan, const variant_pack& pack) {
  check(gantryBackendExecute(on.get(), plan.get(), pack.get()));
}

}  // namespace gantry::backend
