#pragma once

#include <gantry/core/tensor.hpp>

#include <algorithm>

namespace gantry::bench {

/// A row names its shape NxCxHxW, and stores it with the channels last.
struct images {
  std::int64_t count, channels, height, width;

  struct place {
    std::int64_t image, row, column, channel;
  };

  [[nodiscard]] dimensions shape() const { return {count, height, width, channels}; }

  [[nodiscard]] place place_of(std::int64_t i) const {
    return {i / channels / width / height, i / channels / width % height, i / channels % width, i % channels};
  }

  [[nodiscard]] std::int64_t size() const { return count * height * width * channels; }
  [[nodiscard]] bool holds(const place& at) const {
    return at.row >= 0 && at.row < height && at.column >= 0 && at.column < width;
  }

  /// Past an edge, the element at that edge.
  [[nodiscard]] std::int64_t index_of(const place& at) const {
    const std::int64_t row = std::clamp<std::int64_t>(at.row, 0, height - 1);
    const std::int64_t column = std::clamp<std::int64_t>(at.column, 0, width - 1);
    return ((at.image * height + row) * width + column) * channels + at.channel;
  }
};

}  // namespace gantry::bench
