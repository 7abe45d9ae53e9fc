#include "kernels/planning/overlap.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <span>
#include <utility>

namespace gantry::detail {
namespace {

/// An address or a distance in bits. The largest tensors would overflow 64.
using bit_count = __int128;

std::span<const operand_memory::axis> axes_of(const operand_memory& of) { return std::span(of.axes).first(of.rank); }

bool has_no_elements(const operand_memory& of) {
  const bool misses_band =
      of.rank >= 2 && (of.highest_diagonal <= -of.axes[0].extent || of.lowest_diagonal >= of.axes[1].extent ||
                       of.lowest_diagonal > of.highest_diagonal);
  return of.address == nullptr || of.bits == 0 || misses_band ||
         std::ranges::any_of(axes_of(of), [](const auto& axis) { return axis.extent <= 0; });
}

bit_count origin_of(const operand_memory& of) {
  return bit_count{8} * reinterpret_cast<std::uintptr_t>(of.address) + bit_count{of.first} * of.bits;
}

/// The lowest bit and the highest.
std::pair<bit_count, bit_count> span_of(const operand_memory& of) {
  std::int64_t below = 0, above = 0;
  for (const auto [extent, stride] : axes_of(of)) (stride < 0 ? below : above) += stride * (extent - 1);
  return {origin_of(of) + bit_count{below} * of.bits, origin_of(of) + bit_count{above + 1} * of.bits - 1};
}

/// Counts a's elements up from its lowest, and b's down from its highest. Two of them then meet if and only if the
/// steps taken along all the axes of both add up to the distance between those ends, give or take the elements' widths.
/// This searches for such steps, longest stride first. In ordinary layouts each axis leaves one or two counts to try.
class step_search {
 public:
  step_search(const operand_memory& a, const operand_memory& b) : slack_(a.bits + b.bits - 2) {
    for (const operand_memory* each : {&a, &b}) {
      for (const auto [extent, stride] : axes_of(*each)) {
        if (extent > 1 && stride != 0) terms_.at(count_++) = {bit_count{std::abs(stride)} * each->bits, extent - 1};
      }
    }
    std::ranges::sort(terms_.begin(), terms_.begin() + count_, std::less(), &term::stride);

    // An axis joins the one below it if that one's steps fill the gaps between its own.
    int kept = 0;
    for (int i = 0; i < count_; ++i) {
      const term next = terms_.at(i);
      term* const below = kept > 0 ? &terms_.at(kept - 1) : nullptr;
      if (below != nullptr && next.stride % below->stride == 0 && next.stride <= below->stride * (below->steps + 1)) {
        below->steps += next.stride / below->stride * next.steps;
      } else {
        terms_.at(kept++) = next;
      }
    }
    count_ = kept;

    for (int i = 0; i < count_; ++i) {
      term& own = terms_.at(i);
      own.reach = own.stride * own.steps + (i > 0 ? terms_.at(i - 1).reach : 0);
      own.divisor = own.stride;
      for (bit_count other = i > 0 ? terms_.at(i - 1).divisor : 0; other != 0;)
        other = std::exchange(own.divisor, other) % other;
    }
  }

  bool can_cover(bit_count distance) { return can_cover(distance, count_ - 1); }

 private:
  struct term {
    bit_count stride, steps;
    bit_count reach = 0, divisor = 0;  ///< The largest sum of this term and the shorter ones, and their gcd.
  };

  bool can_cover(bit_count distance, int longest) {  // NOLINT(misc-no-recursion): one level for each axis
    if (longest < 0) return distance <= slack_;
    const term& own = terms_.at(longest);
    if (distance % own.divisor > slack_) return false;

    const bit_count too_far = distance - slack_ - (own.reach - own.stride * own.steps);
    const bit_count fewest = too_far > 0 ? (too_far + own.stride - 1) / own.stride : 0;
    for (bit_count steps = std::min(own.steps, distance / own.stride); steps >= fewest; --steps) {
      if (--budget_ < 0 || can_cover(distance - steps * own.stride, longest - 1)) return true;
    }
    return false;
  }

  std::array<term, 2 * std::size_t{max_rank}> terms_{};
  int count_ = 0, slack_, budget_ = 1'000'000;
};

/// Whether its range of diagonals leaves out any element of its first two axes.
bool is_banded(const operand_memory& of) {
  return of.rank >= 2 && (of.lowest_diagonal > 1 - of.axes[0].extent || of.highest_diagonal < of.axes[1].extent - 1);
}

/// Cuts the operand in two, across the longer of its first two axes.
std::pair<operand_memory, operand_memory> halves_of(const operand_memory& whole) {
  const int axis = whole.axes[1].extent > whole.axes[0].extent ? 1 : 0;
  const std::int64_t half = whole.axes.at(axis).extent / 2, shift = axis == 0 ? half : -half;
  operand_memory near = whole, far = whole;
  near.axes.at(axis).extent = half;
  far.axes.at(axis).extent -= half;
  far.first += half * whole.axes.at(axis).stride;
  far.lowest_diagonal += shift;
  far.highest_diagonal += shift;
  return {near, far};
}

}  // namespace

operand_memory::operand_memory(const char* name, const tensor_layout& layout)
    : field(name), bits(bits_of(layout.type())), rank(layout.rank()) {
  for (int i = 0; i < rank; ++i) axes.at(i) = {layout.shape()[i], layout.strides()[i]};
}

operand_memory::operand_memory(const char* name, const void* data, data_type type, std::initializer_list<axis> its_axes,
                               std::int64_t first_element)
    : field(name), address(data), bits(bits_of(type)), first(first_element), rank(static_cast<int>(its_axes.size())) {
  std::ranges::copy(its_axes, axes.begin());
}

bool overlap(const operand_memory& a, const operand_memory& b) {  // NOLINT(misc-no-recursion): it halves a band
  if (has_no_elements(a) || has_no_elements(b)) return false;
  const auto [a_lowest, a_highest] = span_of(a);
  const auto [b_lowest, b_highest] = span_of(b);
  if (a_highest < b_lowest || b_highest < a_lowest || !step_search(a, b).can_cover(b_highest - a_lowest)) return false;

  if (!is_banded(a) && !is_banded(b)) return true;

  // Halving the larger keeps the two alike in size, so that few pieces of one come near a piece of the other.
  const bool cuts_a = is_banded(a) && (!is_banded(b) || a_highest - a_lowest >= b_highest - b_lowest);
  const auto [near, far] = halves_of(cuts_a ? a : b);
  return overlap(near, cuts_a ? b : a) || overlap(far, cuts_a ? b : a);
}

bool are_same_elements(const operand_memory& a, const operand_memory& b) {
  const auto long_axes = [](const operand_memory& of) {
    std::array<operand_memory::axis, max_rank> kept{};
    std::ranges::copy_if(axes_of(of), kept.begin(), [](const auto& axis) { return axis.extent != 1; });
    return kept;
  };
  return a.bits == b.bits && origin_of(a) == origin_of(b) && long_axes(a) == long_axes(b);
}

void check_apart(const checks& require, const operand_memory& a, const operand_memory& b) {
  if (!a.is_written && !b.is_written) return;
  const bool may_coincide = a.works_in_place && b.works_in_place && a.is_written != b.is_written;
  if ((may_coincide && are_same_elements(a, b)) || !overlap(a, b)) return;

  const operand_memory &output = a.is_written ? a : b, &other = a.is_written ? b : a;
  require.refuse(output.field, " = ", output.address, " overlaps ", other.field, " = ", other.address,
                 "; give it memory of its own", may_coincide ? ", or the very same elements in the same layout" : "");
}

void check_apart(const checks& require, std::initializer_list<operand_memory> operands) {
  for (const operand_memory* a = operands.begin(); a != operands.end(); ++a) {
    for (const operand_memory* b = a + 1; b != operands.end(); ++b) check_apart(require, *a, *b);
  }
}

}  // namespace gantry::detail
