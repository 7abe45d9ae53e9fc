#include "kernels/convert/transposition.hpp"

#include "kernels/core/access.hpp"
#include "kernels/core/codes.hpp"
#include "kernels/core/dependent_launch.hpp"
#include "kernels/core/team.hpp"

namespace gantry::detail {

constexpr int transposing_threads = 256;

/// Returns the words of shared memory before a row of the tile. The pitch is odd and every 32 rows shift by one more,
/// so that neither 32 neighbouring rows nor 16 that lie a pack apart meet in a bank.
constexpr int words_before(int row, int row_bytes) { return row * ((row_bytes + 3) / 4 | 1) + row / 32; }

/// A thread's share of a tile's lines, in which it takes `Width` elements at one place of every so many.
template <int Width>
struct line_share {
  int along, first_line, line_step, lines;
  std::int64_t start;

  __device__ line_share(const transposition_launch::side& own, const transposition_launch::side& other,
                        std::int64_t batch_offset, std::int64_t first_element, std::int64_t first_of_lines) {
    const int across_bits = own.tile_bits - std::countr_zero(unsigned{Width});
    along = static_cast<int>(threadIdx.x & ((1u << across_bits) - 1)) * Width;
    first_line = static_cast<int>(threadIdx.x >> across_bits);
    line_step = static_cast<int>(blockDim.x >> across_bits);
    lines = static_cast<int>(min(other.length - first_of_lines, std::int64_t{1} << other.tile_bits));
    if (first_element + along >= own.length) lines = 0;
    start = batch_offset + (first_element + along) * own.element_stride + first_of_lines * own.line_stride;
  }
};

template <class Code, class Use>
__device__ __forceinline__ void with_access_width(int bytes, Use use) {
  if (bytes == sizeof(pack)) return use(std::integral_constant<int, sizeof(pack) / sizeof(Code)>());
  if (sizeof(Code) == 4 || bytes == 4) return use(std::integral_constant<int, 4 / sizeof(Code)>());
  use(std::integral_constant<int, 1>());
}

/// A block reads a tile's rows, and writes its columns. Each side moves as much at once as its own alignment allows.
template <class Code>
__global__ void __launch_bounds__(transposing_threads, 4)
    transpose_tiles(const GANTRY_GRID_CONSTANT transposition_launch::problem given) {
  const auto& problem = in_place(&given);
  const transposition_launch::side &src = problem.src, &dst = problem.dst;
  const std::int64_t tile = index_along_yz(), tile_row = tile / src.tiles, batch = tile_row / dst.tiles;
  if (tile >= problem.tiles) return;
  const std::int64_t top = (tile_row - batch * dst.tiles.value()) << dst.tile_bits;
  const std::int64_t left = (tile - tile_row * src.tiles.value()) << src.tile_bits;
  const auto offsets = problem.batches.offsets(batch);
  const auto held = [&](int row, int column) {
    std::byte* const words = shared_memory<std::byte>() + 4 * words_before(row, int{sizeof(Code)} << src.tile_bits);
    return words + column * int{sizeof(Code)};
  };
  wait_and_allow_next_launch();

  with_access_width<Code>(src.access_bytes, [&](auto width) GANTRY_INLINE_LAMBDA {
    using piece = std::conditional_t<width == 1, Code, std::uint32_t>;
    constexpr int pieces = width * sizeof(Code) / sizeof(piece), at_once = pieces > 1 ? 8 : 16;
    const line_share<width> own(src, dst, offsets[1], left, top);
#pragma unroll 1
    for (int first = own.first_line; first < own.lines; first += at_once * own.line_step) {
      const auto exists = [&](int i) { return first + i * own.line_step < own.lines; };
      const auto loaded = run_of<pack, at_once>([&](int i) {
        const Code* const from =
            static_cast<const Code*>(src.data) + own.start + (first + i * own.line_step) * src.line_stride;
        if constexpr (pieces > 1) return load_if(exists(i), reinterpret_cast<const pack*>(from));
        return pack{{load_code_if(exists(i), reinterpret_cast<const piece*>(from))}};
      });
#pragma unroll
      for (int i = 0; i < at_once * pieces; ++i) {
        if (!exists(i / pieces)) break;
        reinterpret_cast<piece*>(held(first + i / pieces * own.line_step, own.along))[i % pieces] =
            static_cast<piece>(loaded[i / pieces].words[i % pieces]);
      }
    }
  });
  block_sync();

  if (sizeof(Code) > 1 && src.type != dst.type) {
    const line_share<1> own(dst, src, offsets[0], top, left);
#pragma unroll 4
    for (int column = own.first_line; column < own.lines; column += own.line_step) {
      scalar_access{dst.type}.store_element(dst.data, own.start + column * dst.line_stride,
                                            scalar_access{src.type}.load(held(own.along, column), 0));
    }
    return;
  }
  with_access_width<Code>(dst.access_bytes, [&](auto width) GANTRY_INLINE_LAMBDA {
    const line_share<width> own(dst, src, offsets[0], top, left);
#pragma unroll 4
    for (int column = own.first_line; column < own.lines; column += own.line_step) {
      const auto turned =
          run_of<Code, width>([&](int e) { return *reinterpret_cast<const Code*>(held(own.along + e, column)); });
      Code* const to = static_cast<Code*>(dst.data) + own.start + column * dst.line_stride;
      if constexpr (sizeof turned == sizeof(pack)) store_pack_for_reuse(to, std::bit_cast<pack>(turned));
      if constexpr (sizeof turned == 4)
        store_if(true, reinterpret_cast<std::uint32_t*>(to), std::bit_cast<std::uint32_t>(turned));
      if constexpr (sizeof turned < 4) *to = turned[0];
    }
  });
}

namespace {

/// Lines of 256 bytes keep DRAM's pages busy, and such a tile still fits beside five others. Where one side is shorter,
/// the other grows. A small tensor takes small tiles, so that they fill the device.
void cut_into_tiles(transposition_launch::problem& shape, int element_bytes, std::int64_t batches) {
  const auto covering = [](const auto& of, int most) {
    return std::min({static_cast<int>(std::bit_width(static_cast<std::uint64_t>(of.length - 1))), most, 8});
  };
  for (int area_bits = element_bytes == 4 ? 12 : 14; area_bits >= 10; --area_bits) {
    shape.dst.tile_bits = covering(shape.dst, area_bits - covering(shape.src, area_bits / 2));
    shape.src.tile_bits = covering(shape.src, area_bits - shape.dst.tile_bits);
    for (auto* each : {&shape.src, &shape.dst})
      each->tiles = wide_divisor(divide_up(each->length, std::int64_t{1} << each->tile_bits));
    shape.tiles = shape.src.tiles.value() * shape.dst.tiles.value() * batches;
    if (shape.tiles >= 6 * capabilities().multiprocessors) break;
  }
}

}  // namespace

std::optional<transposition_launch> transposition_launch::between(const tensor_layout& src, const tensor_layout& dst) {
  const int bytes = bits_of(src.type()) / 8;
  if ((src.type() != dst.type() && !(is_working(src.type()) && is_working(dst.type()))) || bytes < 1 || bytes > 4 ||
      src.element_count() < 256)
    return std::nullopt;

  const element_walk<2> merged(dst.shape(), {dst, src});
  const auto axes = merged.axes();
  const auto columns = std::ranges::min_element(axes, {}, [](const auto& axis) { return std::abs(axis.strides[1]); });
  const auto& rows = axes.front();
  if (columns == axes.begin() || columns->strides[1] == 0 || rows.extent * columns->extent < 256) return std::nullopt;

  // With so few columns, runs along the rows use most of each sector that they read.
  if (columns->extent <= 4 && rows.extent >= 64) return std::nullopt;
  // With so few rows, so do runs that are spread along the slowest axis.
  if (rows.extent < 8 && columns->extent >= 64 && axes.back().extent >= 32) return std::nullopt;

  problem shape{{nullptr, columns->extent, columns->strides[1], rows.strides[1]},
                {nullptr, rows.extent, rows.strides[0], columns->strides[0]}};
  std::vector<std::int64_t> batches;
  std::array<walked_tensor, 2> tensors;
  std::int64_t steps[] = {shape.dst.length | shape.dst.line_stride, shape.src.length | shape.src.line_stride};
  for (auto axis = axes.begin() + 1; axis != axes.end(); ++axis) {
    if (axis == columns) continue;
    for (int t = 0; t < 2; ++t) steps[t] |= tensors.at(t).strides.at(batches.size()) = axis->strides[t];
    batches.push_back(axis->extent);
  }
  shape.batches = {batches, tensors};
  for (int t = 0; side * each : {&shape.dst, &shape.src}) {
    each->type = (t == 0 ? dst : src).type();
    const std::int64_t step_bytes = each->element_stride == 1 && each->type == src.type() ? steps[t] % 16 * bytes : 1;
    each->access_bytes = step_bytes % 16 == 0 ? 16 : step_bytes % 4 == 0 ? 4 : bytes;
    ++t;
  }
  cut_into_tiles(shape, bytes, src.element_count() / rows.extent / columns->extent);

  const int shared_bytes = 4 * words_before(1 << shape.dst.tile_bits, bytes << shape.src.tile_bits);
  // A thread takes 16 elements or more, so that finding its tile is a small part of its work.
  const int thread_bits =
      std::max({shape.src.tile_bits + shape.dst.tile_bits - 4, shape.src.tile_bits, shape.dst.tile_bits, 6});
  return transposition_launch(shape,
                              {blocks_along_yz(shape.tiles, block(std::min(1 << thread_bits, transposing_threads)))
                                   .with(dynamic_shared(shared_bytes)),
                               bytes == 1   ? transpose_tiles<std::uint8_t>
                               : bytes == 2 ? transpose_tiles<std::uint16_t>
                                            : transpose_tiles<std::uint32_t>});
}

void transposition_launch::run(const context& on, void* src, void* dst) const {
  problem bound = shape_;
  bound.src.data = src;
  bound.dst.data = dst;
  for (side* each : {&bound.src, &bound.dst}) {
    if (reinterpret_cast<std::uintptr_t>(each->data) % each->access_bytes != 0)
      each->access_bytes = shape_.src.type.bits / 8;
  }
  launch_(on, bound);
}

}  // namespace gantry::detail
