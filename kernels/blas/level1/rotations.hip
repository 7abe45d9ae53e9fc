#include "kernels/blas/level1/rotations.hpp"

#include <gantry/blas/vectors.hpp>

#include "kernels/blas/checks.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

struct rotation_problem {
  void* operands[5];
};

template <class T>
__global__ void find_rotation(const rotation_problem problem) {
  const auto [a, b, c, s, unused] = problem.operands;
  wait_and_allow_next_launch();
  make_rotation(*static_cast<T*>(a), *static_cast<T*>(b), *static_cast<real_of<T>*>(c), *static_cast<T*>(s));
}

template <class Real>
__global__ void find_modified_rotation(const rotation_problem problem) {
  const auto at = [&](int i) { return static_cast<Real*>(problem.operands[i]); };
  wait_and_allow_next_launch();
  make_modified_rotation(*at(0), *at(1), *at(2), *at(3), at(4));
}

namespace {

struct rotation_operand {
  const char* field;
  batched_pointer given;
  data_type type;
  bool is_written = true;
  std::int64_t count = 1;
};

rotation_problem checked_rotation(const blas_checks& require, std::initializer_list<rotation_operand> operands) {
  rotation_problem problem{};
  std::vector<operand_memory> earlier;
  for (const auto& [field, given, type, is_written, count] : operands) {
    void* const data = problem.operands[earlier.size()] = require.data(field, given, type);
    const operand_memory own = memory_of(field, type, {data, {}}, count).written(is_written);
    for (const operand_memory& other : earlier) check_apart(require, own, other);
    earlier.push_back(own);
  }
  return problem;
}

}  // namespace
}  // namespace gantry::detail

namespace gantry::blas {

void rotg(const context& on, output_pointer a, output_pointer b, output_pointer c, output_pointer s) {
  constexpr detail::blas_checks require{"rotg"};
  const data_type type = detail::first_type_among(a, b, s);
  require.type("type", type, detail::blas_types);
  detail::launch_now(
      on, {grid(1), block(1)}, detail::with_number(type, []<class T>(T) { return detail::find_rotation<T>; }),
      detail::checked_rotation(require,
                               {{"a", a, type}, {"b", b, type}, {"c", c, detail::real_type_of(type)}, {"s", s, type}}));
}

void rotmg(const context& on, output_pointer d1, output_pointer d2, output_pointer x1, input_pointer y1,
           output_pointer param) {
  constexpr detail::blas_checks require{"rotmg"};
  const data_type type = detail::first_type_among(d1, d2, x1, y1, param);
  require.type("type", type, detail::real_blas_types);
  detail::launch_now(
      on, {grid(1), block(1)},
      type == data_type::f32 ? detail::find_modified_rotation<float> : detail::find_modified_rotation<double>,
      detail::checked_rotation(require, {{"d1", d1, type},
                                         {"d2", d2, type},
                                         {"x1", x1, type},
                                         {"y1", y1, type, false},
                                         {"param", param, type, true, 5}}));
}

}  // namespace gantry::blas
