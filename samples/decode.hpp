// A Llama-style model with random weights, whose cache is in pages or in one piece. Each launch of one task graph draws
// the next token of every sequence in a batch.
#pragma once

#include <gantry/dnn.hpp>
#include <gantry/launch.hpp>

#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

namespace decoder {

using gantry::bf16, gantry::buffer, gantry::data_type, gantry::reads, gantry::writes;
namespace dnn = gantry::dnn;

inline constexpr std::int64_t page_size = 16;

struct sizes {
  std::int64_t layers, model, hidden, heads, key_heads, words;
  std::int64_t prompt;  ///< The tokens that the cache holds of the first sequence at the start.
  std::int64_t sequences = 1;
  bool is_paged = false;

  [[nodiscard]] std::int64_t head_dim() const { return model / heads; }
  [[nodiscard]] std::int64_t prompt_of(std::int64_t sequence) const { return prompt / (sequence + 1); }
  [[nodiscard]] std::int64_t slots() const { return (prompt + 127) / page_size + 1; }  ///< For 128 more tokens.
  [[nodiscard]] std::int64_t capacity() const { return slots() * page_size; }
  [[nodiscard]] gantry::dimensions cache_shape() const {
    if (!is_paged) return {sequences, key_heads, capacity(), head_dim()};
    return {sequences * slots(), page_size, key_heads, head_dim()};
  }
};

inline constexpr sizes llama_8b{32, 4096, 14336, 32, 8, 128'256, 4096}, llama_1b{16, 2048, 8192, 32, 8, 128'256, 1024};
inline constexpr sizes tiny{2, 256, 256, 4, 2, 100, 70};

inline constexpr std::int64_t scale_block = 128;

/// The angle of pair i of a head.
inline double angle(const sizes& size, std::int64_t position, std::int64_t i) {
  return static_cast<double>(position) *
         std::pow(5e5, -2.0 * static_cast<double>(i) / static_cast<double>(size.head_dim()));
}

/// Stands in for trained values. They are uniform, with that deviation and mean.
inline buffer<bf16> random_values(std::int64_t count, double deviation, float mean = 0) {
  static std::uint64_t drawn = 0;
  buffer<bf16> values(count);
  const auto reach = static_cast<float>(std::numbers::sqrt3 * deviation);
  const auto fill = [=] __device__(bf16 * to, std::uint64_t seed) {
    const std::int64_t i = gantry::this_grid().thread_rank();
    std::uint64_t bits = (seed + i) * 0x9E37'79B9'7F4A'7C15;
    bits = (bits ^ bits >> 31) * 0xBF58'476D'1CE4'E5B9;
    if (i < count) to[i] = bf16(mean + (static_cast<float>(bits >> 40) * 0x1p-23f - 1) * reach);
  };
  gantry::launch({}, {gantry::grid_covering(count, 256), gantry::block(256)}, fill, values.data(), drawn += count);
  return values;
}

/// The weights of one projection, with a row for each output. They are either bf16, or 4-bit codes and their scales.
struct projection {
  projection(std::int64_t n, std::int64_t k, bool has_4_bits)
      : outputs(n), inputs(k), wide(random_values(n * k, 1 / std::sqrt(k))) {
    if (!has_4_bits) return;
    codes = buffer<std::byte>(n * k / 2);
    scales = buffer<bf16>(n * k / scale_block);
    dnn::quantize_to_fit({}, {dnn::quantization_type::per_block, 1, scale_block}, {wide.data(), {n, k}}, code_view(),
                         scale_view());
    wide = {};
  }

  [[nodiscard]] bool has_4_bits() const { return codes.size() > 0; }
  [[nodiscard]] gantry::tensor_view code_view() const { return {codes.data(), {data_type::s4, {outputs, inputs}}}; }
  [[nodiscard]] gantry::tensor_view scale_view() const { return {scales.data(), {outputs, inputs / scale_block}}; }
  [[nodiscard]] std::size_t bytes() const { return wide.size_bytes() + codes.size_bytes() + scales.size_bytes(); }

  std::int64_t outputs, inputs;
  buffer<bf16> wide, scales;
  buffer<std::byte> codes;
};

struct layer {
  layer(const sizes& size, bool has_4_bits)
      : to_heads((size.heads + 2 * size.key_heads) * size.head_dim(), size.model, has_4_bits),
        from_heads(size.model, size.model, has_4_bits),
        gate_and_up(2 * size.hidden, size.model, has_4_bits),
        down(size.model, size.hidden, has_4_bits),
        attention_gamma(random_values(size.model, 0.1, 1)),
        mlp_gamma(random_values(size.model, 0.1, 1)),
        keys(random_values(size.sequences * size.capacity() * size.key_heads * size.head_dim(), 2)),
        values(random_values(std::ssize(keys), 2)) {}

  projection to_heads, from_heads, gate_and_up, down;
  buffer<bf16> attention_gamma, mlp_gamma, keys, values;
};

/// What changes from token to token. It is on the device, so that one graph serves them all.
struct progress {
  static constexpr int fields = 3;
  int token, position, cache_length;
};

static __global__ void advance_sequences(progress* now) {
  gantry::wait_for_previous_launch();
  ++now[threadIdx.x].position;
  ++now[threadIdx.x].cache_length;
}
constexpr gantry::declared_kernel advance(advance_sequences, gantry::dependent_launch());

/// A server's pages come and go, so a sequence's lie anywhere.
inline std::vector<int> shuffled_pages(std::int64_t count) {
  std::vector<int> pages(count);
  std::iota(pages.begin(), pages.end(), 0);
  std::ranges::shuffle(pages, std::minstd_rand(count));
  return pages;
}

class model {
 public:
  model(const sizes& given, bool has_4_bits, const dnn::sample_attributes& sampling = {.temperature = 0})
      : size(given) {
    for (std::int64_t i = 0; i < size.layers; ++i) layers.emplace_back(size, has_4_bits);

    tasks.add("embed", reads(now), writes(x_), [this](const gantry::context& on) {
      dnn::embedding(on, {}, {words.wide.data(), {size.words, size.model}}, each_sequences(now.data()->token),
                     rows_of(x_));
    });
    for (const layer& each : layers) {
      add_projection("query, key and value", each.to_heads, x_, heads_, &each.attention_gamma);
      add_attention(each);
      add_projection("attention's output", each.from_heads, attended_, x_, nullptr);
      add_projection("gate and up", each.gate_and_up, x_, hidden_, &each.mlp_gamma);
      add_projection("down", each.down, hidden_, x_, nullptr);
    }
    add_projection("logits", words, x_, logits, &last_gamma);
    tasks.add("draw", reads(logits), writes(now), [=, this](const gantry::context& on) {
      dnn::sample(on, sampling, {rows_of(logits), each_sequences(now.data()->token), {{&now.data()->position, {1}}}});
    });
    tasks.add("advance", writes(now), [this](gantry::stream_ref stream) {
      gantry::launch(stream, {gantry::grid(1), gantry::block(size.sequences)}, advance, now.data());
    });
  }

  model(const model&) = delete;  // Its steps point to it.
  model& operator=(const model&) = delete;

  /// Starts again after the prompts.
  void start(int token) const {
    std::vector<progress> first(size.sequences);
    for (std::int64_t i = 0; i < size.sequences; ++i)
      first[i] = {token, static_cast<int>(size.prompt_of(i)), static_cast<int>(size.prompt_of(i)) + 1};
    now.copy_from(first);
  }

  /// What a lone sequence's first token must read: all the weights, and the cache.
  [[nodiscard]] std::size_t bytes_per_token() const {
    const layer& each = layers.front();
    const std::size_t cached = 2 * size.key_heads * size.prompt * size.head_dim() * sizeof(bf16);
    return words.bytes() + layers.size() * (each.to_heads.bytes() + each.from_heads.bytes() + each.gate_and_up.bytes() +
                                            each.down.bytes() + cached);
  }

  const sizes size;
  std::vector<layer> layers;
  projection words{size.words, size.model, false};  ///< These are the embeddings as well.
  buffer<bf16> last_gamma = random_values(size.model, 0.1, 1);
  buffer<int> page_table{shuffled_pages(size.sequences * size.slots())};
  buffer<float> logits{size.sequences * size.words};
  buffer<progress> now{size.sequences};
  gantry::task_graph tasks;

 private:
  template <class T>
  [[nodiscard]] gantry::tensor_view rows_of(const buffer<T>& values) const {
    return {values.data(), {size.sequences, std::ssize(values) / size.sequences}};
  }

  /// Views one field of all sequences' progress.
  [[nodiscard]] gantry::tensor_view each_sequences(int& first) const {
    return {&first, {size.sequences}, {progress::fields}};
  }

  /// With a gamma it normalises its input. Without one it adds to its output, which is the residual stream.
  template <class Output>
  void add_projection(const char* name, const projection& by, const buffer<bf16>& from, const buffer<Output>& to,
                      const buffer<bf16>* gamma) {
    const gantry::tensor_view dst = rows_of(to);
    dnn::linear_op::tensors tensors{rows_of(from), by.code_view(), dst};
    if (by.has_4_bits()) {
      tensors.weight_scales = by.scale_view();
    } else {
      tensors.weights = {by.wide.data(), {by.outputs, by.inputs}};
    }
    if (gamma != nullptr) {
      tensors.gamma = {gamma->data(), {by.inputs}};
    } else {
      tensors.residual = dst;
    }
    const dnn::linear_attributes attributes{.swiglu = by.outputs == 2 * dst.layout.shape()[1],
                                            .block_size = by.has_4_bits() ? scale_block : 0,
                                            .constant_weights = true};
    tasks.add(name, reads(from), writes(to), [=](const gantry::context& on) { dnn::linear(on, attributes, tensors); });
  }

  void add_attention(const layer& of) {
    const std::int64_t width = size.head_dim(), row = std::ssize(heads_) / size.sequences;
    const auto heads_from = [&](std::int64_t first, std::int64_t count) {
      return gantry::tensor_view(heads_.data() + first * width, {size.sequences, count, 1, width},
                                 {row, width, width, 1});
    };
    const gantry::tensor_view query = heads_from(0, size.heads), key = heads_from(size.heads, size.key_heads),
                              value = heads_from(size.heads + size.key_heads, size.key_heads);
    const gantry::tensor_view keys(of.keys.data(), size.cache_shape()), values(of.values.data(), size.cache_shape());

    tasks.add("rotate and append", reads(now), writes(heads_, keys, values), [=, this](const gantry::context& on) {
      const gantry::dimensions table{size.capacity(), width / 2};
      const gantry::const_tensor_view cos(cos_.data(), table), sin(sin_.data(), table),
          positions(&now.data()->position, {size.sequences, 1}, {progress::fields, 1});
      dnn::rotary_append_op::tensors tensors{query, key, value, cos, sin, positions, query, keys, values};
      if (size.is_paged) tensors.page_table = rows_of(page_table);
      dnn::rotary_append(on, {}, tensors);
    });
    tasks.add("attention", reads(now, heads_, keys, values), writes(attended_), [=, this](const gantry::context& on) {
      const gantry::tensor_view lengths = each_sequences(now.data()->cache_length);
      if (size.is_paged) {
        const gantry::dimensions shape{size.sequences, size.heads, width};
        dnn::paged_attention(on, {}, {heads_.data(), shape, {row, width, 1}}, keys, values, rows_of(page_table),
                             lengths, {attended_.data(), shape});
      } else {
        dnn::attention(on, {},
                       {.query = query,
                        .key = keys,
                        .value = values,
                        .dst = {attended_.data(), query.layout.shape()},
                        .key_lengths = lengths});
      }
    });
  }

  [[nodiscard]] buffer<float> table_of(double (*function)(double)) const {
    const std::int64_t pairs = size.head_dim() / 2;
    std::vector<float> table(size.capacity() * pairs);
    for (std::int64_t i = 0; i < std::ssize(table); ++i)
      table[i] = static_cast<float>(function(angle(size, i / pairs, i % pairs)));
    return buffer(table);
  }

  buffer<float> cos_ = table_of(std::cos), sin_ = table_of(std::sin);
  buffer<bf16> x_{size.sequences * size.model},
      heads_{size.sequences * (size.heads + 2 * size.key_heads) * size.head_dim()},
      attended_{size.sequences * size.model}, hidden_{size.sequences * size.hidden};
};

}  // namespace decoder
