// A small GPT on bytes, in f32. One launch of a task graph takes a batch, runs both passes and updates the weights.
#pragma once

#include <gantry/dnn.hpp>
#include <gantry/launch.hpp>

#include <cmath>
#include <deque>
#include <functional>
#include <random>
#include <ranges>

namespace trainer {

using gantry::buffer, gantry::context, gantry::reads, gantry::tensor_view, gantry::writes;
namespace dnn = gantry::dnn;

struct sizes {
  std::int64_t layers, width, heads, positions, batch;

  [[nodiscard]] std::int64_t tokens() const { return batch * positions; }
};

inline constexpr sizes tiny{2, 32, 2, 16, 4}, small{4, 256, 4, 128, 32};
inline constexpr std::int64_t byte_values = 256;

/// Each row of the batch is a piece of the text, and its labels are that piece one byte on.
static __global__ void take_batch(const char* text, std::int64_t length, const int* step, int* tokens, int* labels) {
  const std::uint64_t row = static_cast<std::uint64_t>(*step) * gridDim.x + blockIdx.x;
  const char* const own = text + row * 2'654'435'761 % (length - blockDim.x) + threadIdx.x;
  tokens[blockIdx.x * blockDim.x + threadIdx.x] = static_cast<unsigned char>(own[0]);
  labels[blockIdx.x * blockDim.x + threadIdx.x] = static_cast<unsigned char>(own[1]);
}

/// A tensor, and the loss's gradient by it.
struct variable {
  tensor_view value, diff;
};

class model {
 public:
  model(const sizes& given, const std::vector<char>& text) : size(given), text_(text) {
    train.add("take a batch", reads(step_), writes(tokens, labels_), [this](gantry::stream_ref stream) {
      gantry::launch(stream, {gantry::grid(size.batch), gantry::block(size.positions)}, take_batch, text_.data(),
                     std::ssize(text_), step_.data(), tokens.data(), labels_.data());
    });
    variable x = embedded();
    for (std::int64_t layer = 0; layer < size.layers; ++layer) {
      x = with_residual(x, [&](const variable& from) { return attended(projected(from, 3 * size.width)); });
      x = with_residual(x, [&](const variable& from) { return gated(projected(from, 6 * size.width)); });
    }
    const variable last = projected(normalised(x), byte_values);
    logits = static_cast<const float*>(last.value.data);

    train.add("loss", reads(last.value, labels_), writes(loss, last.diff), [=, this](const context& on) {
      dnn::cross_entropy(on, {}, {last.value, {labels_.data(), {size.tokens()}}, {loss.data(), {1}}, last.diff});
    });
    for (const auto& add_step : std::views::reverse(backward_)) add_step();
    train.add("AdamW", reads(updated_.gradients),
              writes(updated_.parameters, updated_.first_moments, updated_.second_moments, step_),
              [this](const context& on) { dnn::adamw(on, optimiser_, updated_); });
  }

  model(const model&) = delete;  // Its steps point to it.
  model& operator=(const model&) = delete;

  const sizes size;
  buffer<int> tokens{size.tokens()};
  buffer<float> loss{1};
  const float* logits = nullptr;      ///< Their shape is [batch, positions, byte values].
  gantry::task_graph train, predict;  ///< The second has only the steps from the tokens to the logits.

 private:
  tensor_view stored(const gantry::dimensions& shape, std::vector<float> values = {}) {
    values.resize(gantry::tensor_layout(gantry::data_type::f32, shape).element_count());
    return {storage_.emplace_back(values).data(), shape};
  }

  variable activation(std::int64_t columns) {
    return {stored({size.tokens(), columns}), stored({size.tokens(), columns})};
  }

  /// A matrix starts random, and decays. A vector starts as ones.
  variable parameter(const gantry::dimensions& shape) {
    const bool is_matrix = shape.size() == 2;
    std::vector<float> values(is_matrix ? shape[0] * shape[1] : shape[0], 1);
    if (is_matrix) {
      for (float& each : values)
        each = static_cast<float>((static_cast<double>(random_()) * 0x1p-30 - 1) / std::sqrt(shape[1]));
    } else {
      optimiser_.undecayed.push_back(std::ssize(updated_.parameters));
    }
    const variable made{stored(shape, values), stored(shape)};
    updated_.parameters.push_back(made.value);
    updated_.gradients.emplace_back(made.diff);
    updated_.first_moments.push_back(stored(shape));
    updated_.second_moments.push_back(stored(shape));
    return made;
  }

  void forward(const char* name, const auto& read, const auto& written, const auto& enqueue) {
    for (gantry::task_graph* tasks : {&train, &predict}) tasks->add(name, read, written, enqueue);
  }

  /// These steps are added after the loss, in the reverse of this order.
  void backward(const char* name, const auto& read, const auto& written, const auto& enqueue) {
    backward_.emplace_back([=, this] { train.add(name, read, written, enqueue); });
  }

  variable embedded() {
    const variable table = parameter({byte_values, size.width}), y = activation(size.width);
    const tensor_view indices(tokens.data(), {size.tokens()});
    forward("embedding", reads(table.value, indices), writes(y.value),
            [=](const context& on) { dnn::embedding(on, {}, table.value, indices, y.value); });
    backward("embedding's gradient", reads(y.diff, indices), writes(table.diff),
             [=](const context& on) { dnn::embedding_backward(on, {}, y.diff, indices, table.diff); });
    return y;
  }

  variable normalised(const variable& x) {
    const variable gamma = parameter({size.width}), y = activation(size.width);
    forward("norm", reads(x.value, gamma.value), writes(y.value),
            [=](const context& on) { dnn::rms_norm(on, {}, x.value, gamma.value, y.value); });
    backward(
        "norm's gradients", reads(x.value, y.diff, gamma.value), writes(x.diff, gamma.diff),
        [=](const context& on) { dnn::rms_norm_backward(on, {}, {x.value, y.diff, x.diff, gamma.value, gamma.diff}); });
    return y;
  }

  variable projected(const variable& x, std::int64_t outputs, const std::optional<tensor_view>& added = {}) {
    const variable weights = parameter({outputs, x.value.layout.shape()[1]}), y = activation(outputs);
    forward(
        "projection", reads(x.value, weights.value, added.value_or(x.value)), writes(y.value),
        [=](const context& on) { dnn::matmul(on, {.transpose_b = true}, {x.value, weights.value, y.value, added}); });
    backward("weights' gradient", reads(y.diff, x.value), writes(weights.diff),
             [=](const context& on) { dnn::matmul(on, {.transpose_a = true}, y.diff, x.value, weights.diff); });
    backward("input's gradient", reads(y.diff, weights.value), writes(x.diff),
             [=](const context& on) { dnn::matmul(on, {}, y.diff, weights.value, x.diff); });
    return y;
  }

  /// Returns x plus a projection of what `branch` makes of x's norm.
  variable with_residual(const variable& x, const std::function<variable(const variable&)>& branch) {
    const std::size_t before_branch = backward_.size();
    const variable y = projected(branch(normalised(x)), size.width, x.value);
    backward("residual's gradient", reads(y.diff), writes(x.diff),
             [=](const context& on) { dnn::binary(on, {}, x.diff, y.diff, x.diff); });
    std::rotate(backward_.begin() + before_branch, backward_.end() - 1, backward_.end());
    return y;
  }

  /// Views some of a tensor's heads as [batch, heads, positions, head dimension].
  [[nodiscard]] variable heads_of(const variable& x, std::int64_t first, std::int64_t count) const {
    const std::int64_t row = x.value.layout.shape()[1], head = size.width / size.heads;
    const gantry::tensor_layout layout(gantry::data_type::f32, {size.batch, count, size.positions, head},
                                       {size.positions * row, head, row, 1});
    return {{static_cast<float*>(x.value.data) + first * head, layout},
            {static_cast<float*>(x.diff.data) + first * head, layout}};
  }

  /// x holds the queries, the keys and the values side by side. The first two are rotated in place.
  variable attended(const variable& x) {
    const std::int64_t heads = size.heads, pairs = size.width / heads / 2;
    std::vector<float> cosines, sines;
    for (std::int64_t i = 0; i < size.positions * pairs; ++i) {
      const auto [position, pair] = std::div(i, pairs);
      const double angle =
          static_cast<double>(position) * std::pow(1e4, -static_cast<double>(pair) / static_cast<double>(pairs));
      cosines.push_back(static_cast<float>(std::cos(angle)));
      sines.push_back(static_cast<float>(std::sin(angle)));
    }
    const tensor_view cos = stored({size.positions, pairs}, cosines), sin = stored({size.positions, pairs}, sines),
                      sums = stored({size.batch, heads, size.positions});
    const variable y = activation(size.width), result = heads_of(y, 0, heads), turned = heads_of(x, 0, 2 * heads),
                   query = heads_of(x, 0, heads), key = heads_of(x, heads, heads),
                   value = heads_of(x, 2 * heads, heads);
    const dnn::attention_attributes causal{.causal = dnn::causal_mask::top_left};
    forward("attention", reads(), writes(x.value, y.value, sums), [=](const context& on) {
      dnn::rotary_embedding(on, {}, turned.value, turned.value, cos, sin);
      dnn::attention(
          on, causal,
          {.query = query.value, .key = key.value, .value = value.value, .dst = result.value, .log_sum_exp = sums});
    });
    backward("attention's gradients", reads(x.value, y.value, y.diff, sums), writes(x.diff), [=](const context& on) {
      dnn::attention_backward(
          on, causal,
          {query.value, key.value, value.value, result.value, sums, result.diff, query.diff, key.diff, value.diff});
      dnn::rotary_embedding_backward(on, {}, turned.diff, turned.diff, cos, sin);
    });
    return y;
  }

  /// The first half of x's columns gates the second.
  variable gated(const variable& x) {
    const std::int64_t half = x.value.layout.shape()[1] / 2;
    const auto half_of = [half](const tensor_view& whole, int which) {
      return tensor_view(static_cast<float*>(whole.data) + which * half,
                         {whole.layout.type(), {whole.layout.shape()[0], half}, whole.layout.strides()});
    };
    const variable y = activation(half);
    forward("SwiGLU", reads(x.value), writes(y.value),
            [=](const context& on) { dnn::swiglu(on, {}, half_of(x.value, 0), half_of(x.value, 1), y.value); });
    backward("SwiGLU's gradients", reads(x.value, y.diff), writes(x.diff), [=](const context& on) {
      dnn::swiglu_backward(on, {}, half_of(x.value, 0), half_of(x.value, 1), y.diff, half_of(x.diff, 0),
                           half_of(x.diff, 1));
    });
    return y;
  }

  buffer<char> text_;
  buffer<int> labels_{size.tokens()}, step_{std::vector{0}};
  std::deque<buffer<float>> storage_;
  std::minstd_rand random_;  // NOLINT(cert-msc32-c, cert-msc51-cpp): every run should repeat
  std::vector<std::function<void()>> backward_;
  dnn::adamw_attributes optimiser_{.learning_rate = 3e-3, .max_gradient_norm = 1};
  dnn::adamw_op::tensors updated_{.step = {step_.data(), {1}}};
};

}  // namespace trainer
