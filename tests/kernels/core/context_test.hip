#include <gantry/blas.hpp>
#include <gantry/dnn.hpp>

#include "tests/support/expect.hpp"

namespace gantry::test {
namespace {

using blas::op;

constexpr int side = 64, size = side * side;

/// Lets the next kernel start at once, and only much later writes its inputs.
__global__ void write_late(bf16* x, float* alpha) {
  allow_next_launch();
  if (threadIdx.x == 0) {
    for (const long long start = clock64(); clock64() - start < 500'000;) {
    }
    *alpha = 1;
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; i < size + 1; i += blockDim.x) x[i] = bf16(2.0f);
}

struct operation {
  const char* name;
  float result;  ///< Of inputs that are all 2.
  std::function<void(const context&, const bf16*, blas::scalar, bf16*)> run;
};

std::vector<operation> every_operation() {
  const auto gemv = [](op transpose) {
    return [=](const context& on, const bf16* x, blas::scalar alpha, bf16* y) {
      blas::gemv(on, transpose, side, side, alpha, x, side, x, 1, 0, y, 1);
    };
  };
  return {{"gemm", 4 * side,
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
          {"rms_norm", 1,
           [](auto& on, auto x, auto, auto y) { dnn::rms_norm(on, {}, {x, {side, side}}, {y, {side, side}}); }}};
}

class contexts : public testing::Test {
 protected:
  const gantry::stream stream;
  const buffer<bf16> x{size + 1}, y{size};
  const buffer<float> alpha{1};
  const buffer<std::byte> workspace{1 << 16};
};

TEST_F(contexts, every_kernel_takes_every_hint_and_waits_for_its_inputs) {
  const context on(stream, {dependent_launch(), priority::highest(), mem_sync_domain::remote, access_window(x.span())},
                   workspace);
  for (const operation& each : every_operation()) {
    for (const int offset : {0, 0, 1, 1}) {  // The tuned kernel and the general one, each again once it is loaded.
      x.copy_from(std::vector(size + 1, bf16(NAN)));
      y.copy_from(std::vector(size, bf16(NAN)));
      alpha.copy_from(std::vector{NAN});
      launch(stream, {grid(1), block(64)}, write_late, x.data(), alpha.data());
      each.run(on, x.data() + offset, blas::scalar::on_device(alpha.data()), y.data());
      EXPECT_EQ(float(y.to_host()[0]), each.result) << each.name << " at offset " << offset;
    }
  }
}

TEST_F(contexts, hints_reach_every_launch) {
  const context on(stream, config(access_window(x.span(), 1.5f)));
  for (const operation& each : every_operation()) {
    EXPECT_TRUE(is_refused([&] { each.run(on, x.data(), 1, y.data()); }, {"hit_ratio = 1.5"})) << each.name;
  }
}

TEST_F(contexts, leave_a_kernels_geometry_to_the_kernel) {
  EXPECT_TRUE(is_refused([&] { context(stream, config(cluster(2))); },
                         {"context: cluster belongs", "priority, access_window"}));
  EXPECT_TRUE(is_refused([&] { context(stream, config(shared_carveout(0))); }, {"shared_carveout"}));
}

}  // namespace
}  // namespace gantry::test
