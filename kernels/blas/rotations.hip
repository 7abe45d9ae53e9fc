#include "kernels/blas/rotations.hpp"

#include <gantry/blas/vectors.hpp>

#include "kernels/blas/blas_checks.hpp"
#include "kernels/core/plan_state.hpp"
#include "kernels/core/take_turn.hpp"

namespace gantry::detail {

struct rotation_problem {
  void* operands[5];
};

template <class T>
__global__ void find_rotation(const rotation_problem problem) {
  const auto [a, b, c, s, unused] = problem.operands;
  take_turn();
  make_rotation(*static_cast<T*>(a), *static_cast<T*>(b), *static_cast<real_of<T>*>(c), *static_cast<T*>(s));
}

template <class Real>
__global__ void find_modified_rotation(const rotation_problem problem) {
  const auto at = [&](int i) { return static_cast<Real*>(problem.operands[i]); };
  take_turn();
  make_modified_rotation(*at(0), *at(1), *at(2), *at(3), at(4));
}

}  // namespace gantry::detail

namespace gantry::blas {

void rotg(const context& on, output_pointer a, output_pointer b, output_pointer c, output_pointer s) {
  constexpr detail::blas_checks require{"rotg"};
  const data_type type = detail::first_type_among(a, b, s);
  require.type("type", type, detail::blas_types);
  detail::launch_now(on, {grid(1), block(1)},
                     detail::with_number(type, []<class T>(T) { return detail::find_rotation<T>; }),
                     {require.data("a", a, type), require.data("b", b, type),
                      require.data("c", c, detail::real_type_of(type)), require.data("s", s, type)});
}

void rotmg(const context& on, output_pointer d1, output_pointer d2, output_pointer x1, input_pointer y1,
           output_pointer param) {
  constexpr detail::blas_checks require{"rotmg"};
  const data_type type = detail::first_type_among(d1, d2, x1, y1, param);
  require.type("type", type, detail::real_blas_types);
  detail::launch_now(
      on, {grid(1), block(1)},
      type == data_type::f32 ? detail::find_modified_rotation<float> : detail::find_modified_rotation<double>,
      {require.data("d1", d1, type), require.data("d2", d2, type), require.data("x1", x1, type),
       require.data("y1", y1, type), require.data("param", param, type)});
}

}  // namespace gantry::blas
