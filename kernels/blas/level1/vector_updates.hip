// Level 1's element-wise routines. They wait only for memory, so one kernel serves them all.
#include <gantry/blas/vectors.hpp>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/blas/checks.hpp"
#include "kernels/blas/level1/rotations.hpp"
#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

constexpr int update_threads = 256;

/// The first three write y alone.
enum class vector_update { copy, scal, axpy, swap, rot, rotm };

struct update_problem {
  vector_update routine;
  data_type type;
  std::int64_t n;
  vector_operand x, y;
  coefficient scalars[5];  ///< These are alpha, or c and s, or rotm's param.
};

/// Applies a routine to one element of x and one of y.
template <class T>
class pair_rule {
 public:
  __device__ explicit pair_rule(const update_problem& problem) : routine_(problem.routine) {
    const auto scalar = [&](int i) { return problem.scalars[i].get<T>(); };
    if (routine_ == vector_update::rot) {
      y_in_y_ = x_in_x_ = scalar(0);
      y_in_x_ = scalar(1);
      x_in_y_ = -conjugate_if(true, y_in_x_);
    } else if (routine_ != vector_update::rotm) {
      x_in_y_ = scalar(0);
      is_identity_ = routine_ == vector_update::axpy && x_in_y_ == T{};
    } else if constexpr (!is_complex_number<T>) {
      const modified_rotation<T> given{scalar(0), scalar(1), scalar(2), scalar(3), scalar(4)}, h = given.spelled_out();
      x_in_x_ = h.h11, y_in_x_ = h.h12, x_in_y_ = h.h21, y_in_y_ = h.h22;
      is_identity_ = given.flag == given.identity;
    }
  }

  [[nodiscard]] __device__ bool is_identity() const { return is_identity_; }
  [[nodiscard]] __device__ bool reads_y() const { return routine_ >= vector_update::axpy; }
  [[nodiscard]] __device__ bool writes_x() const { return routine_ >= vector_update::swap; }

  __device__ void operator()(T& x, T& y) const {
    const T old_x = x;
    if (routine_ >= vector_update::rot) {
      x = scaled(x_in_x_, x) + scaled(y_in_x_, y);
      y = scaled(x_in_y_, old_x) + scaled(y_in_y_, y);
    } else if (routine_ == vector_update::axpy) {
      y += scaled(x_in_y_, x);
    } else {
      x = y;
      y = routine_ == vector_update::scal ? scaled(x_in_y_, old_x) : old_x;
    }
  }

 private:
  vector_update routine_;
  T x_in_x_{}, y_in_x_{}, x_in_y_{}, y_in_y_{};
  bool is_identity_ = false;
};

template <class Access>
__global__ void __launch_bounds__(update_threads) update_vectors(const update_problem problem) {
  constexpr int width = Access::width;
  const Access access{problem.type};
  const auto [x, y] = std::pair{problem.x, problem.y};
  wait_and_allow_next_launch();
  const pair_rule<typename Access::value_type> rule(problem);
  if (rule.is_identity()) return;

  std::int64_t i = (std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x) * width;
#pragma unroll 1
  for (; i + width <= problem.n; i += std::int64_t{gridDim.x} * blockDim.x * width) {
    const std::int64_t in_x = width > 1 ? i : x.steps.at(i), in_y = width > 1 ? i : y.steps.at(i);
    const auto from_x = access.load(x.data, in_x);
    auto ys = Access::widen(rule.reads_y() ? access.load(y.data, in_y) : typename Access::raw{});
    auto xs = Access::widen(from_x);
#pragma unroll
    for (int e = 0; e < width; ++e) rule(xs[e], ys[e]);
    access.store(y.data, in_y, ys);
    if (rule.writes_x()) access.store(x.data, in_x, xs);
  }
#pragma unroll 1
  for (; width > 1 && i < problem.n; ++i) {  // One thread takes the ragged end.
    auto own_x = access.load_element(x.data, i), own_y = rule.reads_y() ? access.load_element(y.data, i) : own_x;
    rule(own_x, own_y);
    access.store_element(y.data, i, own_y);
    if (rule.writes_x()) access.store_element(x.data, i, own_x);
  }
}

namespace {

class vector_call {
 public:
  vector_call(const char* name, vector_update routine, std::int64_t n, batched_pointer x, std::int64_t incx,
              batched_pointer y, std::int64_t incy)
      : require_{name}, x_(x), y_(y), problem_{routine, first_type_among(x, y), n} {
    require_.type("type", problem_.type,
                  routine == vector_update::rotm ? std::span<const data_type>(real_blas_types) : vector_types);
    require_.size("n", n);
    problem_.x.steps = require_.steps("incx", incx, n);
    problem_.y.steps = require_.steps("incy", incy, n);
  }

  vector_call& with(const char* field, blas::scalar given, bool is_real = false) {
    if (problem_.n == 0) return *this;
    scalar_fields_.at(scalars_) = field;
    problem_.scalars[scalars_++] = require_.scalar(field, given, is_real ? real_type_of(problem_.type) : problem_.type);
    return *this;
  }

  void run(const context& on) {
    update_problem& problem = problem_;
    const coefficient& first = problem.scalars[0];
    if (problem.n == 0 || (problem.routine == vector_update::axpy && first.is_known_to_be(0))) return;
    if (problem.routine == vector_update::rotm && first.is_known_to_be(modified_rotation<double>::identity)) return;
    problem.x.data = require_.data("x", x_, problem.type);
    problem.y.data = require_.data("y", y_, problem.type);

    // With an increment of 0, each element's result is the next one's input, so one thread takes them all in order.
    const std::int64_t incx = problem.x.steps.stride, incy = problem.y.steps.stride;
    const bool is_serial = incy == 0 || (incx == 0 && problem.routine >= vector_update::swap);
    if (!is_serial) check_overlaps();
    const auto launch_with = [&]<class Access>(std::type_identity<Access>) {
      const std::int64_t blocks = std::min<std::int64_t>(divide_up(problem.n, update_threads * Access::width), 1 << 23);
      launch_now(on, {grid(is_serial ? 1 : blocks), block(is_serial ? 1 : update_threads)}, update_vectors<Access>,
                 problem);
    };
    const bool is_dense = incx == 1 && incy == 1 && are_pack_aligned(problem.x.data, problem.y.data);
    is_dense ? with_widest_access(problem.type, launch_with) : with_general_access(problem.type, launch_with);
  }

 private:
  void check_overlaps() const {
    const operand_memory x = memory_of("x", problem_.type, problem_.x, problem_.n).in_place();
    const operand_memory y =
        memory_of(problem_.routine == vector_update::scal ? "x" : "y", problem_.type, problem_.y, problem_.n)
            .written()
            .in_place();
    check_apart(require_, y, x);
    for (int i = 0; i < scalars_; ++i) {
      const operand_memory scalar = memory_of(scalar_fields_.at(i), problem_.scalars[i]);
      check_apart(require_, y, scalar);
      check_apart(require_, x.written(problem_.routine >= vector_update::swap), scalar);
    }
  }

  blas_checks require_;
  batched_pointer x_, y_;
  update_problem problem_;
  int scalars_ = 0;
  std::array<const char*, 5> scalar_fields_{};
};

}  // namespace
}  // namespace gantry::detail

namespace gantry::blas {

using detail::vector_call, detail::vector_update;

void axpy(const context& on, std::int64_t n, scalar alpha, input_pointer x, std::int64_t incx, output_pointer y,
          std::int64_t incy) {
  vector_call("axpy", vector_update::axpy, n, x, incx, y, incy).with("alpha", alpha).run(on);
}

void scal(const context& on, std::int64_t n, scalar alpha, output_pointer x, std::int64_t incx) {
  vector_call("scal", vector_update::scal, incx > 0 ? n : std::min<std::int64_t>(n, 0), x, incx, x, incx)
      .with("alpha", alpha)
      .run(on);
}

void copy(const context& on, std::int64_t n, input_pointer x, std::int64_t incx, output_pointer y, std::int64_t incy) {
  vector_call("copy", vector_update::copy, n, x, incx, y, incy).run(on);
}

void swap(const context& on, std::int64_t n, output_pointer x, std::int64_t incx, output_pointer y, std::int64_t incy) {
  vector_call("swap", vector_update::swap, n, x, incx, y, incy).run(on);
}

void rot(const context& on, std::int64_t n, output_pointer x, std::int64_t incx, output_pointer y, std::int64_t incy,
         scalar c, scalar s) {
  vector_call("rot", vector_update::rot, n, x, incx, y, incy).with("c", c, true).with("s", s).run(on);
}

void rotm(const context& on, std::int64_t n, output_pointer x, std::int64_t incx, output_pointer y, std::int64_t incy,
          input_pointer param) {
  vector_call call("rotm", vector_update::rotm, n, x, incx, y, incy);
  for (int i = 0; i < 5 && n > 0; ++i) {
    call.with("param", scalar::on_device(param));
    param.address = static_cast<const std::byte*>(param.address) + bits_of(detail::first_type_among(x, y)) / 8;
  }
  call.run(on);
}

void rotm(const context& on, std::int64_t n, output_pointer x, std::int64_t incx, output_pointer y, std::int64_t incy,
          const std::array<double, 5>& param) {
  vector_call call("rotm", vector_update::rotm, n, x, incx, y, incy);
  for (const double value : param) call.with("param", value);
  call.run(on);
}

}  // namespace gantry::blas
