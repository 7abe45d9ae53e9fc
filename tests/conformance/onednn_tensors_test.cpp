// Operations on tensors of any rank, with seeded random attributes, against oneDNN Graph.
#include <numeric>

#include "tests/conformance/onednn_graph.hpp"

namespace gantry::test {
namespace {

indices random_shape(dice& random) { return random.each_between(random.between(2, 4), 2, 6); }

std::int64_t random_axis(dice& random, const indices& shape) {
  return random.between(-std::ssize(shape), std::ssize(shape) - 1);
}

struct unary_pair {
  dnn::unary_function function;
  dnnl_graph_op_kind_t forward, backward = dnnl_graph_op_last_symbol;
  std::string takes{};  ///< Of (a)lpha, (b)eta, (m)in and max, and use_(d)st; or that it needs (p)ositive inputs.
};

// Pow and Reciprocal are left out: oneDNN compiles neither on its own.
TEST(onednn, unary) {
  using one = dnn::unary_function;
  constexpr dnnl_graph_op_kind_t none = dnnl_graph_op_last_symbol;
  const std::vector<unary_pair> pairs{
      {one::abs, dnnl_graph_op_abs, dnnl_graph_op_abs_backward},
      {one::clamp, dnnl_graph_op_clamp, dnnl_graph_op_clamp_backward, "md"},
      {one::elu, dnnl_graph_op_elu, dnnl_graph_op_elu_backward, "ad"},
      {one::exp, dnnl_graph_op_exp},
      {one::gelu_erf, dnnl_graph_op_gelu, dnnl_graph_op_gelu_backward},
      {one::gelu_tanh, dnnl_graph_op_gelu, dnnl_graph_op_gelu_backward},
      {one::hard_sigmoid, dnnl_graph_op_hard_sigmoid, dnnl_graph_op_hard_sigmoid_backward, "ab"},
      {one::hard_swish, dnnl_graph_op_hard_swish, dnnl_graph_op_hard_swish_backward},
      {one::leaky_relu, dnnl_graph_op_leaky_relu, none, "a"},
      {one::log, dnnl_graph_op_log, none, "p"},
      {one::mish, dnnl_graph_op_mish, dnnl_graph_op_mish_backward},
      {one::relu, dnnl_graph_op_relu, dnnl_graph_op_relu_backward, "d"},
      {one::round, dnnl_graph_op_round},
      {one::sigmoid, dnnl_graph_op_sigmoid, dnnl_graph_op_sigmoid_backward, "d"},
      {one::softplus, dnnl_graph_op_softplus, dnnl_graph_op_softplus_backward, "b"},
      {one::sqrt, dnnl_graph_op_sqrt, dnnl_graph_op_sqrt_backward, "dp"},
      {one::square, dnnl_graph_op_square},
      {one::tanh, dnnl_graph_op_tanh, dnnl_graph_op_tanh_backward, "d"}};
  for_each_seed(2 * pairs.size(), [&](dice& random, unsigned seed) {
    const unary_pair& pair = pairs[seed / 2];
    const auto takes = [&](char letter) { return pair.takes.find(letter) != std::string::npos; };
    dnn::unary_attributes given{.function = pair.function, .use_dst = seed % 2 == 0};
    onednn_attributes attributes;
    if (takes('a')) attributes[ATTRIBUTE(alpha)] = given.alpha.emplace(random.real(0.1f, 2));
    if (takes('b')) attributes[ATTRIBUTE(beta)] = given.beta.emplace(random.real(0.1f, 2));
    if (takes('m'))
      attributes = {{ATTRIBUTE(min), given.min.emplace(random.real(-3, -1))},
                    {ATTRIBUTE(max), given.max.emplace(random.real(0, 3))}};
    if (pair.forward == dnnl_graph_op_gelu)
      attributes[ATTRIBUTE(mode)] = std::string(pair.function == one::gelu_erf ? "gelu_erf" : "gelu_tanh");
    const guarded_tensor src = random.tensor(random_shape(random), takes('p') ? 0.1 : -4, 4), dst(src.layout());
    dnn::unary({}, given, src.view(), dst.view());
    EXPECT_TRUE(matches_onednn(pair.forward, attributes, {src}, {dst}));
    if (pair.backward == none) return;

    if (takes('d')) attributes[ATTRIBUTE(use_dst)] = given.use_dst;
    const guarded_tensor saved(src.layout(), takes('d') && given.use_dst ? dst.read() : src.read());
    const guarded_tensor diff_dst = random.tensor(shape_of(src)), diff_src(src.layout());
    dnn::unary_backward({}, given, saved.view(), diff_dst.view(), diff_src.view());
    EXPECT_TRUE(matches_onednn(pair.backward, attributes, {saved, diff_dst}, {diff_src}));
  });
}

TEST(onednn, binary_and_select) {
  using two = dnn::binary_function;
  const std::vector<std::pair<two, dnnl_graph_op_kind_t>> pairs{
      {two::add, dnnl_graph_op_add},
      {two::subtract, dnnl_graph_op_subtract},
      {two::multiply, dnnl_graph_op_multiply},
      {two::divide, dnnl_graph_op_divide},
      {two::maximum, dnnl_graph_op_maximum},
      {two::minimum, dnnl_graph_op_minimum},
      {two::squared_difference, dnnl_graph_op_squared_difference},
      {two::greater_equal, dnnl_graph_op_greater_equal}};
  for_each_seed(3 * pairs.size(), [&](dice& random, unsigned seed) {
    const auto [function, kind] = pairs[seed / 3];
    const bool broadcasts = seed % 3 > 0;
    const auto rule = broadcasts ? dnn::broadcast_rule::numpy : dnn::broadcast_rule::none;
    const onednn_attributes attributes{{ATTRIBUTE(auto_broadcast), std::string(broadcasts ? "numpy" : "none")}};
    const indices whole = random_shape(random);
    const auto part = [&] {
      indices shape(whole.begin() + (broadcasts ? random.between(0, 1) : 0), whole.end());
      for (std::int64_t& extent : shape) extent = broadcasts && random.between(0, 2) == 0 ? 1 : extent;
      return shape;
    };
    const guarded_tensor a = random.tensor(part()), b = random.tensor(part(), 0.5, 2);
    const guarded_tensor dst({function == two::greater_equal ? data_type::u8 : data_type::f32,
                              dnn::broadcast_shape(shape_of(a), shape_of(b))});
    dnn::binary({}, {function, rule}, a.view(), b.view(), dst.view());
    EXPECT_TRUE(matches_onednn(kind, attributes, {a, b}, {dst}));

    const guarded_tensor cond = guarded_tensor::random({data_type::u8, shape_of(dst)}, 0, 1, seed),
                         chosen = floats(shape_of(dst));
    dnn::select({}, {rule}, cond.view(), a.view(), b.view(), chosen.view());
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_select, attributes, {cond, a, b}, {chosen}));
  });
}

TEST(onednn, reduce) {
  constexpr std::array kinds{dnnl_graph_op_reduce_sum, dnnl_graph_op_reduce_mean, dnnl_graph_op_reduce_l1,
                             dnnl_graph_op_reduce_l2,  dnnl_graph_op_reduce_max,  dnnl_graph_op_reduce_min,
                             dnnl_graph_op_reduce_prod};
  for_each_seed(4 * kinds.size(), [&](dice& random, unsigned seed) {
    const indices shape = random_shape(random);
    const std::int64_t rank = std::ssize(shape), kept = random.between(0, rank - 1);
    indices axes;
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      if (axis == (kept + 1) % rank || (axis != kept && random.heads()))
        axes.push_back(axis - rank * random.between(0, 1));
    }
    const dnn::reduce_attributes given{static_cast<dnn::reduce_function>(seed / 4), axes, seed % 2 == 0};
    const guarded_tensor src = random.tensor(shape), dst = floats(dnn::reduce_shape(given, shape));
    dnn::reduce({}, given, src.view(), dst.view());
    EXPECT_TRUE(matches_onednn(kinds.at(seed / 4),
                               {{ATTRIBUTE(axes), given.axes}, {ATTRIBUTE(keep_dims), given.keep_dims}}, {src}, {dst}));
  });
}

TEST(onednn, softmaxes) {
  for_each_seed(12, [](dice& random, unsigned seed) {
    const indices shape = random_shape(random);
    const std::int64_t axis = random_axis(random, shape);
    const onednn_attributes attributes{{ATTRIBUTE(axis), axis}};
    const guarded_tensor src = random.tensor(shape), dst(src.layout()), diff_dst = random.tensor(shape),
                         diff_src(src.layout());
    const bool takes_log = seed % 2 == 1;
    takes_log ? dnn::log_softmax({}, {axis}, src.view(), dst.view()) : dnn::softmax({}, {axis}, src.view(), dst.view());
    EXPECT_TRUE(
        matches_onednn(takes_log ? dnnl_graph_op_log_softmax : dnnl_graph_op_softmax, attributes, {src}, {dst}));

    const guarded_tensor saved(src.layout(), dst.read());
    takes_log ? dnn::log_softmax_backward({}, {axis}, saved.view(), diff_dst.view(), diff_src.view())
              : dnn::softmax_backward({}, {axis}, saved.view(), diff_dst.view(), diff_src.view());
    EXPECT_TRUE(matches_onednn(takes_log ? dnnl_graph_op_log_softmax_backward : dnnl_graph_op_softmax_backward,
                               attributes, {diff_dst, saved}, {diff_src}));
  });
}

// oneDNN runs them over the last axis alone.
TEST(onednn, layer_norm_and_rms_norm) {
  for_each_seed(12, [](dice& random, unsigned seed) {
    const indices shape = random_shape(random);
    const dnn::layer_norm_attributes given{random.heads() ? -1 : std::ssize(shape) - 1, random.real(0.01f, 1),
                                           seed % 2 == 0, seed % 3 > 0};
    onednn_attributes attributes{{ATTRIBUTE(begin_norm_axis), given.begin_norm_axis},
                                 {ATTRIBUTE(epsilon), given.epsilon}};
    const guarded_tensor src = random.tensor(shape), gamma = random.tensor({shape.back()}),
                         beta = random.tensor({shape.back()});
    const guarded_tensor scaled(src.layout()), dst(src.layout()),
        mean = floats(indices(shape.begin(), shape.end() - 1)), variance(mean.layout());
    dnn::rms_norm({}, {given.begin_norm_axis, given.epsilon}, src.view(), gamma.view(), scaled.view());
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_rms_norm, attributes, {src, gamma}, {scaled}));

    dnn::layer_norm_op::tensors tensors{src.view(), dst.view()};
    if (given.use_affine) std::tie(tensors.gamma, tensors.beta) = std::pair(gamma.view(), beta.view());
    if (given.keep_stats) std::tie(tensors.mean, tensors.variance) = std::pair(mean.view(), variance.view());
    dnn::layer_norm({}, given, tensors);
    attributes.insert({{ATTRIBUTE(use_affine), given.use_affine}, {ATTRIBUTE(keep_stats), given.keep_stats}});
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_layer_norm, attributes,
                               given.use_affine ? tensor_list{src, gamma, beta} : tensor_list{src},
                               given.keep_stats ? tensor_list{dst, mean, variance} : tensor_list{dst}));
    if (!given.keep_stats || !given.use_affine) return;

    attributes.erase(ATTRIBUTE(keep_stats));
    const guarded_tensor saved_mean(mean.layout(), mean.read()), saved_variance(mean.layout(), variance.read());
    const guarded_tensor diff_dst = random.tensor(shape), diff_src(src.layout()), diff_gamma(gamma.layout()),
                         diff_beta(gamma.layout());
    dnn::layer_norm_backward({}, given,
                             {src.view(), diff_dst.view(), mean.view(), variance.view(), diff_src.view(), gamma.view(),
                              diff_gamma.view(), diff_beta.view()});
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_layer_norm_backward, attributes,
                               {src, diff_dst, saved_mean, saved_variance, gamma, beta},
                               {diff_src, diff_gamma, diff_beta}));
  });
}

TEST(onednn, rearrangements) {
  for_each_seed(12, [](dice& random, unsigned seed) {
    const indices shape = random_shape(random);
    const guarded_tensor src = random.tensor(shape);

    const dnn::reshape_attributes reshaping{{seed % 2 == 0 ? 0 : shape.back(), -1, 1}, seed % 2 == 0};
    const guarded_tensor reshaped = floats(dnn::reshape_shape(reshaping, shape));
    dnn::reshape({}, reshaping, src.view(), reshaped.view());
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_static_reshape,
                               {{ATTRIBUTE(shape), reshaping.shape}, {ATTRIBUTE(special_zero), reshaping.special_zero}},
                               {src}, {reshaped}));

    indices order(shape.size());
    std::iota(order.begin(), order.end(), random.heads() ? 0 : -std::ssize(shape));
    for (std::int64_t& each : order) std::swap(each, order[random.between(0, std::ssize(order) - 1)]);
    const guarded_tensor transposed = floats(dnn::transpose_shape({order}, shape));
    dnn::transpose({}, {order}, src.view(), transposed.view());
    EXPECT_TRUE(
        matches_onednn(dnnl_graph_op_static_transpose, {{ATTRIBUTE(order), dimensions(order)}}, {src}, {transposed}));

    const std::int64_t axis = random_axis(random, shape);
    indices other = shape;
    other[(axis + shape.size()) % shape.size()] = random.between(1, 3);
    const guarded_tensor second = random.tensor(other), joined = floats(dnn::concat_shape({axis}, {shape, other}));
    dnn::concat({}, {axis}, {src.view(), second.view()}, joined.view());
    EXPECT_TRUE(matches_onednn(dnnl_graph_op_concat, {{ATTRIBUTE(axis), axis}}, {src, second}, {joined}));
  });
}

TEST(onednn, matmul) {
  for_each_seed(8, [](dice& random, unsigned seed) {
    const dnn::matmul_attributes given{seed % 2 == 1, seed / 2 % 2 == 1};
    const std::int64_t m = random.between(1, 9), n = random.between(1, 9), k = random.between(1, 40);
    const guarded_tensor src = random.tensor({2, given.transpose_a ? k : m, given.transpose_a ? m : k}),
                         bias = random.tensor({n});
    const guarded_tensor weights =
        random.tensor({random.between(1, 2), given.transpose_b ? n : k, given.transpose_b ? k : n});
    const guarded_tensor dst = floats(dnn::matmul_shape(given, shape_of(src), shape_of(weights)));
    dnn::matmul({}, given, {src.view(), weights.view(), dst.view(), bias.view()});
    EXPECT_TRUE(
        matches_onednn(dnnl_graph_op_matmul,
                       {{ATTRIBUTE(transpose_a), given.transpose_a}, {ATTRIBUTE(transpose_b), given.transpose_b}},
                       {src, weights, bias}, {dst}));
  });
}

}  // namespace
}  // namespace gantry::test
