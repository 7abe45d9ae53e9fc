#include "kernels/blas/level1/rotations.hpp"

#include <gantry/blas/vectors.hpp>

#include "kernels/blas/checks.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

constexpr int rotation_threads = 64;

/// A thread takes one batch.
struct rotation_problem {
  vector_operand operands[5];
  std::int64_t batch_count;

  [[nodiscard]] __device__ static std::int64_t batch() { return std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

  template <class T>
  [[nodiscard]] __device__ T& own(int i) const {
    return operands[i].in_batch(batch(), type_of_number<T>).template at<T>(0);
  }
};

template <class T>
__global__ void find_rotation(const rotation_problem problem) {
  wait_and_allow_next_launch();
  if (rotation_problem::batch() >= problem.batch_count) return;
  make_rotation(problem.own<T>(0), problem.own<T>(1), problem.own<real_of<T>>(2), problem.own<T>(3));
}

template <class Real>
__global__ void find_modified_rotation(const rotation_problem problem) {
  wait_and_allow_next_launch();
  if (rotation_problem::batch() >= problem.batch_count) return;
  make_modified_rotation(problem.own<Real>(0), problem.own<Real>(1), problem.own<Real>(2), problem.own<Real>(3),
                         &problem.own<Real>(4));
}

namespace {

struct rotation_operand {
  const char* field;
  batched_pointer given;
  data_type type;
  bool is_written = true;
  std::int64_t count = 1;
};

void launch_rotations(const blas_checks& require, const blas::batch& on, void (*kernel)(rotation_problem),
                      std::initializer_list<rotation_operand> operands) {
  if (on.count() == 0) return;
  rotation_problem problem{.batch_count = on.count()};
  std::vector<operand_memory> earlier;
  for (const auto& [field, given, type, is_written, count] : operands) {
    vector_operand& bound = problem.operands[earlier.size()];
    bound.batches = require.steps_of(field, given, on.count());
    require.bind(field, given, type, bound);
    const operand_memory own = memory_of(field, type, bound, count, on.count()).written(is_written);
    for (const operand_memory& other : earlier) check_operands_apart(require, {own, other});
    earlier.push_back(own);
  }
  launch_now(on, {grid_covering(on.count(), rotation_threads), block(rotation_threads)}, kernel, problem);
}

}  // namespace
}  // namespace gantry::detail

namespace gantry::blas {

void rotg(const batch& on, output a, output b, output c, output s) {
  constexpr detail::blas_checks require{"rotg"};
  const data_type type = detail::first_type_among(a, b, s);
  require.type("type", type, detail::blas_types);
  detail::launch_rotations(require, on, detail::with_number(type, []<class T>(T) { return detail::find_rotation<T>; }),
                           {{"a", a, type}, {"b", b, type}, {"c", c, detail::real_type_of(type)}, {"s", s, type}});
}

void rotmg(const batch& on, output d1, output d2, output x1, input y1, output param) {
  constexpr detail::blas_checks require{"rotmg"};
  const data_type type = detail::first_type_among(d1, d2, x1, y1, param);
  require.type("type", type, detail::real_blas_types);
  detail::launch_rotations(
      require, on,
      type == data_type::f32 ? detail::find_modified_rotation<float> : detail::find_modified_rotation<double>,
      {{"d1", d1, type}, {"d2", d2, type}, {"x1", x1, type}, {"y1", y1, type, false}, {"param", param, type, true, 5}});
}

}  // namespace gantry::blas
