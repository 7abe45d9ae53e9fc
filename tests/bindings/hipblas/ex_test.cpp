// Every combination of the sixteen types, by both of their names, is either offered and right, or NOT_SUPPORTED.
#include <map>
#include <set>

#include "kernels/core/codes.hpp"
#include "tests/bindings/hipblas/fixture.hpp"

namespace gantry::test {
namespace {

struct named_type {
  std::string name;
  hipDataType value, older_value;
  data_type part = data_type::f64;  ///< Any, for those that nothing takes.

  [[nodiscard]] bool is_complex() const { return name[0] == 'c'; }

  /// With 0 as its imaginary part, or else with a neighbour that must stay.
  [[nodiscard]] guarded_array on_device(double number) const { return {part, {number, 0}}; }

  [[nodiscard]] std::array<std::uint64_t, 2> on_host(double number) const { return {detail::code_of(part, number)}; }
};

const std::vector<named_type> sixteen{{"r16f", HIP_R_16F, HIPBLAS_R_16F, data_type::f16},
                                      {"r32f", HIP_R_32F, HIPBLAS_R_32F, data_type::f32},
                                      {"r64f", HIP_R_64F, HIPBLAS_R_64F},
                                      {"c16f", HIP_C_16F, HIPBLAS_C_16F},
                                      {"c32f", HIP_C_32F, HIPBLAS_C_32F, data_type::f32},
                                      {"c64f", HIP_C_64F, HIPBLAS_C_64F},
                                      {"r8i", HIP_R_8I, HIPBLAS_R_8I, data_type::s8},
                                      {"r8u", HIP_R_8U, HIPBLAS_R_8U},
                                      {"r32i", HIP_R_32I, HIPBLAS_R_32I, data_type::s32},
                                      {"r32u", HIP_R_32U, HIPBLAS_R_32U},
                                      {"c8i", HIP_C_8I, HIPBLAS_C_8I},
                                      {"c8u", HIP_C_8U, HIPBLAS_C_8U},
                                      {"c32i", HIP_C_32I, HIPBLAS_C_32I},
                                      {"c32u", HIP_C_32U, HIPBLAS_C_32U},
                                      {"r16b", HIP_R_16BF, HIPBLAS_R_16B, data_type::bf16},
                                      {"c16b", HIP_C_16BF, HIPBLAS_C_16B}};

class hipblas_ex : public hipblas {
 protected:
  using names = std::set<std::string>;
  using attempt = std::function<hipblasStatus_t(int n, const named_type&, const named_type&, const named_type&)>;

  /// Asks for each three types with no elements, and has those that are offered compute one, in both pointer modes.
  names offered(const attempt& run) {
    names found;
    for (std::size_t i = 0; i < 16 * 16 * 16; ++i) {
      named_type a = sixteen[i % 16], b = sixteen[i / 16 % 16], c = sixteen[i / 256];
      const hipblasStatus_t status = run(0, a, b, c);
      for (named_type* each : {&a, &b, &c}) each->value = each->older_value;
      EXPECT_EQ(run(0, a, b, c), status);
      if (status == HIPBLAS_STATUS_NOT_SUPPORTED) continue;
      SCOPED_TRACE(*found.insert(a.name + ' ' + b.name + ' ' + c.name).first);
      for (const hipblasPointerMode_t each : {HIPBLAS_POINTER_MODE_DEVICE, HIPBLAS_POINTER_MODE_HOST}) {
        EXPECT_TRUE(succeeds(hipblasSetPointerMode(handle, mode = each)));
        EXPECT_TRUE(succeeds(run(1, a, b, c)));
      }
    }
    return found;
  }

  /// A scalar or a result, wherever the pointer mode has it.
  struct scalar {
    const named_type& type;
    std::array<std::uint64_t, 2> host;
    std::optional<guarded_array> device;

    [[nodiscard]] void* data() { return device ? device->data() : host.data(); }
    [[nodiscard]] double value() const {
      return device ? device->read()[0] : detail::load_value(host.data(), type.part, 0);
    }
  };

  [[nodiscard]] scalar scalar_of(const named_type& type, double value) const {
    return {type, type.on_host(value),
            mode == HIPBLAS_POINTER_MODE_HOST ? std::nullopt : std::optional(type.on_device(value))};
  }

  hipblasPointerMode_t mode = HIPBLAS_POINTER_MODE_HOST;
};

TEST_F(hipblas_ex, axpy) {
  const names found = offered([&](int n, const auto& alpha, const auto& of, const auto& execution) {
    if (n == 0)
      return hipblasAxpyEx(handle, 0, nullptr, alpha.value, nullptr, of.value, 1, nullptr, of.value, 1,
                           execution.value);
    const guarded_array x = of.on_device(3), y = of.on_device(5);
    scalar two = scalar_of(alpha, 2);
    const auto status = hipblasAxpyEx(handle, 1, two.data(), alpha.value, x.data(), of.value, 1, y.data(), of.value, 1,
                                      execution.value);
    EXPECT_EQ(y.read(), (std::vector{11.0, 0.0}));
    return status;
  });
  EXPECT_EQ(found, (names{"r16f r16f r16f", "r16f r16f r32f", "r32f r16f r32f", "r16b r16b r32f", "r32f r16b r32f",
                          "r32f r32f r32f", "r64f r64f r64f", "c32f c32f c32f", "c64f c64f c64f"}));
}

TEST_F(hipblas_ex, scal) {
  const names found = offered([&](int n, const auto& alpha, const auto& of, const auto& execution) {
    if (n == 0) return hipblasScalEx(handle, 0, nullptr, alpha.value, nullptr, of.value, 1, execution.value);
    const guarded_array x = of.on_device(3);
    scalar two = scalar_of(alpha, 2);
    const auto status = hipblasScalEx(handle, 1, two.data(), alpha.value, x.data(), of.value, 1, execution.value);
    EXPECT_EQ(x.read(), (std::vector{6.0, 0.0}));
    return status;
  });
  EXPECT_EQ(found, (names{"r16f r16f r16f", "r16f r16f r32f", "r32f r16f r32f", "r16b r16b r32f", "r32f r16b r32f",
                          "r32f r32f r32f", "r64f r64f r64f", "c32f c32f c32f", "c64f c64f c64f", "r32f c32f c32f",
                          "r64f c64f c64f"}));
}

TEST_F(hipblas_ex, dot_and_nrm2) {
  const auto offered_for = [&](double wanted, auto reduce) {
    return offered([&](int n, const auto& of, const auto& to, const auto& execution) {
      const auto x = n == 0 ? std::nullopt : std::optional(of.on_device(-3));
      scalar result = scalar_of(to, 7);
      const hipblasStatus_t status =
          reduce(n, x ? x->data() : nullptr, of.value, result.data(), to.value, execution.value);
      EXPECT_EQ(result.value(), status == HIPBLAS_STATUS_SUCCESS ? n * wanted : 7);
      return status;
    });
  };
  EXPECT_EQ(offered_for(9, [&](int n, void* x, auto of,
                               auto... rest) { return hipblasDotcEx(handle, n, x, of, 1, x, of, 1, rest...); }),
            (names{"r16f r16f r16f", "r16f r16f r32f", "r16b r16b r32f", "r32f r32f r32f", "r32f r64f r64f",
                   "r64f r64f r64f", "c32f c32f c32f", "c64f c64f c64f"}));
  EXPECT_EQ(offered_for(
                3, [&](int n, void* x, auto of, auto... rest) { return hipblasNrm2Ex(handle, n, x, of, 1, rest...); }),
            (names{"r16f r16f r32f", "r16b r16b r32f", "r32f r32f r32f", "r64f r64f r64f", "c32f r32f r32f",
                   "c64f r64f r64f"}));
}

TEST_F(hipblas_ex, gemm) {
  const names found = offered([&](int n, const auto& of, const auto& to, const auto& compute) {
    const std::map<hipDataType, hipblasComputeType_t> newer{{HIP_R_16F, HIPBLAS_COMPUTE_16F},
                                                            {HIP_R_32F, HIPBLAS_COMPUTE_32F},
                                                            {HIP_R_64F, HIPBLAS_COMPUTE_64F},
                                                            {HIP_R_32I, HIPBLAS_COMPUTE_32I}};
    if (compute.is_complex()) return HIPBLAS_STATUS_NOT_SUPPORTED;  // Those are other names for the real ones.
    const auto sums =
        newer.contains(compute.value) ? newer.at(compute.value) : hipblasComputeType_t(compute.older_value);
    const auto [none, algo] = std::pair{HIPBLAS_OP_N, HIPBLAS_GEMM_DEFAULT};
    if (n == 0)
      return hipblasGemmEx(handle, none, none, 0, 0, 0, nullptr, nullptr, of.value, 1, nullptr, of.value, 1, nullptr,
                           nullptr, to.value, 1, sums, algo);

    const guarded_array a = of.on_device(3), c = to.on_device(5);
    const buffer<const void*> of_a(std::vector<const void*>{a.data()});
    const buffer of_c(std::vector{c.data()});
    scalar alpha = scalar_of(compute, 2), beta = scalar_of(compute, -1);
    EXPECT_TRUE(
        succeeds(hipblasGemmBatchedEx(handle, none, none, 1, 1, 1, alpha.data(), of_a.data(), of.value, 1, of_a.data(),
                                      of.value, 1, beta.data(), of_c.data(), to.value, 1, 1, sums, algo)));
    EXPECT_EQ(c.read(), (std::vector{13.0, 0.0}));
    const auto status = hipblasGemmEx(handle, none, none, 1, 1, 1, alpha.data(), a.data(), of.value, 1, a.data(),
                                      of.value, 1, alpha.data(), c.data(), to.value, 1, sums, algo);
    EXPECT_EQ(c.read(), (std::vector{44.0, 0.0}));
    return status;
  });
  EXPECT_EQ(found, (names{"r16f r16f r16f", "r16f r16f r32f", "r16f r32f r32f", "r16b r16b r32f", "r16b r32f r32f",
                          "r32f r32f r32f", "r64f r64f r64f", "r8i r32i r32i", "c32f c32f r32f", "c64f c64f r64f"}));
}

TEST_F(hipblas_ex, says_what_is_offered_and_what_is_no_type) {
  const auto gemm = [&](hipDataType a, hipDataType b, hipblasComputeType_t compute,
                        hipblasGemmAlgo_t algo = HIPBLAS_GEMM_DEFAULT) {
    return hipblasGemmEx(handle, HIPBLAS_OP_N, HIPBLAS_OP_N, 0, 0, 0, nullptr, nullptr, a, 1, nullptr, b, 1, nullptr,
                         nullptr, HIP_R_32F, 1, compute, algo);
  };
  const auto [f32, sums] = std::pair{HIP_R_32F, HIPBLAS_COMPUTE_32F};
  EXPECT_TRUE(answers(gemm(HIP_R_16F, f32, sums), HIPBLAS_STATUS_NOT_SUPPORTED,
                      {"GemmEx: aType = 2, bType = 0", "(f16, f16, f32, f32)"}));
  EXPECT_TRUE(answers(gemm(HIP_R_8F_E4M3, HIP_R_8F_E4M3, sums), HIPBLAS_STATUS_NOT_SUPPORTED));
  EXPECT_TRUE(answers(gemm(f32, f32, HIPBLAS_COMPUTE_64F_PEDANTIC), HIPBLAS_STATUS_NOT_SUPPORTED));
  EXPECT_TRUE(answers(gemm(f32, hipDataType(156), sums), HIPBLAS_STATUS_INVALID_ENUM, {"bType = 156"}));
  EXPECT_TRUE(answers(gemm(f32, f32, hipblasComputeType_t{77}), HIPBLAS_STATUS_INVALID_ENUM, {"computeType = 77"}));
  EXPECT_TRUE(answers(gemm(f32, f32, sums, hipblasGemmAlgo_t{}), HIPBLAS_STATUS_INVALID_ENUM, {"algo = 0", "160"}));
}

}  // namespace
}  // namespace gantry::test
