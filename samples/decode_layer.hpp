// One layer of a Llama-style model, decoding one token, in nine launches.
#pragma once

#include <gantry/dnn.hpp>
#include <gantry/launch.hpp>

#include <cmath>
#include <numbers>

namespace decoder {

using gantry::bf16, gantry::buffer, gantry::data_type, gantry::tensor_layout;
namespace dnn = gantry::dnn;

struct sizes {
  std::int64_t model = 4096, hidden = 14336, heads = 32, key_heads = 8, cached = 4096;

  [[nodiscard]] std::int64_t width() const { return model / heads; }
  [[nodiscard]] std::int64_t keys_width() const { return key_heads * width(); }
};

/// Stands in for trained values, with that deviation.
static __global__ void fill(bf16* values, std::int64_t count, float deviation) {
  const std::int64_t i = gantry::this_grid().thread_rank();
  std::uint64_t bits = (i + count) * 0x9E37'79B9'7F4A'7C15;
  bits = (bits ^ bits >> 31) * 0xBF58'476D'1CE4'E5B9;
  if (i < count)
    values[i] = bf16((static_cast<float>(bits >> 40) * 0x1p-23f - 1) * std::numbers::sqrt3_v<float> * deviation);
}

inline buffer<bf16> random_values(std::int64_t count, double deviation) {
  buffer<bf16> values(count);
  gantry::launch({}, {gantry::grid_covering(count, 256), gantry::block(256)}, fill, values.data(), count, deviation)
      .wait();
  return values;
}

/// The first half becomes swish(itself) times the second. Like the suite's kernels, it is safe as a dependent launch.
static __global__ void gate(bf16* halves, std::int64_t count) {
  gantry::wait_for_previous_launch();
  gantry::allow_next_launch();
  if (const std::int64_t i = gantry::this_grid().thread_rank(); i < count) {
    const auto x = float(halves[i]);
    halves[i] = bf16(x / (1 + expf(-x)) * float(halves[count + i]));
  }
}

/// y = W x, plus a residual if it adds one.
struct projection {
  projection(std::int64_t n, std::int64_t k, bool adds, bool has_4_bits)
      : outputs(n), inputs(k), weights(random_values(n * k, 1 / std::sqrt(k))), plan(planned(adds, has_4_bits)) {}

  void run(const gantry::context& on, const bf16* x, bf16* y, const bf16* residual = nullptr) const {
    const void* read = codes.size() > 0 ? static_cast<const void*>(codes.data()) : weights.data();
    plan.run(on, {.src = x, .weights = read, .dst = y, .bias = residual, .weight_scales = scales.data()});
  }

  std::int64_t outputs, inputs;
  buffer<bf16> weights, scales;  ///< With 4 bits, the weights are what the codes stand for.
  buffer<std::byte> codes;
  dnn::matmul_plan plan;

 private:
  dnn::matmul_plan planned(bool adds, bool has_4_bits) {
    const tensor_layout whole(data_type::bf16, {outputs, inputs}), row(data_type::bf16, {1, outputs});
    dnn::matmul_layouts layouts{{data_type::bf16, {1, inputs}}, whole, row, adds ? std::optional(row) : std::nullopt};
    if (!has_4_bits) return {{.transpose_b = true}, layouts};

    const dnn::matmul_attributes attributes{.transpose_b = true, .block_size = 128};
    const dnn::quantization_attributes blocks{dnn::quantization_type::per_block, 1, 128};
    const tensor_layout of_scales(data_type::bf16, dnn::scales_shape(blocks, whole.shape()));
    layouts.weights = dnn::prepacked_layout(attributes, {data_type::s4, whole.shape()});
    layouts.weight_scales = of_scales;
    codes = buffer<std::byte>(layouts.weights.size_bytes());
    scales = buffer<bf16>(of_scales.element_count());
    const gantry::tensor_view wide(weights.data(), whole), packed(codes.data(), layouts.weights),
        factors(scales.data(), of_scales);
    dnn::quantize_to_fit({}, blocks, wide, packed, factors);
    dnn::dequantize({}, blocks, packed, wide, factors);
    return {attributes, layouts};
  }
};

/// A token's row of the cache is its values and then its keys. One projection writes the new row, and after it the
/// queries, where later tokens will go. So nothing is copied, and one launch rotates both keys and queries.
struct layer {
  layer(const sizes& given, bool has_4_bits)
      : size(given),
        to_heads(2 * size.keys_width() + size.model, size.model, false, has_4_bits),
        from_heads(size.model, size.model, true, has_4_bits),
        widen(2 * size.hidden, size.model, false, has_4_bits),
        narrow(size.model, size.hidden, true, has_4_bits) {}

  /// Each launch may set itself up while the one before it ends.
  void enqueue(gantry::stream_ref stream) const {
    const gantry::context on(stream, gantry::config(gantry::dependent_launch()));
    norm.run(on, x.data(), gamma.data(), normal.data());
    to_heads.run(on, normal.data(), new_row());
    rotate(on);
    attention.run(on, {queries(), cache.data() + size.keys_width(), cache.data(), attended.data()});
    from_heads.run(on, attended.data(), middle.data(), x.data());
    norm.run(on, middle.data(), gamma.data(), normal.data());
    widen.run(on, normal.data(), halves.data());
    apply_gate(stream);
    narrow.run(on, halves.data(), y.data(), middle.data());
  }

  void rotate(const gantry::context& on) const {
    bf16* heads = new_row() + size.keys_width();
    rotary.run(on, {heads, heads, cos.data(), sin.data()});
  }

  void apply_gate(gantry::stream_ref stream) const {
    gantry::launch(stream, {gantry::grid_covering(size.hidden, 256), gantry::block(256), gantry::dependent_launch()},
                   gate, halves.data(), size.hidden);
  }

  [[nodiscard]] bf16* new_row() const { return cache.data() + size.cached * 2 * size.keys_width(); }
  [[nodiscard]] bf16* queries() const { return new_row() + 2 * size.keys_width(); }

  /// Of pair i of a head, at the new token's position.
  [[nodiscard]] double angle(std::int64_t i) const {
    return static_cast<double>(size.cached) *
           std::pow(5e5, -2.0 * static_cast<double>(i) / static_cast<double>(size.width()));
  }

  [[nodiscard]] buffer<float> table_of(double (*function)(double)) const {
    std::vector<float> values(size.width() / 2);
    for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<float>(function(angle(i)));
    return buffer(values);
  }

  sizes size;
  projection to_heads, from_heads, widen, narrow;
  buffer<bf16> x = random_values(size.model, 1), gamma{std::vector(size.model, bf16(1.5f))};
  buffer<bf16> cache = random_values(size.cached * 2 * size.keys_width() + to_heads.outputs, 2);
  buffer<bf16> normal{size.model}, attended{size.model}, middle{size.model}, halves{2 * size.hidden}, y{size.model};
  buffer<float> cos = table_of(std::cos), sin = table_of(std::sin);

  tensor_layout of_token{data_type::bf16, {size.model}}, of_angles{data_type::f32, {size.width() / 2}};
  tensor_layout of_rotated{data_type::bf16, {1, size.key_heads + size.heads, 1, size.width()}};
  tensor_layout of_queries{data_type::bf16, {1, size.heads, 1, size.width()}};
  tensor_layout of_keys{
      data_type::bf16, {1, size.key_heads, size.cached + 1, size.width()}, {0, size.width(), 2 * size.keys_width(), 1}};
  dnn::rms_norm_plan norm{{}, of_token, of_token, of_token};
  dnn::rotary_embedding_plan rotary{{}, {of_rotated, of_rotated, of_angles, of_angles}};
  dnn::attention_plan attention{{}, {of_queries, of_keys, of_keys, of_queries}};
};

}  // namespace decoder
