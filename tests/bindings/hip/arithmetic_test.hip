// The built-in functions on one thread's own numbers. Expected values are worked out by hand, or in a double.
#include <hip/hip_bf16.h>
#include <hip/hip_complex.h>
#include <hip/hip_fp16.h>

#include <climits>
#include <cmath>
#include <random>

#include "tests/bindings/hip/managed.hpp"

namespace gantry::test::arithmetic {

struct outcome {
  double got, wanted, tolerance;
  int line;
};

#define IS_NEAR(got, wanted, tolerance) \
  *next++ = outcome { static_cast<double>(got), static_cast<double>(wanted), tolerance, __LINE__ }
#define IS(got, wanted) IS_NEAR(got, wanted, 0)

void expect_all_of(void (*kernel)(outcome*)) {
  const managed<outcome> outcomes(100);
  kernel<<<1, 1>>>(outcomes.data());
  const std::vector<outcome> all = outcomes.read();
  EXPECT_GT(all[0].line, 0);
  for (const outcome* each = all.data(); each->line > 0; ++each) {
    if (each->got == each->wanted) continue;
    EXPECT_NEAR(each->got, each->wanted, each->tolerance * std::abs(each->wanted)) << "on line " << each->line;
  }
}

__global__ void on_integers(outcome* next) {
  IS(__brev(0x00000013), 0xC8000000);
  IS(__brevll(6) >> 60, 6);
  IS(__clz(0x00010000), 15);
  IS(__clzll(0), 64);
  IS(__ffs(0x50), 5);
  IS(__popcll(0xF0F0'0000'0001), 9);
  IS(__byte_perm(0x33221100, 0x77665544, 0x0725), 0x00772255);
  IS(__funnelshift_l(0x80000000, 1, 33), 3);
  IS(__funnelshift_rc(5, 9, 40), 9);
  IS(__mul24(0x01FFFFFF, 3), -3);
  IS(__umul24(0x01000002, 3), 6);
  IS(__mulhi(-2, 1 << 30), -1);
  IS(__umulhi(0x80000000, 6), 3);
  IS(__umul64hi(1ULL << 63, 10), 5);
  IS(__hadd(INT_MAX, INT_MAX - 1), INT_MAX - 1);
  IS(__rhadd(-3, 0), -1);
  IS(__sad(-3, 4, 10), 17);
  IS(__bitextract_u32(0xABCD, 4, 8), 0xBC);
  IS(__bitinsert_u32(0xABCD, 0x112, 4, 8), 0xA12D);
  IS(__hiloint2double(__double2hiint(0.1), __double2loint(0.1)), 0.1);
  IS(min(-1, 2), -1);
  IS(max(1.5f, NAN), 1.5);
}

TEST(intrinsics, on_integers) { expect_all_of(on_integers); }

__global__ void in_each_mode(outcome* next) {
  IS(__fadd_rn(1, 0x1p-24f), 1);
  IS(__fdiv_rn(1, 3), 0x1.555556p-2);
  IS(__fmaf_rn(1 + 0x1p-23f, 1 - 0x1p-23f, -1), -0x1p-46);
  IS(__float2int_rn(2.5f), 2);
  IS(__float2int_rd(-2.1f), -3);

  IS(__float2uint_ru(-5.0f), 0);
  IS(__int2float_ru((1 << 24) + 1), (1 << 24) + 2);
  IS(__double2float_rd(0.1), 0x1.999998p-4);
  IS(__saturatef(1.5f), 1);
}

TEST(intrinsics, in_each_rounding_mode) { expect_all_of(in_each_mode); }

__global__ void special_functions(outcome* next) {
  IS(sinpi(1e15 + 1), 0);
  IS_NEAR(cospi(1.0 / 3), 0.5, 1e-15);
  IS_NEAR(sinpif(-2.25f), -M_SQRT1_2, 3e-7);
  IS_NEAR(erfinv(0.5), 0.47693627620446987, 2e-15);
  IS_NEAR(erfinv(-0.999), -2.3267537655135247, 1e-13);
  IS_NEAR(erfc(erfcinv(1e-100)), 1e-100, 1e-12);
  IS_NEAR(erfcx(1.0), 0.42758357615580700, 2e-15);
  IS_NEAR(erfcx(100.0), 0.0056416137829894329, 2e-15);
  IS_NEAR(normcdf(1.0), 0.84134474606854295, 2e-15);
  IS_NEAR(normcdfinv(0.975), 1.9599639845400542, 4e-15);
  IS_NEAR(cyl_bessel_i0(1.0), 1.2660658777520083, 2e-15);
  IS_NEAR(cyl_bessel_i1(1.0), 0.56515910399248503, 2e-15);
  IS_NEAR(rcbrt(-8.0), -0.5, 1e-15);
  IS_NEAR(norm3d(2e200, 3e200, 6e200), 7e200, 1e-15);
  IS_NEAR(rhypotf(3, 4), 0.2, 3e-7);
  IS_NEAR(rsqrt(0.25), 2, 1e-15);
}

TEST(intrinsics, special_functions) { expect_all_of(special_functions); }

__global__ void on_complex_numbers(outcome* next) {
  const hipDoubleComplex a = make_hipDoubleComplex(1, 2), b = make_hipDoubleComplex(3, -4);
  IS(hipCreal(hipCmul(a, b)), 11);
  IS(hipCimag(hipCfma(a, b, hipConj(a))), 0);
  IS_NEAR(hipCimag(hipCdiv(a, b)), 0.4, 1e-15);
  IS_NEAR(hipCabsf(hipComplexDoubleToFloat(b)), 5, 3e-7);
}

TEST(intrinsics, on_complex_numbers) { expect_all_of(on_complex_numbers); }

__global__ void on_short_floats(outcome* next) {
  const half one = __float2half(1), tiny = __float2half(0x1p-11f), not_a_number = __ushort_as_half(0x7E00);
  IS(__half2float(one + tiny), 1);
  IS(__half2float(__hfma(one + tiny + tiny, one, __hneg(one))), 0);
  IS(__half2float(__float2half_ru(1 + 0x1p-20f)), 1 + 0x1p-10);
  IS(__half2float(__float2half_rz(1e6f)), 65504);
  IS(__hisinf(__float2half(65520)) != 0, true);
  IS(__half_as_ushort(__float2half(-0x1p-24f)), 0x8001);

  IS(__hlt(not_a_number, one), false);
  IS(__hltu(not_a_number, one), true);
  IS(__half2float(__hmax(not_a_number, one)), 1);
  IS(__half2float(hsqrt(__int2half_rn(9))), 3);
  const half2 pair = __hfma2(__floats2half2_rn(1, 2), __float2half2_rn(3), __halves2half2(one, __hneg(one)));
  IS(__low2float(pair), 4);
  IS(__half22float2(__lowhigh2highlow(pair * pair)).x, 25);
  IS(__bfloat162float(__float2bfloat16(257)), 256);
  IS(__bfloat162float(__float2bfloat16(3) / __float2bfloat16(4)), 0.75);
}

TEST(intrinsics, on_short_floats) { expect_all_of(on_short_floats); }

template <class Short>
__global__ void round_trip(float* values) {
  float& own = values[blockIdx.x * blockDim.x + threadIdx.x];
  own = static_cast<float>(Short(own));
}

/// Rounds to that many bits, with a least step, to the nearest or else the even.
float rounded(float value, int bits, int least_exponent, double largest) {
  const int step = std::max(std::ilogb(value) - bits + 1, least_exponent);
  const double near = std::ldexp(std::nearbyint(std::ldexp(static_cast<double>(value), -step)), step);
  return std::abs(near) > largest ? std::copysign(INFINITY, value) : static_cast<float>(near);
}

TEST(short_floats, round_to_the_nearest) {
  std::mt19937 random(18);
  const std::vector<float> values = tabulate(8192, [&](int /*i*/) {  // With 13 bits, many are ties.
    const int significand = 2 * static_cast<int>(random() % 8192) - 8191;
    return std::ldexp(static_cast<float>(significand), static_cast<int>(random() % 48) - 40);
  });
  const managed<float> halves(values), brains(values);
  round_trip<half><<<32, 256>>>(halves.data());
  round_trip<__hip_bfloat16><<<32, 256>>>(brains.data());
  EXPECT_EQ(halves.read(), tabulate(8192, [&](int i) { return rounded(values[i], 11, -24, 65504); }));
  EXPECT_EQ(brains.read(), tabulate(8192, [&](int i) { return rounded(values[i], 8, -133, 0x1.FEp127); }));
}

}  // namespace gantry::test::arithmetic
