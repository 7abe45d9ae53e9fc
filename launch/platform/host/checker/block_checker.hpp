// Checks the threads of the blocks that one seat runs. What happens at every access is inline here.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <optional>
#include <vector>

#include "platform/host/checker/block_order.hpp"
#include "platform/host/checker/findings.hpp"
#include "platform/host/checker/shadow.hpp"
#include "platform/host/execution/block_run.hpp"

namespace gantry::detail::host {

class block_checker final : public block_observer {
 public:
  block_checker(launch_checker& launch, block_run& block);

  void begin_block(std::int64_t ordinal) override;
  void end_block() override;
  void resume(int thread, const std::byte* stack) override;
  void suspend() override;
  void meet_in_warp(std::span<const gpu_thread> warp, std::uint64_t lanes) override;
  void arrive(thread_state barrier) override;
  void depart(thread_state barrier) override;
  void fence(fence_scope scope) override;
  void wait_for_previous_launch() override { order_.set(thread_, has_waited_for_launch); }
  void allow_unwritten_shared_memory() override { allows_unwritten_shared_ = true; }

  void mark_end_of_kernel() { has_run_off_end_[thread_ / warpSize] |= lane_bit(thread_ & (warpSize - 1)); }
  [[noreturn]] void report_lost_lanes(source_line line);

  /// An atomic update reads its word, though it leaves only the record of a write.
  void check_written(const void* pointer, std::size_t bytes, const void* site);

  void check(const void* pointer, std::size_t bytes, bool is_write, access_kind kind, const void* site);

  /// Does what `check` would for a plain access that is aligned and plainly right, as nearly all are. It calls nothing.
  /// Where it returns false, `check` must follow.
  template <bool IsWrite, unsigned Bytes>
  [[gnu::always_inline]] bool check_quickly(std::uintptr_t address, const void* site) {
    if (address - stack_ < stack_bytes) return true;
    const window& in = *by_site_[reinterpret_cast<std::uintptr_t>(site) % by_site_.size()];
    if (!in.holds(address, Bytes)) return false;
    if (in.writes == nullptr) return true;
    if (address % std::min(Bytes, 4u) != 0 || (IsWrite && !repeated_writes_.empty())) return false;
    if (!IsWrite) last_read_ = address;

    const unsigned bytes = Bytes < 4 ? ((1u << Bytes) - 1) << address % 4 : 15;
    const access own = access::by(actor_ | bytes, access_kind::plain, order_.now(), site);
    for (unsigned i = 0; i < (Bytes + 3) / 4; ++i) {
      if (!(IsWrite ? write_quickly(in, address / 4 + i, own) : read_quickly(in, address / 4 + i, own))) return false;
    }
    return true;
  }

 private:
  enum class relation { is_before, is_concurrent, is_unknown };
  struct repeated_write {
    std::uintptr_t word;
    std::uint32_t value;  ///< It is what the earlier write left.
    access earlier, later;
  };

  struct remote_access {
    const void* address;
    described_access made;
  };

  /// A record in shared memory may be left from another block, and one elsewhere from long ago.
  [[nodiscard]] bool is_current(const window& in, std::uint64_t who) const {
    return in.kind == memory_kind::shared ? who - cluster_actor_ < cluster_span_ : who >= floor_actor_;
  }

  /// Where it says no, a copy may still have written the word. GCC does not report the store of a struct that a call
  /// returns, so a word that has lost its poison counts too.
  [[nodiscard]] bool is_written(const window& in, std::uintptr_t word, std::uint64_t last_writer) const {
    const bool is_shared = in.kind == memory_kind::shared;
    return (is_shared ? is_current(in, last_writer) || allows_unwritten_shared_ : last_writer != 0) || !is_poison(word);
  }

  [[nodiscard]] bool is_of_unmet_block(std::uint64_t who) const {
    return (who >> access::serial_shift) - first_serial_ < block_count_ && !order_.has_met_other_blocks();
  }

  /// How a record stands to the running thread, as far as its own block and launch tell.
  [[gnu::always_inline]] relation relate(const window& in, const access& record) const {
    const std::uint64_t who = actor_of(record);
    if (!is_current(in, who)) return relation::is_before;
    if (who >> access::serial_shift == serial_)
      return order_.follows(thread_, {who, record.time}) ? relation::is_before : relation::is_concurrent;
    return is_of_unmet_block(who) ? relation::is_concurrent : relation::is_unknown;
  }

  /// Two readers are kept, so that a write by either still meets the other. Those of two blocks say the most.
  [[nodiscard]] bool are_of_one_other_block(std::uint64_t first, std::uint64_t second) const {
    return first >> access::serial_shift != serial_ && (first ^ second) >> access::serial_shift == 0;
  }

  [[gnu::always_inline]] bool is_harmless(const window& in, const access& record, const access& own) const {
    return (actor_of(record) & own.bytes()) == 0 || relate(in, record) == relation::is_before;
  }

  [[gnu::always_inline]] bool read_quickly(const window& in, std::uintptr_t word, const access& own) {
    const std::size_t at = word - in.first_word;
    const std::uint64_t second = actor_of(in.other_reads[at]);
    if ((second & access::is_common_input) != 0 && is_of_unmet_block(second)) return true;

    const std::uint64_t writer = actor_of(in.writes[at]), first = actor_of(in.reads[at]);
    if (!is_harmless(in, in.writes[at], own) || !is_written(in, word, writer)) return false;
    if (const relation found = relate(in, in.reads[at]); found != relation::is_concurrent) {
      if (found == relation::is_before) store_access(in.reads[at], own);
      return found == relation::is_before;
    }
    if (first >> access::serial_shift != serial_ && (first & own.bytes()) == 15 && !is_current(in, writer)) {
      store_access(in.other_reads[at], {own.who | access::is_common_input, own.time, own.site});
      return true;
    }
    const relation found = are_of_one_other_block(first, second) ? relation::is_before : relate(in, in.other_reads[at]);
    if (found == relation::is_before) store_access(in.other_reads[at], own);
    return found != relation::is_unknown;
  }

  [[gnu::always_inline]] bool write_quickly(const window& in, std::uintptr_t word, const access& own) {
    const std::size_t at = word - in.first_word;
    if (!is_harmless(in, in.writes[at], own) || !is_harmless(in, in.reads[at], own) ||
        !is_harmless(in, in.other_reads[at], own))
      return false;
    record_write(in, word, own);
    return true;
  }

  void record_write(const window& in, std::uintptr_t word, const access& own) {
    seat_.word_being_written.store(word, std::memory_order_release);
    store_access(in.writes[word - in.first_word], own);
  }

  static std::uint32_t value_of(std::uintptr_t word) {
    return *reinterpret_cast<const volatile std::uint32_t*>(4 * word);  // NOLINT(performance-no-int-to-ptr)
  }

  static bool is_poison(std::uintptr_t word) { return value_of(word) == 0x0101'0101u * poison_byte; }

  known_past& past() { return order_.has(thread_, has_waited_for_launch) ? after_waiting_ : before_waiting_; }
  bool is_unordered(const window& in, const access& earlier);
  bool follows_other_block(const access& earlier) const;
  bool follows_by_fence(const access& earlier);
  void read_flag();

  const window* window_for(const void* pointer, std::size_t bytes, described_access made, const void* site);
  const window& find_window(const void* address, std::size_t bytes, described_access made, const void* site);
  std::optional<window> open_window(const void* address);
  bool read(const window& in, std::uintptr_t word, const access& own);
  void write(const window& in, std::uintptr_t word, const access& own);
  void examine(const window& in, std::uintptr_t word, described_access earlier, described_access later);
  void check_unwritten(const window& in, const void* address, std::size_t bytes, const access& read);
  void settle_repeated_writes();
  void end_turn();

  [[nodiscard]] std::string describe_place(const void* address) const;
  std::string advice_for(const access& earlier);
  void record_race(std::uintptr_t word, described_access earlier, described_access later);
  void record_finding(const std::string& finding, hipError_t status = hipErrorLaunchFailure);
  [[noreturn]] void stop();

  // The running thread.
  std::uintptr_t stack_ = 0, last_read_ = 0;
  std::uint64_t actor_ = 0;
  int thread_ = 0;

  // Its block and its launch.
  std::uint64_t serial_ = 0, cluster_actor_ = 0;
  std::uint64_t cluster_span_, floor_actor_, first_serial_, block_count_;
  block_order order_;
  bool allows_unwritten_shared_ = false;
  std::vector<repeated_write> repeated_writes_;
  std::array<std::uint64_t, 32> has_run_off_end_{};  ///< Each warp has a bit for each lane.
  std::optional<remote_access> remote_access_;       ///< The latest since the cluster last met.
  known_past before_waiting_, after_waiting_;
  launch_checker& launch_;
  launch_checker::seat& seat_;
  block_run& block_;

  std::deque<window> windows_;
  std::array<const window*, 512> by_site_;  ///< An instruction mostly stays in one window.
};

}  // namespace gantry::detail::host
