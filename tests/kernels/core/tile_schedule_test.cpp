// The wgmma loop runs on a GPU only, but who computes which part of the output can be checked anywhere.
#include <gtest/gtest.h>

#include <random>

#include "kernels/product/wgmma_schedule.hpp"

namespace gantry::detail::hopper {
namespace {

product product_of(std::int64_t rows, std::int64_t columns, std::uint32_t batches = 1) {
  return {.batches = {1, {batches}}, .left = {rows}, .right = {columns}};
}

/// How often each box of a tile's rows by the narrowest tile's columns is computed.
std::vector<int> visits_of(const product& shape, const tile_schedule& schedule) {
  const std::int64_t down = divide_up(shape.left.lines, tile_rows);
  const std::int64_t across = divide_up(shape.right.lines, fewest_tile_columns);
  std::vector<int> visits(shape.batches.count() * down * across);
  for (int block = 0; block < schedule.turns() * pair_blocks; ++block) {
    const block_tile tile = schedule.tile_of(block / pair_blocks, block % pair_blocks);
    const std::int64_t end = std::min<std::int64_t>(tile.column + tile.columns, shape.right.lines);
    for (std::int64_t column = tile.column; column < end && tile.row < shape.left.lines; column += fewest_tile_columns)
      ++visits.at((tile.batch * down + tile.row / tile_rows) * across + column / fewest_tile_columns);
  }
  return visits;
}

TEST(tile_schedule, covers_each_output_once_in_the_fewest_rounds) {
  int straddling = 0;
  for (unsigned seed = 0; seed < 6000; ++seed) {
    std::mt19937 random(seed);
    const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
    const product shape = product_of(up_to(5000), up_to(3000), up_to(3));
    const product_method method{.tile_columns = fewest_tile_columns * up_to(4),
                                .pairing = static_cast<tile_pairing>(up_to(3) - 1)};
    const int resident = up_to(70);
    const tile_schedule schedule(shape, method, resident), uncut(shape, method, max_tiles);

    const std::vector<int> visits = visits_of(shape, schedule);
    ASSERT_EQ(std::ranges::count(visits, 1), std::ssize(visits)) << seed;
    ASSERT_LE(schedule.clusters(), resident) << seed;
    ASSERT_EQ(divide_up(schedule.turns(), schedule.clusters()), divide_up(uncut.turns(), resident)) << seed;
    if (schedule.piece_columns() > 0 && method.tile_columns % schedule.piece_columns() != 0) ++straddling;
  }
  EXPECT_GT(straddling, 100);
}

TEST(tile_schedule, cuts_the_last_round_as_narrow_as_fits) {
  const auto pieces_of = [](int left_over) {
    return tile_schedule(product_of(256, std::int64_t{256} * (12 + left_over)), {.tile_columns = 256}, 12)
        .piece_columns();
  };
  EXPECT_EQ(pieces_of(3), 64);
  EXPECT_EQ(pieces_of(6), 128);
  EXPECT_EQ(pieces_of(9), 192);
  EXPECT_EQ(pieces_of(10), 0);
}

}  // namespace
}  // namespace gantry::detail::hopper
