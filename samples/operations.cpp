// The example of each family's page in docs/. Each function runs one, and says whether its result is right.
#include <gantry/blas.hpp>
#include <gantry/dnn.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numbers>
#include <vector>

namespace {

namespace blas = gantry::blas;
namespace dnn = gantry::dnn;
using floats = std::vector<float>;
using gantry::data_type;

bool holds(const gantry::buffer<float>& found, const floats& wanted) {
  return std::ranges::equal(found.to_host(), wanted, [](float a, float b) { return std::abs(a - b) < 1e-4f; });
}

bool plans(const gantry::stream& stream) {
  const gantry::buffer<float> a(floats{1, 2, 3, 4}), b(floats{1, 0, 0, 1}), c(4);

  // A one-line call takes tensors. It finds its plan in the cache, or makes it.
  dnn::matmul(stream, {}, {a.data(), {2, 2}}, {b.data(), {2, 2}}, {c.data(), {2, 2}});

  // A plan takes layouts, and each of its runs takes pointers.
  const gantry::tensor_layout square(data_type::f32, {2, 2});
  const dnn::matmul_plan doubling({.scale = 2}, square, square, square);
  doubling.run(stream, a.data(), b.data(), c.data());

  const dnn::matmul_op::layouts layouts{.src = square, .weights = square, .dst = square};
  const gantry::plan_options options{.allow_tf32 = true, .workspace_limit = 0};
  if (const gantry::support answer = dnn::matmul_plan::supports({}, layouts, options); !answer) {
    std::cerr << answer.reason << '\n';
    return false;
  }
  const dnn::matmul_plan plan({}, layouts, options);
  return holds(c, {2, 4, 6, 8}) && plan.workspace_bytes() == 0;
}

bool batches(const gantry::stream& stream) {
  const gantry::buffer<float> x(floats{1, 2}), y(floats{0, 0, 10, 10, 20, 20});
  // y += 2 x for three vectors of two elements. Each y lies 2 elements after the last, and all read the same x.
  blas::axpy(blas::in_batches(stream, 3), 2, 2.0, x.data(), 1, blas::strided(y.data(), 2), 1);
  return holds(y, {2, 4, 12, 14, 22, 24});
}

bool solvers(const gantry::stream& stream) {
  const gantry::buffer<float> a(floats{1, 3, 2, 4, 2, 0, 0, 4}), b(floats{5, 11, 6, 8});
  const gantry::buffer<int> pivots(4), info(2);
  // Two systems of two equations each. The matrices lie 4 elements apart, and the pivots and right-hand sides 2.
  const auto both = blas::in_batches(stream, 2);
  const auto factors = blas::strided(a.data(), 4), swaps = blas::strided(pivots.data(), 2);
  blas::getrf(both, 2, factors, 2, swaps, info.data());
  blas::getrs(both, blas::op::none, 2, 1, factors, 2, swaps, blas::strided(b.data(), 2), 2);
  return holds(b, {1, 2, 3, 2}) && info.to_host() == std::vector{0, 0};
}

bool pointwise(const gantry::stream& stream) {
  // The row {10, -10} is broadcast over both rows of x. The ReLU then works in place.
  const gantry::buffer<float> x(floats{1, 2, 3, 14}), row(floats{10, -10}), y(4);
  dnn::binary(stream, {dnn::binary_function::add}, {x.data(), {2, 2}}, {row.data(), {2}}, {y.data(), {2, 2}});
  dnn::unary(stream, {dnn::unary_function::relu}, {y.data(), {4}}, {y.data(), {4}});
  return holds(y, {11, 0, 13, 4});
}

bool softmax(const gantry::stream& stream) {
  const gantry::buffer<float> x(floats{5, 5, 0, std::log(3.0f)}), y(4);
  dnn::softmax(stream, {.axis = -1}, {x.data(), {2, 2}}, {y.data(), {2, 2}});
  return holds(y, {0.5, 0.5, 0.25, 0.75});
}

bool norms(const gantry::stream& stream) {
  const gantry::buffer<float> x(floats{1, 3, 10, 30}), y(4);
  dnn::layer_norm(stream, {.use_affine = false, .keep_stats = false},
                  {.src = {x.data(), {2, 2}}, .dst = {y.data(), {2, 2}}});
  return holds(y, {-1, 1, -1, 1});
}

bool reductions(const gantry::stream& stream) {
  const gantry::buffer<float> x(floats{1, 2, 3, 4, 5, 6}), means(2);
  dnn::reduce(stream, {.function = dnn::reduce_function::mean, .axes = {1}}, {x.data(), {2, 3}}, {means.data(), {2}});
  return holds(means, {2, 5});
}

bool pooling(const gantry::stream& stream) {
  // One image of 2 by 4 pixels, with one channel.
  const gantry::buffer<float> x(floats{1, 2, 3, 4, 8, 7, 6, 5}), y(2);
  const dnn::pool_attributes halving{.kernel = {2, 2}, .strides = {2, 2}};
  const gantry::dimensions shape{1, 2, 4, 1};
  dnn::pool(stream, halving, {x.data(), shape}, {y.data(), dnn::pool_shape(halving, shape)});
  return holds(y, {8, 6});
}

bool convolution(const gantry::stream& stream) {
  // One signal of 4 samples meets a filter of 3 taps, with one sample of padding at each end.
  const gantry::buffer<float> x(floats{1, 2, 3, 4}), w(floats{1, 0, -1}), y(4);
  dnn::convolution(stream, {.pads_begin = {1}, .pads_end = {1}},
                   {.src = {x.data(), {1, 4, 1}}, .weights = {w.data(), {3, 1, 1}}, .dst = {y.data(), {1, 4, 1}}});
  return holds(y, {-2, -2, -2, 3});
}

bool attention(const gantry::stream& stream) {
  // All scores are equal, so each of the two queries gets the mean of the values that it sees.
  const gantry::buffer<float> q(floats{0, 0, 0, 0}), k(floats{1, 2, 3, 4}), v(floats{1, 2, 3, 6}), y(4);
  const gantry::dimensions shape{1, 1, 2, 2};  // Batch, head, position and head dimension.
  dnn::attention(
      stream, {.causal = dnn::causal_mask::top_left},
      {.query = {q.data(), shape}, .key = {k.data(), shape}, .value = {v.data(), shape}, .dst = {y.data(), shape}});
  return holds(y, {1, 2, 2, 4});
}

bool quantization(const gantry::stream& stream) {
  // In steps of 0.5, the last value is too large for s8, and comes back as 63.5.
  const gantry::buffer<float> x(floats{0.6f, -1, 100});
  const gantry::buffer<std::int8_t> codes(3);
  dnn::quantize(stream, {.scales = {0.5f}}, {x.data(), {3}}, {codes.data(), {3}});
  dnn::dequantize(stream, {.scales = {0.5f}}, {codes.data(), {3}}, {x.data(), {3}});
  return holds(x, {0.5, -1, 63.5});
}

bool linear(const gantry::stream& stream) {
  // The row {3, -3} is normalised to {1, -1}, multiplied by the weights, and added to y.
  const gantry::buffer<float> x(floats{3, -3}), gamma(floats{1, 1}), w(floats{5, 2, 1, 1}), y(floats{10, 20});
  const gantry::tensor_view row(y.data(), {1, 2});
  dnn::linear(stream, {},
              {.src = {x.data(), {1, 2}},
               .weights = {w.data(), {2, 2}},
               .dst = row,
               .gamma = {{gamma.data(), {2}}},
               .residual = row});
  return holds(y, {13, 20});
}

bool paged_cache(const gantry::stream& stream) {
  using integers = std::vector<int>;
  // One sequence has three new tokens. Its first two go to page 1 of the cache, and its third to page 0.
  const gantry::buffer<int> table(integers{1, 0}), lengths(integers{3}), offsets(integers{0, 3});
  const gantry::buffer<float> q(floats{0, 0, 0}), k(floats{1, 1, 1}), v(floats{3, 5, 10}), y(3), keys(4), values(4);
  const gantry::dimensions tokens{3, 1, 1}, cache{2, 2, 1, 1};  // A cache has the axes page, position, head, column.
  const gantry::tensor_view key_pages(keys.data(), cache), value_pages(values.data(), cache);
  const gantry::const_tensor_view pages(table.data(), {1, 2}), length(lengths.data(), {1}), starts(offsets.data(), {2});
  dnn::paged_append(stream, {},
                    {{k.data(), tokens}, pages, length, key_pages, {{v.data(), tokens}}, value_pages, starts});
  dnn::paged_attention(stream, {},
                       {{q.data(), tokens}, key_pages, value_pages, pages, length, {y.data(), tokens}, starts});
  return holds(y, {3, 4, 6});
}

bool experts(const gantry::stream& stream) {
  // The first row belongs to expert 0, none to expert 1, and the other two to expert 2.
  const gantry::buffer<int> ends(std::vector{1, 1, 3});
  const gantry::buffer<float> x(floats{1, 2, 3}), w(floats{10, 20, 30}), y(3);
  dnn::grouped_matmul(stream, {}, {x.data(), {3, 1}}, {w.data(), {3, 1, 1}}, {ends.data(), {3}}, {y.data(), {3, 1}});
  return holds(y, {10, 60, 90});
}

bool training(const gantry::stream& stream) {
  // Two classes are equally likely, and the second is the right one. The gradient takes the logits' place.
  const gantry::buffer<float> x(floats{0, 0}), loss(1);
  const gantry::buffer<int> label(std::vector{1});
  const gantry::tensor_view logits(x.data(), {1, 2});
  dnn::cross_entropy(stream, {}, {logits, {label.data(), {1}}, {loss.data(), {1}}, logits});
  return holds(loss, {std::numbers::ln2_v<float>}) && holds(x, {0.5f, -0.5f});
}

bool as_in_pytorch(const gantry::stream& stream) {
  // This is torch.nn.BatchNorm1d(1) in training, on a batch of two values.
  const dnn::batch_norm_attributes as_torch{.momentum = 0.1f,
                                            .data_format = dnn::data_format::ncx,
                                            .momentum_weights_batch = true,
                                            .unbiased_running_variance = true};
  const gantry::buffer<float> x(floats{1, 5}), mean(floats{0}), variance(floats{1});
  const gantry::tensor_view batch(x.data(), {2, 1});
  dnn::batch_norm_training(
      stream, as_torch,
      {.src = batch, .dst = batch, .running_mean = {{mean.data(), {1}}}, .running_variance = {{variance.data(), {1}}}});
  return holds(x, {-1, 1}) && holds(mean, {0.3f}) && holds(variance, {1.7f});
}

}  // namespace

int main() try {
  const gantry::stream stream;
  int wrong = 0;
  for (const auto example : {plans, batches, solvers, pointwise, softmax, norms, reductions, pooling, convolution,
                             attention, paged_cache, experts, training, linear, quantization, as_in_pytorch})
    wrong += example(stream) ? 0 : 1;
  std::cout << wrong << " examples gave a wrong result\n";
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
