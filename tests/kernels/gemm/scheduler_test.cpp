// The wgmma loop runs on a GPU only, but who computes which part of the output can be checked anywhere.
#include <gtest/gtest.h>

#include <random>

#include "kernels/gemm/schedulers/persistent.hpp"

namespace gantry::detail::sm90 {
namespace {

gemm_problem gemm_of(std::int64_t rows, std::int64_t columns, std::uint32_t batches = 1) {
  return {.batches = {1, {batches}}, .left = {rows}, .right = {columns}};
}

constexpr int strip = 32;  // Every tile is whole strips of that many columns.

/// How often each strip of a tile's rows is computed.
std::vector<int> visits_of(const gemm_problem& shape, const persistent_scheduler& schedule) {
  const std::int64_t down = divide_up(shape.m(), tile_rows);
  const std::int64_t across = divide_up(shape.n(), strip);
  std::vector<int> visits(shape.batches.count() * down * across);
  for (int block = 0; block < schedule.work_count() * pair_blocks; ++block) {
    const block_tile tile = schedule.tile_of(block / pair_blocks, block % pair_blocks);
    const std::int64_t end = std::min<std::int64_t>(tile.column + tile.columns, shape.n());
    for (std::int64_t column = tile.column; column < end && tile.row < shape.m(); column += strip)
      ++visits.at((tile.batch * down + tile.row / tile_rows) * across + column / strip);
  }
  return visits;
}

TEST(persistent_scheduler, covers_each_output_once_in_the_fewest_rounds) {
  int straddling = 0;
  for (unsigned seed = 0; seed < 6000; ++seed) {
    std::mt19937 random(seed);
    const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
    const gemm_problem shape = gemm_of(up_to(5000), up_to(3000), up_to(3));
    const gemm_config config{.tile_columns = seed % 9 == 0 ? odd_tile_columns : fewest_tile_columns * up_to(4),
                             .pairing = static_cast<tile_pairing>(up_to(3) - 1)};
    const int resident = up_to(70);
    const persistent_scheduler schedule(shape, config, resident), uncut(shape, config, max_tiles);

    const std::vector<int> visits = visits_of(shape, schedule);
    ASSERT_EQ(std::ranges::count(visits, 1), std::ssize(visits)) << seed;
    ASSERT_LE(schedule.clusters(), resident) << seed;
    ASSERT_EQ(divide_up(schedule.work_count(), schedule.clusters()), divide_up(uncut.work_count(), resident)) << seed;
    if (schedule.piece_columns() > 0 && config.tile_columns % schedule.piece_columns() != 0) ++straddling;
  }
  EXPECT_GT(straddling, 100);
}

TEST(persistent_scheduler, cuts_the_last_round_as_narrow_as_fits) {
  const auto pieces_of = [](int left_over) {
    return persistent_scheduler(gemm_of(256, std::int64_t{256} * (12 + left_over)), {.tile_columns = 256}, 12)
        .piece_columns();
  };
  EXPECT_EQ(pieces_of(3), 64);
  EXPECT_EQ(pieces_of(6), 128);
  EXPECT_EQ(pieces_of(9), 192);
  EXPECT_EQ(pieces_of(10), 0);
}

}  // namespace
}  // namespace gantry::detail::sm90
