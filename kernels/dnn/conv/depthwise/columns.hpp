// How the depthwise kernels for any layout read an image.
//
// A thread takes one channel, in a column of 14 outputs. The taps of a filter's column that lie whole strides apart
// meet the same inputs, and are called a chunk. For three taps, those are two runs. Neighbouring threads follow memory,
// so each of a run's loads is coalesced.
#pragma once

#include "kernels/dnn/conv/one_output.hpp"

namespace gantry::detail {

constexpr int column_rows = 2 * run_size - 2;

struct column_chunks {
  divisor by_stride, by_spacing;  ///< The spacing counts the taps from one of a chunk to the next.
  int count;                      ///< Those in a column. Chunk i starts at its tap i.

  explicit column_chunks(const windows& over)
      : by_stride(over.strides[1]),
        by_spacing(over.strides[1] % over.dilations[1] == 0 ? over.strides[1] / over.dilations[1] : over.kernel[1]),
        count(std::min<int>(spacing(), over.kernel[1])) {}

  [[nodiscard]] constexpr int spacing() const { return static_cast<int>(by_spacing.value()); }
  [[nodiscard]] constexpr int taps_of(const windows& over, int chunk) const {
    return static_cast<int>((over.kernel[1] - chunk + spacing() - 1) / by_spacing);
  }
};

inline int longest_chunk(const windows& over) { return column_chunks(over).taps_of(over, 0); }

/// The inputs that a chunk of up to `Taps` taps meets in the windows from `own` down, at any column of the filter.
/// Those in the padding are zeros.
template <class T, int Taps>
class column_inputs {
 public:
  using loaded = std::array<code_run<run_size>, 2>;

  __device__ __forceinline__ column_inputs(const convolution& problem, const column_chunks& chunks,
                                           const image_place& own, int depth, int chunk)
      : taps_(chunks.taps_of(problem.over, chunk)),
        dilation_(problem.over.dilations[2]),
        width_(problem.input.extents[2]),
        step_(problem.over.strides[1] * problem.input.strides[1]),
        column_step_(dilation_ * problem.input.strides[2]) {
    const image& input = problem.input;
    const point tap{depth, chunk, 0};
    const point at = run_of<int, 3>([&](int axis) { return problem.over.coordinate(axis, own.at[axis], tap[axis]); });
    const int needed = min(problem.output.extents[1] - own.at[1], column_rows) + taps_ - 1;
    const auto inputs_above = [&](int row) {
      const auto steps = (max(row - at[1], 0) + chunks.by_stride.value() - 1) / chunks.by_stride;
      return (1u << min(static_cast<int>(steps), needed)) - 1;
    };
    present_ = input.contains({at[0], 0, 0}) ? inputs_above(input.extents[1]) & ~inputs_above(0) : 0;
    column_ = at[2];
    first_ = static_cast<const code_of_type<T>*>(input.data) + own.start_in(input) + input.offset_of(at);
  }

  [[nodiscard]] __device__ int taps() const { return taps_; }
  __device__ void move_right(int columns) { column_ += columns * dilation_, first_ += columns * column_step_; }
  [[nodiscard]] __device__ __forceinline__ loaded load() const { return {load_run(0), load_run(1)}; }

  /// Calls `visit(t, row, input)` for the chunk's tap t in each window.
  template <class Visit>
  __device__ __forceinline__ void for_each(const loaded& runs, Visit visit) const {
    constexpr data_type type = data_type_of<T>;
    std::array<run_values, 3> values{widen_working(type, runs[0]), widen_working(type, runs[1])};
#pragma unroll
    for (int t = 0; t < Taps; ++t) {
      if (t > 0 && t >= taps_) break;
      if (t + column_rows == 2 * run_size + 1) values[2] = widen_working(type, load_run(2));
#pragma unroll
      for (int row = 0; row < column_rows; ++row) visit(t, row, values[(row + t) / run_size][(row + t) % run_size]);
    }
  }

 private:
  [[nodiscard]] __device__ __forceinline__ code_run<run_size> load_run(int i) const {
    const unsigned needed = (1u << (column_rows + Taps - 1)) - 1;
    const unsigned present = static_cast<unsigned>(column_) < static_cast<unsigned>(width_) ? present_ & needed : 0;
    return load_present(first_ + i * run_size * step_, step_, present >> i * run_size);
  }

  int taps_, dilation_, width_, column_;
  std::int64_t step_, column_step_;
  const code_of_type<T>* first_;
  unsigned present_;
};

/// A thread's outputs, in two runs.
template <class T>
struct column_outputs {
  code_of_type<T>* first;
  std::int64_t stride;
  unsigned present;

  __device__ __forceinline__ column_outputs(const image& output, const image_place& own)
      : first(static_cast<code_of_type<T>*>(output.data) + own.start_in(output) + output.offset_of(own.at)),
        stride(output.strides[1]),
        present((1u << min(output.extents[1] - own.at[1], column_rows)) - 1) {}

  [[nodiscard]] __device__ __forceinline__ code_run<run_size> load(int i) const {
    return load_present(first + i * run_size * stride, stride, present_in(i));
  }
  __device__ __forceinline__ void store(int i, const run_values& values) const {
    store_present(first + i * run_size * stride, stride, present_in(i), narrow_working(data_type_of<T>, values));
  }

 private:
  [[nodiscard]] __device__ unsigned present_in(int i) const {
    return (present & ((1u << column_rows) - 1)) >> i * run_size;
  }
};

}  // namespace gantry::detail
