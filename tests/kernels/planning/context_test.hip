#include <gantry/blas.hpp>
#include <gantry/dnn.hpp>

#include "tests/support/expect.hpp"

namespace gantry::test {
namespace {

using blas::op;

constexpr int side = 64, size = side * side;

/// Lets the next kernel start at once, and only much later writes its inputs.
template <class T>
__global__ void write_late(T* x, float* alpha) {
  allow_next_launch();
  if (threadIdx.x == 0) {
    for (const long long start = clock64(); clock64() - start < 500'000;) {
    }
    *alpha = 1;
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; i < size + 1; i += blockDim.x) x[i] = T(2.0f);
}

template <class T>
struct operation {
  const char* name;
  float result;  ///< Of inputs that are all 2.
  std::function<void(const context&, T*, blas::scalar, T*)> run;
};

std::vector<operation<bf16>> every_operation(bf16 /*type*/) {
  const auto gemv = [](op transpose) {
    return [=](const context& on, const bf16* x, blas::scalar alpha, bf16* y) {
      blas::gemv(on, transpose, side, side, alpha, x, side, x, 1, 0, y, 1);
    };
  };
  return {
      {"gemm", 4 * side,
       [](auto& on, auto x, auto alpha, auto y) {
         blas::gemm(on, op::none, op::none, side, side, side, alpha, x, side, x, side, 0, y, side);
       }},
      {"matmul", 4 * side + 2,
       [](auto& on, auto x, auto, auto y) {
         dnn::matmul(on, {}, {{x, {side, side}}, {x, {side, side}}, {y, {side, side}}, {{x, {side}}}});
       }},
      {"cast", 2, [](auto& on, auto x, auto, auto y) { cast(on, {}, {x, {size}}, {y, {size}}); }},
      {"quantize_to_fit", float(bf16(2.0f / 127)),  // The scale.
       [](auto& on, auto x, auto, auto y) {
         dnn::quantize_to_fit(on, {}, {x, {size}}, {y + 8, {data_type::s8, {size}}}, {y, {1}});
       }},
      {"gemv", 4 * side, gemv(op::none)},
      {"gemv transposed", 4 * side, gemv(op::transpose)},
      {"dot", 4 * size, [](auto& on, auto x, auto, auto y) { blas::dot(on, size, x, 1, x, 1, y); }},
      {"softmax", 1.0f / side,
       [](auto& on, auto x, auto, auto y) { dnn::softmax(on, {}, {x, {side, side}}, {y, {side, side}}); }},
      {"unary", 4,
       [](auto& on, auto x, auto, auto y) { dnn::unary(on, {dnn::unary_function::square}, {x, {size}}, {y, {size}}); }},
      {"reduce", 2 * side,
       [](auto& on, auto x, auto, auto y) { dnn::reduce(on, {.axes = {0}}, {x, {side, side}}, {y, {side}}); }},
      {"transpose", 2,
       [](auto& on, auto x, auto, auto y) { dnn::transpose(on, {{1, 0}}, {x, {side, side}}, {y, {side, side}}); }},
      {"pool", 2,
       [](auto& on, auto x, auto, auto y) { dnn::pool(on, {.kernel = {2}}, {x, {1, 2, side}}, {y, {1, 1, side}}); }},
      {"convolution", 4 * side,
       [](auto& on, auto x, auto, auto y) {
         dnn::convolution(on, {}, {{x, {1, side, side / 2}}, {x, {2, side / 2, 8}}, {y, {1, side - 1, 8}}});
       }},
      {"depthwise convolution", 8,
       [](auto& on, auto x, auto, auto y) {
         dnn::convolution(on, {.groups = side}, {{x, {1, 2, side}}, {x, {2, 1, side}}, {y, {1, 1, side}}});
       }},
      {"convolution_backward_weights", 4 * side,
       [](auto& on, auto x, auto, auto y) {
         dnn::convolution_backward_weights(on, {}, {x, {1, side, 8}}, {x, {1, side, 8}}, {y, {1, 8, 8}});
       }},
      {"attention", 2,
       [](auto& on, auto x, auto, auto y) {
         const const_tensor_view all(x, {1, 1, side, side});
         dnn::attention(on, {}, {all, all, all, {y, {1, 1, side, side}}});
       }},
      {"attention of one query", 2,
       [](auto& on, auto x, auto, auto y) {
         const const_tensor_view all(x, {1, 1, side, side});
         dnn::attention(on, {}, {{x, {1, 1, 1, side}}, all, all, {y, {1, 1, 1, side}}});
       }},
      {"rotary_embedding", 0,
       [](auto& on, auto x, auto, auto y) {
         dnn::rotary_embedding(on, {}, {{x, {1, 1, 1, side}}, {y, {1, 1, 1, side}}, {x, {8}}, {x, {8}}});
       }},
      {"rotary_append", 0,
       [](auto& on, auto x, auto, auto y) {
         const const_tensor_view token(x, {1, 1, 1, side}), table(x, {1, 8});
         static const buffer first_position(std::vector{0});
         dnn::rotary_append(on, {},
                            {token,
                             token,
                             token,
                             table,
                             table,
                             {first_position.data(), {1}},
                             {y + side, token.layout},
                             {y, token.layout},
                             {y + 2 * side, token.layout}});
       }},
      {"linear", 4 * side,
       [](auto& on, auto x, auto, auto y) {
         dnn::linear(on, {.epsilon = 0}, {x, {1, side}}, {x, {side, side}}, {y, {1, side}}, {x, {side}});
       }},
      {"interpolate", 2,
       [](auto& on, auto x, auto, auto y) {
         dnn::interpolate(on, {.sizes = {3}}, {x, {1, 2, side}}, {y, {1, 3, side}});
       }},
      {"batch_norm_training", 2,  // Which is beta.
       [](auto& on, auto x, auto, auto y) {
         dnn::batch_norm_training(on, {}, {.src = {x, {side, side}}, .dst = {y, {side, side}}, .beta = {{x, {side}}}});
       }},
      {"softmax_backward", 2 * (2 - 4 * side),
       [](auto& on, auto x, auto, auto y) {
         dnn::softmax_backward(on, {}, {x, {side, side}}, {x, {side, side}}, {y, {side, side}});
       }},
      {"rms_norm", 1,
       [](auto& on, auto x, auto, auto y) { dnn::rms_norm(on, {}, {x, {side, side}}, {y, {side, side}}); }}};
}

/// Those that work in place do so on x, and then copy it.
std::vector<operation<float>> every_operation(float /*type*/) {
  using blas::diagonal, blas::fill;
  constexpr auto left = blas::side::left;
  const auto in_place = [](auto run) {
    return [=](const context& on, float* x, blas::scalar alpha, float* y) {
      run(on, x, alpha, x + size - side);
      blas::copy(on, 1, x + size - side, 1, y, 1);
    };
  };
  return {
      {"scal", 2, in_place([](auto& on, auto, auto alpha, auto x) { blas::scal(on, side, alpha, x, 1); })},
      {"rotg", std::sqrt(8.0f), in_place([](auto& on, auto, auto, auto x) { blas::rotg(on, x, x + 1, x + 2, x + 3); })},
      {"ger", 6,
       in_place([](auto& on, auto a, auto alpha, auto x) { blas::ger(on, side, 1, alpha, a, 1, a, 1, x, side); })},
      {"trmv", 4, in_place([](auto& on, auto a, auto, auto x) {
         blas::trmv(on, fill::lower, op::none, diagonal::non_unit, 8, a, 8, x, 1);
       })},
      {"trsv", 1, in_place([](auto& on, auto a, auto, auto x) {
         blas::trsv(on, fill::lower, op::none, diagonal::non_unit, 8, a, 8, x, 1);
       })},
      {"trsm", 1, in_place([](auto& on, auto a, auto alpha, auto x) {
         blas::trsm(on, left, fill::lower, op::none, diagonal::non_unit, 8, 8, alpha, a, 8, x, 8);
       })},
      {"nrm2", 2 * side, [](auto& on, auto x, auto, auto y) { blas::nrm2(on, size, x, 1, y); }},
      {"symv", 4 * side,
       [](auto& on, auto x, auto alpha, auto y) { blas::symv(on, fill::upper, side, alpha, x, side, x, 1, 0, y, 1); }},
      {"symm", 32,
       [](auto& on, auto x, auto alpha, auto y) {
         blas::symm(on, left, fill::upper, 8, 8, alpha, x, 8, x, 8, 0, y, 8);
       }},
      {"syr2k", 64, [](auto& on, auto x, auto alpha, auto y) {
         blas::syr2k(on, fill::upper, op::none, 8, 8, alpha, x, 8, x, 8, 0, y, 8);
       }}};
}

template <class T>
class contexts : public testing::Test {
 protected:
  struct {
    const gantry::stream stream;
    const buffer<T> x{size + 1}, y{size};
    const buffer<float> alpha{1};
    const buffer<std::byte> workspace{1 << 16};
  } own;
};

using element_types = testing::Types<bf16, float>;
TYPED_TEST_SUITE(contexts, element_types);

TYPED_TEST(contexts, every_kernel_takes_every_hint_and_waits_for_its_inputs) {
  const auto& [stream, x, y, alpha, workspace] = this->own;
  const context on(stream, {dependent_launch(), priority::highest(), mem_sync_domain::remote, access_window(x.span())},
                   workspace);
  for (const auto& each : every_operation(TypeParam())) {
    for (const int offset : {0, 0, 1, 1}) {  // The tuned kernel and the general one, each again once it is loaded.
      x.copy_from(std::vector(size + 1, TypeParam(NAN)));
      y.copy_from(std::vector(size, TypeParam(NAN)));
      alpha.copy_from(std::vector{NAN});
      launch(stream, {grid(1), block(64)}, write_late<TypeParam>, x.data(), alpha.data());
      each.run(on, x.data() + offset, blas::scalar::on_device(alpha.data()), y.data());
      EXPECT_EQ(float(y.to_host()[0]), each.result) << each.name << " at offset " << offset;
    }
  }
}

TYPED_TEST(contexts, hints_reach_every_launch) {
  const auto& [stream, x, y, alpha, workspace] = this->own;
  const context on(stream, config(access_window(x.span(), 1.5f)));
  for (const auto& each : every_operation(TypeParam())) {
    EXPECT_TRUE(is_refused([&] { each.run(on, this->own.x.data(), 1, this->own.y.data()); }, {"hit_ratio = 1.5"}))
        << each.name;
  }
}

TEST(context, leaves_a_kernels_geometry_to_the_kernel) {
  const gantry::stream stream;
  EXPECT_TRUE(is_refused([&] { context(stream, config(cluster(2))); },
                         {"context: cluster belongs", "priority, access_window"}));
  EXPECT_TRUE(is_refused([&] { context(stream, config(shared_carveout(0))); }, {"shared_carveout"}));
}

}  // namespace
}  // namespace gantry::test
