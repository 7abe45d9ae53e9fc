// Every code and every rounding boundary, cast on the device, against oneDNN's reorders and against ml_dtypes.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <gantry/core/cast.hpp>
#include <oneapi/dnnl/dnnl.hpp>

#include <filesystem>
#include <fstream>
#include <map>

#include "kernels/core/codes.hpp"
#include "tests/support/expect.hpp"
#include "tests/support/reference_formats.hpp"

namespace gantry::test {
namespace {

using enum data_type;

struct packed_values {
  data_type type;
  std::int64_t count;
  std::vector<std::byte> bytes = std::vector<std::byte>(detail::bytes_of(type, count));

  [[nodiscard]] std::uint64_t code(std::int64_t i) const { return detail::load_code(bytes.data(), type, i); }
  [[nodiscard]] double value(std::int64_t i) const {
    return type == f32 ? detail::value_of(f32, code(i)) : values_of(type).at(code(i));
  }
};

packed_values every_code_of(data_type type) {
  packed_values all{type, 1 << bits_of(type)};
  for (std::int64_t i = 0; i < all.count; ++i) detail::store_code(all.bytes.data(), type, i, i);
  return all;
}

packed_values packed_floats(const std::vector<float>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {f32, std::ssize(values), {bytes.begin(), bytes.end()}};
}

packed_values by_gantry(const packed_values& from, data_type to, const cast_attributes& attributes = {}) {
  const buffer src(from.bytes), dst(packed_values{to, from.count}.bytes);
  cast({}, attributes, {src.data(), {from.type, {from.count}}}, {dst.data(), {to, {from.count}}});
  return {to, from.count, dst.to_host()};
}

packed_values by_onednn(packed_values from, data_type to) {
  const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  const auto memory_of = [&](packed_values& values) {
    return dnnl::memory(
        {{values.count}, static_cast<dnnl::memory::data_type>(values.type), dnnl::memory::format_tag::a}, cpu,
        values.bytes.data());
  };
  packed_values result{to, from.count};
  dnnl::memory src = memory_of(from), dst = memory_of(result);
  dnnl::stream stream(cpu);
  dnnl::reorder(src, dst).execute(stream, src, dst);
  stream.wait();
  return result;
}

const std::map<data_type, std::string>& ml_dtypes_names() {
  static const std::map<data_type, std::string> names{{f32, "float32"},
                                                      {f16, "float16"},
                                                      {bf16, "bfloat16"},
                                                      {f8_e4m3, "float8_e4m3fn"},
                                                      {f8_e5m2, "float8_e5m2"},
                                                      {f8_e4m3_fnuz, "float8_e4m3fnuz"},
                                                      {f8_e5m2_fnuz, "float8_e5m2fnuz"},
                                                      {f4_e2m1, "float4_e2m1fn"},
                                                      {e8m0, "float8_e8m0fnu"}};
  return names;
}

/// It gives each element at least a byte.
packed_values by_ml_dtypes(const packed_values& from, data_type to) {
  const auto path = std::filesystem::temp_directory_path() / ("gantry-ml-dtypes-" + std::to_string(getpid()));
  const auto width_of = [](data_type type) { return std::max(bits_of(type) / 8, 1); };
  std::ofstream inputs(path, std::ios::binary);
  for (std::int64_t i = 0; i < from.count; ++i) {
    const std::uint64_t code = from.code(i);
    inputs.write(reinterpret_cast<const char*>(&code), width_of(from.type));
  }
  inputs.close();

  std::vector<std::string> words{GANTRY_ORACLE_PYTHON, GANTRY_ML_DTYPES_SCRIPT, ml_dtypes_names().at(from.type),
                                 ml_dtypes_names().at(to), path};
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0) waitpid(child, &status, 0);
  EXPECT_EQ(status, 0) << words[0] << " failed";

  packed_values result{to, from.count};
  std::ifstream outputs(path, std::ios::binary);
  for (std::int64_t i = 0; i < from.count; ++i) {
    std::uint64_t code = 0;
    outputs.read(reinterpret_cast<char*>(&code), width_of(to));
    detail::store_code(result.bytes.data(), to, i, code);
  }
  std::filesystem::remove(path);
  return result;
}

/// `is_comparable` leaves out the inputs on which the oracle has a rule of its own.
void expect_same(
    const packed_values& inputs, const packed_values& ours, const packed_values& theirs,
    const std::function<bool(double)>& is_comparable = [](double) { return true; }) {
  for (std::int64_t i = 0; i < inputs.count; ++i) {
    if (!is_comparable(inputs.value(i))) continue;
    ASSERT_TRUE(is_identical(ours.value(i), theirs.value(i)))
        << name_of(inputs.type) << ' ' << std::hexfloat << inputs.value(i) << " to " << name_of(ours.type) << " is "
        << ours.value(i) << ", and the oracle has " << theirs.value(i);
  }
}

TEST(onednn, agrees_on_every_code_and_boundary) {
  for (const data_type type : {f16, bf16, f8_e5m2, f8_e4m3, e8m0, f4_e2m1, f4_e3m0, s8, u8, s4, u4}) {
    const bool is_f8 = detail::is_ocp_f8(type);
    const auto is_not_minus_zero = [](double x) { return !is_identical(x, -0.0); };  // It loses that sign.
    const packed_values codes = every_code_of(type);
    expect_same(codes, by_gantry(codes, f32), by_onednn(codes, f32), is_not_minus_zero);

    // It reaches 8-bit floats by way of f16, so their boundaries' neighbours are taken there.
    const packed_values inputs = is_f8 ? by_onednn(every_code_of(f16), f32) : packed_floats(boundaries_of(type));
    expect_same(inputs, by_gantry(inputs, type, {overflow_mode::non_finite}), by_onednn(inputs, type), [&](double x) {
      // On some processors NaN is no particular integer, and a subnormal f32 counts as 0 on its way to bf16.
      const bool is_subnormal = x != 0 && std::abs(x) < 0x1p-126;
      const bool is_unsure = std::isnan(x) ? detail::is_integer(type) : is_subnormal && type == bf16;
      return is_not_minus_zero(x) && !is_unsure;
    });
  }
}

TEST(ml_dtypes, agrees_on_every_code_and_boundary) {
  for (const auto& [type, name] : ml_dtypes_names()) {
    if (type == f32) continue;
    const packed_values codes = every_code_of(type), inputs = packed_floats(boundaries_of(type));
    expect_same(codes, by_gantry(codes, f32), by_ml_dtypes(codes, f32));

    // It never saturates an 8-bit float. On the way to e8m0 it has NaN for what is not above 0, and rounds
    // subnormals up. It has a zero for a NaN in 4 bits.
    const packed_values ours = by_gantry(inputs, type, {overflow_mode::non_finite, e8m0_rounding::nearest});
    expect_same(inputs, ours, by_ml_dtypes(inputs, type), [&ours](double x) {
      return ours.type == e8m0 ? x >= 0x1p-126 : ours.type != f4_e2m1 || !std::isnan(x);
    });
  }
}

}  // namespace
}  // namespace gantry::test
