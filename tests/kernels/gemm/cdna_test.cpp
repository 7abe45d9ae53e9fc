// CDNA's own main loop: its layout in LDS, its order of tiles, and its results where every wave has work.
#include <set>

#include "kernels/arch/cdna/chiplets.hpp"
#include "kernels/arch/cdna/lds_layout.hpp"
#include "tests/kernels/dnn/matmul_case.hpp"

namespace gantry::test {
namespace {

using namespace detail::cdna;

/// The lanes that ds_read_b128 serves in one cycle, in runs of 4. The wave's second half does the same.
const std::vector<std::vector<unsigned>> gfx942_phases{{0, 20}, {4, 16}, {8, 28}, {12, 24}},
    gfx950_phases{{0, 12, 20, 24}, {4, 8, 16, 28}};

TEST(lds_layout, lets_each_phase_of_a_read_use_every_bank) {
  for (unsigned first_row = 0; first_row < 256; first_row += 16) {
    for (unsigned first_chunk = 0; first_chunk < row_packs; first_chunk += 2) {
      for (const auto& phases : {gfx942_phases, gfx950_phases}) {
        for (const std::vector<unsigned>& runs : phases) {
          const std::size_t lanes = 4 * runs.size();  // The banks hold as many packs.
          std::set<std::size_t> used;
          for (unsigned i = 0; i < lanes; ++i) {
            const unsigned lane = runs[i / 4] + i % 4;
            used.insert(place_of(first_row + lane % 16, first_chunk + lane / 16) % lanes);
          }
          EXPECT_EQ(used.size(), lanes) << first_row << ' ' << first_chunk;
        }
      }
    }
  }
}

TEST(lds_layout, lets_a_transposing_write_use_every_bank) {
  for (unsigned row = 0; row < 8; ++row) {
    std::set<unsigned> used;
    for (unsigned lane = 0; lane < 32; ++lane) used.insert((4 * place_of(lane % 8 * 8 + row, 0) + lane / 8) % 32);
    EXPECT_EQ(used.size(), 32);
  }
}

TEST(tile_of_block, gives_each_chiplet_one_run_of_tiles) {
  for (const unsigned chiplets : {1, 6, 8}) {
    for (unsigned tiles = 1; tiles < 40; ++tiles) {
      unsigned next = 0;
      for (unsigned chiplet = 0; chiplet < chiplets; ++chiplet) {
        for (unsigned block = chiplet; block < tiles; block += chiplets)
          EXPECT_EQ(tile_of_block(block, tiles, chiplets), next++);
      }
    }
  }
}

TEST(mfma_gemm, is_right_past_a_large_tile_in_every_type) {
  SKIP_UNLESS(capabilities().matrix == matrix_instructions::mfma);
  using enum data_type;
  matmul_case({.transpose_b = true}, {{bf16, {259, 136}}, {bf16, {261, 136}}, {f32, {259, 261}}})
      .expect_right_by_every_config("mfma");
  for (const auto& [a, b] : {std::pair{f8_e4m3_fnuz, f8_e4m3_fnuz},
                             {f8_e5m2_fnuz, f8_e4m3_fnuz},
                             {f8_e5m2_fnuz, f8_e5m2_fnuz},
                             {f8_e4m3, f8_e4m3},
                             {f8_e5m2, f8_e5m2},
                             {s8, s8}}) {
    matmul_case({.transpose_b = true}, {{a, {5, 144}}, {b, {70, 144}}, {a == s8 ? s32 : f32, {5, 70}}})
        .expect_right_by_every_config("mfma");
  }
}

TEST(mfma_gemm, takes_large_products_and_native_8_bit_floats_as_they_are) {
  SKIP_UNLESS(capabilities().matrix == matrix_instructions::mfma && capabilities().architecture != "gfx90a");
  const data_type native = capabilities().architecture == "gfx950" ? data_type::f8_e4m3 : data_type::f8_e4m3_fnuz;
  for (const data_type type : {data_type::bf16, data_type::s8, native}) {
    const tensor_layout square(type, {8192, 8192});
    const dnn::matmul_plan plan({.transpose_b = true}, {square, square, {data_type::bf16, {8192, 8192}}});
    EXPECT_TRUE(mentions(plan.launches().at(0).kernel, {"mfma_gemm<256"}));
    EXPECT_EQ(plan.workspace_bytes(), 0);
  }
}

}  // namespace
}  // namespace gantry::test
