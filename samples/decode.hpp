// A Llama-style model with random weights, which decodes one token in each launch of one task graph.
#pragma once

#include <gantry/dnn.hpp>
#include <gantry/launch.hpp>

#include <cmath>
#include <numbers>

namespace decoder {

using gantry::bf16, gantry::buffer, gantry::data_type, gantry::reads, gantry::writes;
namespace dnn = gantry::dnn;

struct sizes {
  std::int64_t layers, model, hidden, heads, key_heads, words;
  std::int64_t prompt;  ///< The tokens that the cache holds at the start.

  [[nodiscard]] std::int64_t head_dim() const { return model / heads; }
  [[nodiscard]] std::int64_t capacity() const { return prompt + 128; }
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
        keys(random_values(size.key_heads * size.capacity() * size.head_dim(), 2)),
        values(random_values(size.key_heads * size.capacity() * size.head_dim(), 2)) {}

  projection to_heads, from_heads, gate_and_up, down;
  buffer<bf16> attention_gamma, mlp_gamma, keys, values;
};

/// What changes from token to token. It is on the device, so that one graph serves them all.
struct progress {
  int token, position, cache_length;
};

static __global__ void embed_token(const progress* now, const bf16* embeddings, bf16* x, std::int64_t model) {
  gantry::wait_for_previous_launch();
  gantry::allow_next_launch();
  if (const std::int64_t i = gantry::this_grid().thread_rank(); i < model) x[i] = embeddings[now->token * model + i];
}
constexpr gantry::declared_kernel embed(embed_token, gantry::block(256), gantry::dependent_launch());

inline constexpr int choosing_threads = 1024;

/// Takes the likeliest word as the next token.
static __global__ void __launch_bounds__(choosing_threads) choose_token(const float* logits, int words, progress* now) {
  __shared__ unsigned long long best;  // A logit's bits, in an order that compares like it, and then its word.
  if (threadIdx.x == 0) best = 0;
  __syncthreads();
  gantry::wait_for_previous_launch();
  unsigned long long own = 0;
#pragma unroll 16
  for (int word = threadIdx.x; word < words; word += choosing_threads) {
    const unsigned bits = __float_as_uint(logits[word]), ordered = bits >> 31 != 0 ? ~bits : bits | 1u << 31;
    own = max(own, static_cast<unsigned long long>(ordered) << 32 | word);
  }
  for (int lanes = gantry::warp_size() / 2; lanes > 0; lanes /= 2) own = max(own, __shfl_xor(own, lanes));
  if (threadIdx.x % gantry::warp_size() == 0) atomicMax(&best, own);
  __syncthreads();
  if (threadIdx.x == 0) *now = {static_cast<int>(best & 0xFFFF'FFFF), now->position + 1, now->cache_length + 1};
}
constexpr gantry::declared_kernel choose(choose_token, gantry::grid(1), gantry::block(choosing_threads),
                                         gantry::dependent_launch());

class model {
 public:
  model(const sizes& given, bool has_4_bits) : size(given) {
    for (std::int64_t i = 0; i < size.layers; ++i) layers.emplace_back(size, has_4_bits);

    tasks.add("embed", reads(now), writes(x_), [this](gantry::stream_ref stream) {
      gantry::launch(stream, gantry::grid_covering(size.model, 256), embed, now.data(), words.wide.data(), x_.data(),
                     size.model);
    });
    for (const layer& each : layers) {
      add_projection("query, key and value", each.to_heads, x_, heads_, &each.attention_gamma);
      add_attention(each);
      add_projection("attention's output", each.from_heads, attended_, x_, nullptr);
      add_projection("gate and up", each.gate_and_up, x_, hidden_, &each.mlp_gamma);
      add_projection("down", each.down, hidden_, x_, nullptr);
    }
    add_projection("logits", words, x_, logits, &last_gamma);
    tasks.add("choose", reads(logits), writes(now), [this](gantry::stream_ref stream) {
      gantry::launch(stream, {}, choose, logits.data(), size.words, now.data());
    });
  }

  model(const model&) = delete;  // Its steps point to it.
  model& operator=(const model&) = delete;

  /// Starts again after the prompt.
  void start(int token) const {
    now.copy_from(std::vector{progress{token, static_cast<int>(size.prompt), static_cast<int>(size.prompt) + 1}});
  }

  /// What the first token after the prompt must read: all the weights, and the cache.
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
  buffer<float> logits{size.words};
  buffer<progress> now{1};
  gantry::task_graph tasks;

 private:
  /// With a gamma it normalises its input. Without one it adds to its output, which is the residual stream.
  template <class Output>
  void add_projection(const char* name, const projection& by, const buffer<bf16>& from, const buffer<Output>& to,
                      const buffer<bf16>* gamma) {
    const gantry::tensor_view dst(to.data(), {1, std::ssize(to)});
    dnn::linear_op::tensors tensors{{from.data(), {1, by.inputs}}, by.code_view(), dst};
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
    const dnn::linear_attributes attributes{.swiglu = by.outputs == 2 * std::ssize(to),
                                            .block_size = by.has_4_bits() ? scale_block : 0,
                                            .constant_weights = true};
    tasks.add(name, reads(from), writes(to), [=](const gantry::context& on) { dnn::linear(on, attributes, tensors); });
  }

  void add_attention(const layer& of) {
    const std::int64_t width = size.head_dim();
    const auto heads_from = [&](std::int64_t first, std::int64_t count) {
      return gantry::tensor_view(heads_.data() + first * width, {1, count, 1, width});
    };
    const gantry::tensor_view query = heads_from(0, size.heads), key = heads_from(size.heads, size.key_heads),
                              value = heads_from(size.heads + size.key_heads, size.key_heads);
    const gantry::dimensions cache{1, size.key_heads, size.capacity(), width}, table{size.capacity(), width / 2};
    const gantry::tensor_view keys(of.keys.data(), cache), values(of.values.data(), cache);

    tasks.add("rotate and append", reads(now), writes(heads_, keys, values), [=, this](const gantry::context& on) {
      const gantry::const_tensor_view cos(cos_.data(), table), sin(sin_.data(), table),
          position(&now.data()->position, {1});
      dnn::rotary_append(on, {}, {query, key, value, cos, sin, position, query, keys, values});
    });
    tasks.add("attention", reads(now, query, keys, values), writes(attended_), [=, this](const gantry::context& on) {
      dnn::attention(on, {},
                     {.query = query,
                      .key = keys,
                      .value = values,
                      .dst = {attended_.data(), query.layout},
                      .key_lengths = {{&now.data()->cache_length, {1}}}});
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
  buffer<bf16> x_{size.model}, heads_{(size.heads + 2 * size.key_heads) * size.head_dim()}, attended_{size.model},
      hidden_{size.hidden};
};

}  // namespace decoder
