// The depthwise convolution by a square window, for images of one type and any alignment whose channels lie last. The
// stride is 1 or, except in a scatter, 2.
//
// A thread takes one channel, and walks down a strip of a few columns with the whole filter in its registers. It loads
// each row of the input once, and that row meets all the rows of the output that it is linked to.
#include <ranges>

#include "kernels/arch/common/residency.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/dnn/conv/depthwise/kernels.hpp"
#include "kernels/dnn/conv/one_output.hpp"

namespace gantry::detail {

constexpr int strip_threads = 128;

/// Counts a strip's outputs. Either way, their windows start within 7 columns of the input.
constexpr int strip_width(int stride) { return stride == 1 ? 7 : 4; }

constexpr int resident_strip_blocks(int taps) { return taps > 5 ? 3 : taps > 3 ? 4 : 5; }

/// A strip is cut into segments of rows, each of which is a place. A part is every so many places, and has a thread for
/// each channel.
struct strip_walk {
  divisor by_channels, by_strips, by_segments;
  std::uint32_t parts, places;
  int segment_rows, width;

  [[nodiscard]] __device__ static std::uint32_t worker() { return blockIdx.x * strip_threads + threadIdx.x; }
  [[nodiscard]] __device__ std::uint32_t part() const { return worker() / by_channels; }
  [[nodiscard]] __device__ std::uint32_t channel() const { return worker() % by_channels; }

  template <class Visit>
  __device__ __forceinline__ void for_each_place(Visit visit) const {
#pragma unroll 1
    for (std::uint32_t place = part(); place < places; place += parts) {
      const std::uint32_t segment = place / by_strips;
      visit(image_place{
          true,
          segment / by_segments,
          channel(),
          {0, static_cast<int>(segment % by_segments) * segment_rows, static_cast<int>(place % by_strips) * width}});
    }
  }
};

struct strip_problem {
  strip_walk walk;
  convolution common;
};

/// `Count` neighbouring columns of one channel, in one row after another. Whatever lies outside the image loads as 0.
template <class Code, int Count>
class strip_rows {
 public:
  __device__ strip_rows(const image& of, const image_place& own, int row, int column)
      : of_(of), first_(static_cast<Code*>(of.data) + own.start_in(of) + of.offset_of({0, row, column})), row_(row) {
    const auto before = [&](int limit) { return (1u << min(max(limit - column, 0), Count)) - 1; };
    present_ = before(of.extents[2]) & ~before(0);
  }

  [[nodiscard]] __device__ int row() const { return row_; }
  [[nodiscard]] __device__ bool has_row(int down = 0) const {
    return static_cast<unsigned>(row_ + down) < static_cast<unsigned>(of_.extents[1]);
  }
  __device__ void move_down(int rows = 1) { row_ += rows, first_ += rows * of_.strides[1]; }

  [[nodiscard]] __device__ __forceinline__ code_run<Count> load(int down = 0) const {
    const unsigned present = (has_row(down) ? present_ : 0) & ((1u << Count) - 1);
    const auto runs = run_of<code_run<run_size>, divide_up(Count, run_size)>([&](int i) {
      return load_present(first_ + down * of_.strides[1] + i * run_size * of_.strides[2], of_.strides[2],
                          present >> i * run_size);
    });
    return run_of<std::uint32_t, Count>([&](int i) { return runs[i / run_size][i % run_size]; });
  }

  template <int Rows>
  [[nodiscard]] __device__ __forceinline__ std::array<code_run<Count>, Rows> load_rows(int down = 0) const {
    return run_of<code_run<Count>, Rows>([&](int i) { return load(down + i); });
  }

  [[nodiscard]] __device__ __forceinline__ fragment<Count> values_of(const code_run<Count>& codes) const {
    return with_type([&](data_type type) { return widen_working(type, codes); });
  }

  __device__ __forceinline__ void store(const fragment<Count>& values) const {
    const auto codes = with_type([&](data_type type) {
      const loaded_run rounded =
          rounded_run(type, run_of<float, run_size>([&](int e) { return values[min(e, Count - 1)]; }));
      return run_of<std::uint32_t, run_size>(
          [&](int e) { return sizeof(Code) == 4 ? rounded[e] : rounded[e / 2] >> e % 2 * 16; });
    });
    store_present(first_, of_.strides[2], present_ & ((1u << Count) - 1), codes);
  }

 private:
  template <class Use>
  __device__ __forceinline__ auto with_type(Use use) const {
    if (sizeof(Code) == 4) return use(data_type::f32);
    return of_.type == data_type::f16 ? use(data_type::f16) : use(data_type::bf16);
  }

  const image& of_;
  Code* first_;
  int row_;
  unsigned present_;
};

// Both kernels go down in steps of one row of windows, each of which brings as many new rows of the input as the
// stride. A window takes `depth` steps.

/// Returns the first step that reaches the input.
constexpr int first_step(const windows& over, int stride) { return over.pads_begin[1] / stride; }

template <class Code, int Taps, int Stride>
__global__ void __launch_bounds__(strip_threads, resident_bound(resident_strip_blocks(Taps), strip_threads))
    convolve_depthwise_strips(const GANTRY_GRID_CONSTANT strip_problem parameter) {
  const auto& [walk, problem] = in_place(&parameter);
  constexpr int width = strip_width(Stride), columns = Stride * (width - 1) + Taps,
                depth = (Taps + Stride - 1) / Stride;
  const filter& weights = problem.weights;
  const point& pads = problem.over.pads_begin;
  if (walk.part() >= walk.parts) return;
  wait_and_allow_next_launch();

  const auto factors = load_working<Taps * Taps>(weights.data, weights.type, [&](int tap) {
    return walk.channel() * weights.group_stride + weights.offset_of({0, tap / Taps, tap % Taps});
  });
  const float bias = biases_of<1>(problem, {.channel = walk.channel()})[0];

  // An infinite weight would turn the padding's zeros into NaN.
  if (nan_unless_finite<Taps * Taps>([&](int tap) { return factors[tap]; }) != 0) [[unlikely]] {
    return walk.for_each_place([&](image_place own) {
#pragma unroll 1
      for (const int end = min(own.at[2] + width, problem.output.extents[2]); own.at[2] < end; ++own.at[2])
        convolve_one_by_one(problem, own, walk.segment_rows);
    });
  }

  walk.for_each_place([&](const image_place& own) GANTRY_INLINE_LAMBDA {
    const int first = min(max(own.at[1], first_step(problem.over, Stride)), own.at[1] + depth - 1);
    const int end = min(own.at[1] + walk.segment_rows, problem.output.extents[1]);
    strip_rows<Code, columns> inputs(problem.input, own, Stride * first - pads[1], Stride * own.at[2] - pads[2]);
    strip_rows<Code, width> outputs(problem.output, own, first - (depth - 1), own.at[2]);
    auto next = inputs.template load_rows<Stride>();

    // Row t of the sums is that of the windows which began t steps ago.
    std::array<fragment<width>, depth> sums;
    sums.fill(run_of<float, width>([&](int) { return bias; }));
#pragma unroll 1
    for (; outputs.row() < end; inputs.move_down(Stride), outputs.move_down()) {
      const auto values = run_of<fragment<columns>, Stride>([&](int i) { return inputs.values_of(next[i]); });
      next = inputs.template load_rows<Stride>(Stride);
      const auto move_sums = [&](int rows) GANTRY_INLINE_LAMBDA {
#pragma unroll
        for (int t = depth - 1; t >= 0; --t) {
          sums[t] = run_of<float, width>([&](int x) {
            float sum = t > 0 ? sums[max(t - 1, 0)][x] : bias;
#pragma unroll
            for (int i = 0; i < min(rows, Taps - Stride * t) * Taps; ++i)
              sum += values[i / Taps][Stride * x + i % Taps] * factors[Stride * t * Taps + i];
            return sum;
          });
        }
      };
      inputs.has_row() || inputs.has_row(Stride - 1) ? move_sums(Stride) : move_sums(0);
      if (outputs.row() >= own.at[1]) outputs.store(activated(problem.activation, sums[depth - 1]));
    }
  });
}

// In a correlation, a segment's rows are steps, from the first that reaches the input.

/// Sums a thread's places for one tap. This is for sums in which an infinity may have met a 0 that stood for nothing.
GANTRY_SLOW_PATH float correlate_strips_one_by_one(const strip_problem& given, point tap) {
  const auto& [walk, problem] = given;
  float sum = 0;
  walk.for_each_place([&](const image_place& first) {
#pragma unroll 1
    for (int i = 0; i < walk.segment_rows * walk.width && !std::isnan(sum); ++i) {
      image_place own = first;
      own.at[1] +=
          i / walk.width + first_step(problem.over, problem.over.strides[1]) - tap[1] / problem.over.strides[1];
      own.at[2] += i % walk.width;
      sum += product_in_window(problem, own, tap, own.channel);
    }
  });
  return sum;
}

template <class Code, int Taps, int Stride>
__global__ void __launch_bounds__(strip_threads, resident_bound(resident_strip_blocks(Taps), strip_threads))
    correlate_depthwise_strips(const GANTRY_GRID_CONSTANT strip_problem parameter) {
  const strip_problem& given = in_place(&parameter);
  const auto& [walk, problem] = given;
  constexpr int width = strip_width(Stride), columns = Stride * (width - 1) + Taps,
                depth = (Taps + Stride - 1) / Stride;
  const point& pads = problem.over.pads_begin;
  if (walk.part() >= walk.parts) return;
  wait_and_allow_next_launch();

  fragment<Taps * Taps> sums{};
  walk.for_each_place([&](const image_place& own) GANTRY_INLINE_LAMBDA {
    const int first = own.at[1] + first_step(problem.over, Stride), end = first + walk.segment_rows;
    strip_rows<Code, columns> inputs(problem.input, own, Stride * first - pads[1], Stride * own.at[2] - pads[2]);
    strip_rows<Code, width> outputs(problem.output, own, first, own.at[2]);
    auto next = inputs.template load_rows<Stride>();
    auto next_gradients = outputs.load();

    // Row i of the gradients is that of the windows which began i steps ago.
    const auto above = run_of<code_run<width>, depth - 1>([&](int i) { return outputs.load(-1 - i); });
    std::array<fragment<width>, depth> gradients;
#pragma unroll
    for (int i = 0; i < depth - 1; ++i) gradients[i] = outputs.values_of(above[i]);
#pragma unroll 1
    for (; outputs.row() < end && inputs.row() < problem.input.extents[1];
         inputs.move_down(Stride), outputs.move_down()) {
#pragma unroll
      for (int i = depth - 1; i > 0; --i) gradients[i] = gradients[i - 1];
      gradients[0] = outputs.values_of(next_gradients);
      const auto values = run_of<fragment<columns>, Stride>([&](int i) { return inputs.values_of(next[i]); });
      next = inputs.template load_rows<Stride>(Stride);
      next_gradients = outputs.load(1);
#pragma unroll
      for (int x = 0; x < width; ++x) {
#pragma unroll
        for (int tap = 0; tap < Taps * Taps; ++tap)
          sums[tap] += values[tap / Taps % Stride][Stride * x + tap % Taps] * gradients[tap / Taps / Stride][x];
      }
    }
  });

  float* const to = static_cast<float*>(problem.weights.data) +
                    std::int64_t{walk.part()} * Taps * Taps * problem.groups + walk.channel();
#pragma unroll
  for (int tap = 0; tap < Taps * Taps; ++tap) to[tap * problem.groups] = sums[tap];
  if (nan_unless_finite<Taps * Taps>([&](int tap) { return sums[tap]; }) == 0) [[likely]]
    return;
#pragma unroll 1
  for (int tap = 0; tap < Taps * Taps; ++tap) {
    if (float& sum = to[tap * problem.groups]; std::isnan(sum))
      sum = correlate_strips_one_by_one(given, {0, tap / Taps, tap % Taps});
  }
}

namespace {

/// Cuts the strips into the segments that leave the busiest thread the least to do. Starting one takes about as long as
/// a window's rows do.
strip_walk walk_of(const convolution& shape, int rows, std::int64_t resident_blocks) {
  constexpr std::int64_t most_summed_rows = 512;  // A thread adds its products one after another, in f32.
  const int width = strip_width(shape.over.strides[2]);
  const std::int64_t strips = divide_up(shape.output.extents[2], width), columns = shape.output.batches * strips;
  const std::int64_t resident_parts = std::max<std::int64_t>(resident_blocks * strip_threads / shape.groups, 1);
  const auto time_of = [&](std::int64_t length) {
    return divide_up(columns * divide_up(rows, length), resident_parts) *
           (length + divide_up(shape.over.kernel[1], shape.over.strides[1]));
  };
  const std::int64_t length = std::ranges::min(
      std::views::iota(std::int64_t{1}, std::min<std::int64_t>(rows, most_summed_rows) + 1), {}, time_of);
  const std::int64_t segments = divide_up(rows, length), places = columns * segments;
  const std::int64_t parts = divide_up(places, std::min(divide_up(places, resident_parts), most_summed_rows / length));
  return {divisor(shape.groups),
          divisor(strips),
          divisor(segments),
          static_cast<std::uint32_t>(parts),
          static_cast<std::uint32_t>(places),
          static_cast<int>(length),
          width};
}

template <class Code, int Taps>
auto strip_kernel(const convolution& shape) {
  if constexpr (Taps > 3) {
    if (shape.over.kernel[1] < Taps) return strip_kernel<Code, Taps - 2>(shape);
  }
  if (shape.task != convolution_task::correlate)
    return shape.over.strides[1] == 1 ? convolve_depthwise_strips<Code, Taps, 1>
                                      : convolve_depthwise_strips<Code, Taps, 2>;
  return shape.over.strides[1] == 1 ? correlate_depthwise_strips<Code, Taps, 1>
                                    : correlate_depthwise_strips<Code, Taps, 2>;
}

direct_correlation plan_strips(const convolution& shape, int rows) {
  const auto kernel =
      shape.input.type.has_bits(16) ? strip_kernel<std::uint16_t, 7>(shape) : strip_kernel<std::uint32_t, 7>(shape);
  const strip_walk walk =
      walk_of(shape, rows, std::int64_t{resident_strip_blocks(shape.over.kernel[1])} * capabilities().multiprocessors);
  return {walk.parts,
          {config(grid(divide_up(walk.parts * shape.groups, strip_threads)), block(strip_threads)), kernel,
           [walk](const convolution& bound) { return strip_problem{walk, bound}; }}};
}

}  // namespace

bool suits_depthwise_strips(const convolution& shape) {
  const windows& over = shape.over;
  const int taps = over.kernel[1];
  const bool has_steps = over.strides[1] == over.strides[2] &&
                         over.strides[1] <= (shape.task == convolution_task::scatter ? 1 : 2) &&
                         over.dilations[1] == 1 && over.dilations[2] == 1;
  const std::int64_t rows = std::max(shape.input.extents[1], shape.output.extents[1]) + 1;
  return has_steps && (taps == 3 || taps == 5 || taps == 7) && over.kernel[2] == taps && shape.is_flat_and_numbered() &&
         shape.input.are_channels_fastest() && shape.output.are_channels_fastest() &&
         shape.output.extents[2] * over.strides[2] >= 3 && is_working(shape.input.type) &&
         is_working(shape.weights.type) && shape.output.type == shape.input.type &&
         shape.output.size() / shape.output.extents[1] / 2 < (std::int64_t{1} << 30) / rows;
}

bound_launch<convolution> plan_depthwise_strips(const convolution& shape) {
  return plan_strips(shape, shape.output.extents[1]).launch;
}

direct_correlation plan_strip_correlation(const convolution& shape) {
  const windows& over = shape.over;
  return plan_strips(shape, static_cast<int>(divide_up(shape.input.extents[1] + over.pads_begin[1], over.strides[1])) -
                                first_step(over, over.strides[1]));
}

}  // namespace gantry::detail
