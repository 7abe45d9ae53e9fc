// A short way to write graphs through the C interface, with guarded memory behind them.
#pragma once

#include <gantry/backend.hpp>

#include <map>

#include "tests/kernels/dnn/tensor_cases.hpp"

namespace gantry::test {

// An operation's attributes, by their last names.
#define GANTRY_ROW(owner, name, ...) inline constexpr gantryBackendAttributeName_t name = GANTRY_ATTR_OPERATION_##name;
GANTRY_OPERATION_ATTRIBUTES(GANTRY_ROW)  // NOLINT(bugprone-macro-parentheses)
#undef GANTRY_ROW

using tensor_id = std::int64_t;

/// It is given in the type that the attribute has. A tensor is its id.
struct setting {
  gantryBackendAttributeName_t attribute;
  std::vector<long double> numbers;
  std::string text;

  template <class Number>
    requires std::is_arithmetic_v<Number> || std::is_enum_v<Number>
  setting(gantryBackendAttributeName_t of, Number number) : attribute(of), numbers{static_cast<long double>(number)} {}
  setting(gantryBackendAttributeName_t of, const char* words) : attribute(of), text(words) {}
  setting(gantryBackendAttributeName_t of, std::initializer_list<std::int64_t> list)
      : attribute(of), numbers(list.begin(), list.end()) {}
};

using settings = std::vector<setting>;

backend::knob knob_of(gantryBackendKnobType_t type, std::int64_t value, std::optional<int> operation = {});

testing::AssertionResult fails_with(gantryStatus_t status, const std::function<void()>& attempt,
                                    const fragments& wanted);

/// Each within `tolerance` times 1 plus its size.
testing::AssertionResult are_close(const std::vector<double>& found, const std::vector<double>& expected,
                                   double tolerance = 1e-5);

class test_graph {
 public:
  /// Without values, seeded ones from -1 to 1.
  tensor_id input(const tensor_layout& layout, const std::vector<double>& values = {});
  tensor_id input(const dimensions& shape, const std::vector<double>& values = {}) {
    return input({data_type::f32, shape}, values);
  }

  // These leave their shapes to be inferred, unless `stated` gives one.
  tensor_id output(data_type type = data_type::f32) { return add_tensor(type, false); }
  tensor_id between(data_type type = data_type::f32) { return add_tensor(type, true); }
  tensor_id stated(tensor_id id, const dimensions& shape, const dimensions& strides = {});

  void add(gantryOperationType_t type, const settings& given);

  /// The same, into Y, which it returns.
  tensor_id into(tensor_id y, gantryOperationType_t type, settings given);
  tensor_id pointwise(tensor_id y, gantryPointwiseMode_t mode, tensor_id x, std::optional<tensor_id> b = {});

  [[nodiscard]] backend::operation_graph finalized() const;
  [[nodiscard]] backend::engine engine(int index = 0) const;
  [[nodiscard]] backend::execution_plan plan(int engine_index = 0, const std::vector<backend::knob>& knobs = {}) const;
  [[nodiscard]] backend::execution_plan plan_of(const backend::engine_config& config) const;

  /// Fills the inputs anew, and poisons the outputs and the workspace. `moved` takes the place of their own memory.
  backend::variant_pack pack_for(const backend::execution_plan& planned, const std::map<tensor_id, void*>& moved = {});

  /// And waits.
  void run(const backend::execution_plan& planned);
  void run() { run(plan()); }

  /// Of the latest pack.
  const guarded_tensor& operator[](tensor_id id) const { return memory_.at(id); }

  std::vector<double> result(tensor_id id, const backend::execution_plan& planned);
  std::vector<double> result(tensor_id id) { return result(id, plan()); }

  gantry::stream stream;
  backend::handle handle{stream.get()};
  std::map<tensor_id, backend::tensor> tensors;
  std::vector<backend::operation> operations;

 private:
  tensor_id add_tensor(data_type type, bool is_virtual);

  std::map<tensor_id, std::vector<double>> values_;
  std::map<tensor_id, guarded_tensor> memory_;
  buffer<std::byte> workspace_;
};

inline std::int64_t launches_of(const backend::execution_plan& plan) {
  return plan.get<GANTRY_ATTR_EXECUTION_PLAN_LAUNCH_COUNT>();
}
inline std::string description_of(const backend::execution_plan& plan) {
  return plan.get<GANTRY_ATTR_EXECUTION_PLAN_DESCRIPTION>();
}

}  // namespace gantry::test
