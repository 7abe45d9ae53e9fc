#include <set>
#include <sstream>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"
#include "bench/sweep.hpp"
#include "tests/support/expect.hpp"

namespace gantry::bench {
namespace {

using test::mentions;

template <class Attempt>
std::string complaint_of(Attempt attempt) {
  try {
    attempt();
  } catch (const std::exception& complaint) {
    return complaint.what();
  }
  return "none";
}

std::string complaint_about(const std::string& name) {
  return complaint_of([&] { parse_case(name); });
}

TEST(case_names, give_type_shape_and_variant) {
  const bench_case parsed = parse_case("gemm/f16/3000x5000x7168");
  EXPECT_EQ(parsed.type, data_type::f16);
  EXPECT_EQ(parsed.shape, (std::vector<std::int64_t>{3000, 5000, 7168}));
  EXPECT_EQ(parsed.variant, "tn");
  EXPECT_EQ(parse_case("gemv/f32/4x5/t").variant, "t");
}

TEST(case_names, may_be_typed_loosely_or_pasted_from_a_report) {
  EXPECT_EQ(parse_case(" GEMM/BF16/8X8X8/NT\r\n").name, "gemm/bf16/8x8x8/nt");
  EXPECT_EQ(parse_case("dot/f32/100/manual_time").name, "dot/f32/100");
}

TEST(case_names, say_what_is_wrong) {
  EXPECT_TRUE(mentions(complaint_about(""), {"'' is not a family"}));
  EXPECT_TRUE(mentions(complaint_about("fft/f32/8"), {"'fft' is not a family"}));
  EXPECT_TRUE(mentions(complaint_about("conv/f16/1x8x4x4/s2k3"), {"'s2k3' does not follow conv's kNsNoN"}));
  EXPECT_TRUE(mentions(complaint_about("conv/f16/1x8x4x4/k0"), {"'k' in 'k0' needs a number from 1"}));
  EXPECT_TRUE(mentions(complaint_about("gemm/f16"), {"gemm/TYPE/MxNxK"}));
  EXPECT_TRUE(mentions(complaint_about("gemm/f17/8x8x8"), {"'f17' is not a type"}));
  EXPECT_TRUE(mentions(complaint_about("dot/s8/8"), {"'s8' is not a type of dot", "f32, f16, bf16 or f64"}));
  EXPECT_TRUE(mentions(complaint_about("gemm/f16/8x8"), {"has 2 extents", "takes 3"}));
  EXPECT_TRUE(mentions(complaint_about("gemm/f16/8x0x8"), {"'0' is not a whole number above 0"}));
  EXPECT_TRUE(mentions(complaint_about("dot/f32/1e6"), {"'1e6' is not a whole number"}));
  EXPECT_TRUE(mentions(complaint_about("dot/f32/99999999999999999999"), {"too large"}));
  EXPECT_TRUE(mentions(complaint_about("gemm/f16/4000000000x4000000000x4"), {"too large"}));
  EXPECT_TRUE(mentions(complaint_about("gemm/f16/8x8x8/xx"), {"'xx'", "tn, nn, nt, tt"}));
  EXPECT_TRUE(mentions(complaint_about("dot/f32/8/t"), {"'/t' is more than dot takes"}));
  EXPECT_TRUE(mentions(complaint_about("launch"), {"prepared, checked"}));
}

TEST(case_names, of_the_headline_rows_all_parse) {
  for (const std::string& name : headline_cases(false)) EXPECT_EQ(complaint_about(name), "none");
}

class result_check : public testing::Test {
 protected:
  stopwatch clock;
  const random_array output{clock.stream(), data_type::bf16, 4, 1};

  /// Sets the first `count` outputs.
  [[nodiscard]] work writes(float value, std::size_t count = 4) const {
    return
        [=, this] { buffer_view(static_cast<bf16*>(output.data()), count).copy_from(std::vector(count, bf16(value))); };
  }

  std::string complaint(double expected, const work& ours, const peer_list& peers = {}) {
    return complaint_of([&] { make_kernel_row({ours, peers, output, {{0, expected, 0}}, 1}, clock); });
  }
};

TEST_F(result_check, passes_a_rounded_result) {
  EXPECT_EQ(complaint(1.001, writes(1), {{{"peer", writes(1)}}}), "none");
}

TEST_F(result_check, fails_a_wrong_result) { EXPECT_TRUE(mentions(complaint(1.02, writes(1)), {"wrong result"})); }

TEST_F(result_check, fails_an_unwritten_output_that_no_sample_covers) {
  EXPECT_TRUE(mentions(complaint(1, writes(1, 3)), {"wrong result"}));
}

TEST_F(result_check, fails_an_error_over_twice_the_peers) {
  EXPECT_TRUE(mentions(complaint(1.999, writes(1.9921875f), {{{"peer", writes(2)}}}), {"twice the peer's"}));
}

TEST(sweep, names_only_rows_that_exist_and_none_twice) {
  std::set<std::string> seen;
  for (const bench::sweep_family& family : bench::sweep_families(false)) {
    for (const std::string& name : family.cases) EXPECT_TRUE(seen.insert(bench::parse_case(name).name).second) << name;
  }
  EXPECT_TRUE(seen.contains("gemm/bf16/28672x8192x4096") && seen.contains("conv/bf16/32x1024x14x14/k1s2o2048"));
}

TEST(sweep, sums_up_the_shapes_that_have_a_peer) {
  std::ostringstream out;
  bench::print_summary(out, {{"some", {"a", "b", "c", "d", "e", "f", "lost"}}, {"none", {"lost"}}},
                       {{"a", 64}, {"b", 0.5}, {"c", 2}, {"d", 1}, {"e", 4}, {"f", 0.25}});
  EXPECT_EQ(out.str(),
            "\nsome: 6 of 7 shapes have a peer; the geometric mean of vs_peer is 2.000, and the worst are\n"
            "  0.250  f\n  0.500  b\n  1.000  d\n  2.000  c\n  4.000  e\n\nnone: 0 of 1 shapes have a peer\n");
}

}  // namespace
}  // namespace gantry::bench
