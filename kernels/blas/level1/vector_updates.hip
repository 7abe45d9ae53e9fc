// Level 1's element-wise routines. They wait only for memory, so one kernel serves them all.
#include <gantry/blas/vectors.hpp>

#include "kernels/arch/common/arithmetic.hpp"
#include "kernels/blas/checks.hpp"
#include "kernels/blas/level1/rotations.hpp"
#include "kernels/core/access.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"
#include "kernels/planning/planned_launch.hpp"

namespace gantry::detail {

constexpr int update_threads = 256;

/// The first three write y alone.
enum class vector_update { copy, scal, axpy, swap, rot, rotm };

struct update_problem {
  vector_update routine;
  data_type type;
  std::int64_t n, batch_count;
  vector_operand x, y;
  coefficient scalars[5];        ///< These are alpha, or c and s, or rotm's param.
  batch_steps scalar_batches{};  ///< Each batch of rotm has a param of its own.
};

/// Applies a routine to one element of x and one of y.
template <class T>
class pair_rule {
 public:
  __device__ explicit pair_rule(const update_problem& problem) : routine_(problem.routine) {
    const std::int64_t own = problem.scalar_batches.at(index_along_yz(), problem.type);
    const auto scalar = [&](int i) {
      coefficient given = problem.scalars[i];
      given.on_device = static_cast<const T*>(given.on_device) + own;
      return given.get<T>();
    };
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
  const std::int64_t batch = index_along_yz();
  if (batch >= problem.batch_count) return;
  wait_and_allow_next_launch();
  vector_operand x = problem.x.in_batch(batch, problem.type), y = problem.y.in_batch(batch, problem.type);
  if constexpr (width > 1) x.steps.stride = y.steps.stride = 1;  // They are already, and this tells the compiler so.
  const pair_rule<typename Access::value_type> rule(problem);
  if (rule.is_identity()) return;

  std::int64_t i = (std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x) * width;
#pragma unroll 1
  for (; i + width <= problem.n; i += std::int64_t{gridDim.x} * blockDim.x * width) {
    const std::int64_t in_x = x.steps.at(i), in_y = y.steps.at(i);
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
    auto own_x = access.load_element(x.data, x.steps.at(i));
    auto own_y = rule.reads_y() ? access.load_element(y.data, y.steps.at(i)) : own_x;
    rule(own_x, own_y);
    access.store_element(y.data, y.steps.at(i), own_y);
    if (rule.writes_x()) access.store_element(x.data, x.steps.at(i), own_x);
  }
}

namespace {

class vector_call {
 public:
  vector_call(const char* name, vector_update routine, const blas::batch& on, std::int64_t n, batched_pointer x,
              std::int64_t incx, batched_pointer y, std::int64_t incy)
      : require_{name}, on_(on), x_(x), y_(y), problem_{routine, first_type_among(x, y), n, on.count()} {
    require_.type("type", problem_.type,
                  routine == vector_update::rotm ? std::span<const data_type>(real_blas_types) : vector_types);
    require_.size("n", n);
    problem_.x.steps = require_.steps("incx", incx, n);
    problem_.y.steps = require_.steps("incy", incy, n);
    problem_.x.batches = require_.steps_of("stride_x", x, on.count());
    problem_.y.batches = require_.steps_of("stride_y", y, on.count());
    if (on.count() == 0) problem_.n = 0;
  }

  vector_call& with_param(batched_pointer given) {
    if (problem_.n == 0) return *this;
    problem_.scalar_batches = require_.steps_of("stride_param", given, problem_.batch_count);
    const auto* const first =
        static_cast<std::byte*>(require_.data("param", given, problem_.type, problem_.scalar_batches));
    for (int i = 0; i < 5; ++i)
      with("param", blas::scalar::on_device(typed<const void>(first + bytes_of(problem_.type, i), problem_.type)));
    if (given.is_array) scalars_ = 0;  // The host cannot tell where they lie.
    return *this;
  }

  vector_call& with(const char* field, blas::scalar given, bool is_real = false) {
    if (problem_.n == 0) return *this;
    scalar_fields_.at(scalars_) = field;
    problem_.scalars[scalars_++] = require_.scalar(field, given, is_real ? real_type_of(problem_.type) : problem_.type);
    return *this;
  }

  void run() {
    update_problem& problem = problem_;
    const coefficient& first = problem.scalars[0];
    if (problem.n == 0 || (problem.routine == vector_update::axpy && first.is_known_to_be(0))) return;
    if (problem.routine == vector_update::rotm && first.is_known_to_be(modified_rotation<double>::identity)) return;
    require_.bind("x", x_, problem.type, problem.x);
    require_.bind("y", y_, problem.type, problem.y);

    // With an increment of 0, each element's result is the next one's input, so one thread takes them all in order.
    const std::int64_t incx = problem.x.steps.stride, incy = problem.y.steps.stride;
    const bool is_serial = incy == 0 || (incx == 0 && problem.routine >= vector_update::swap);
    if (!is_serial) check_overlaps();
    const auto launch_with = [&]<class Access>(std::type_identity<Access>) {
      const std::int64_t blocks = std::min<std::int64_t>(divide_up(problem.n, update_threads * Access::width), 1 << 23);
      const config shape(grid_along_yz(problem.batch_count, is_serial ? 1 : blocks),
                         block(is_serial ? 1 : update_threads));
      launch_now(on_, shape, update_vectors<Access>, problem);
    };
    const bool is_dense = incx == 1 && incy == 1 && are_pack_aligned(problem.x.data, problem.y.data) &&
                          problem.x.batches.keep_packs_aligned(problem.type) &&
                          problem.y.batches.keep_packs_aligned(problem.type);
    is_dense ? with_widest_access(problem.type, launch_with) : with_general_access(problem.type, launch_with);
  }

 private:
  void check_overlaps() const {
    const operand_memory x = memory_of("x", problem_.type, problem_.x, problem_.n, problem_.batch_count).in_place();
    const operand_memory y = memory_of(problem_.routine == vector_update::scal ? "x" : "y", problem_.type, problem_.y,
                                       problem_.n, problem_.batch_count)
                                 .written()
                                 .in_place();
    check_operands_apart(require_, {y, x.written(problem_.routine >= vector_update::swap)});
    for (int i = 0; i < scalars_; ++i) {
      const operand_memory scalar = memory_of(scalar_fields_.at(i), problem_.scalars[i]);
      check_apart(require_, y, scalar);
      check_apart(require_, x.written(problem_.routine >= vector_update::swap), scalar);
    }
  }

  blas_checks require_;
  const context& on_;
  batched_pointer x_, y_;
  update_problem problem_;
  int scalars_ = 0;
  std::array<const char*, 5> scalar_fields_{};
};

}  // namespace
}  // namespace gantry::detail

namespace gantry::blas {

using detail::vector_call, detail::vector_update;

void axpy(const batch& on, std::int64_t n, scalar alpha, input x, std::int64_t incx, output y, std::int64_t incy) {
  vector_call("axpy", vector_update::axpy, on, n, x, incx, y, incy).with("alpha", alpha).run();
}

void scal(const batch& on, std::int64_t n, scalar alpha, output x, std::int64_t incx) {
  vector_call("scal", vector_update::scal, on, incx > 0 ? n : std::min<std::int64_t>(n, 0), x, incx, x, incx)
      .with("alpha", alpha)
      .run();
}

void copy(const batch& on, std::int64_t n, input x, std::int64_t incx, output y, std::int64_t incy) {
  vector_call("copy", vector_update::copy, on, n, x, incx, y, incy).run();
}

void swap(const batch& on, std::int64_t n, output x, std::int64_t incx, output y, std::int64_t incy) {
  vector_call("swap", vector_update::swap, on, n, x, incx, y, incy).run();
}

void rot(const batch& on, std::int64_t n, output x, std::int64_t incx, output y, std::int64_t incy, scalar c,
         scalar s) {
  vector_call("rot", vector_update::rot, on, n, x, incx, y, incy).with("c", c, true).with("s", s).run();
}

void rotm(const batch& on, std::int64_t n, output x, std::int64_t incx, output y, std::int64_t incy, input param) {
  vector_call("rotm", vector_update::rotm, on, n, x, incx, y, incy).with_param(param).run();
}

void rotm(const batch& on, std::int64_t n, output x, std::int64_t incx, output y, std::int64_t incy,
          const std::array<double, 5>& param) {
  vector_call call("rotm", vector_update::rotm, on, n, x, incx, y, incy);
  for (const double value : param) call.with("param", value);
  call.run();
}

}  // namespace gantry::blas
