// Checks the threads of the blocks that one seat runs. What happens at every access is inline here.
#pragma once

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

  void mark_end_of_kernel() { has_run_off_end_[thread_ / warpSize] |= lane_bit(thread_ & (warpSize - 1)); }
  [[noreturn]] void report_lost_lanes(source_line line);

  /// An atomic update reads its word, though it leaves only the record of a write.
  void check_written(const void* pointer, std::size_t bytes, const void* site) {
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    const access update = access::by(actor_, access_kind::atomic, 0, site);
    const window* const in = window_for(pointer, bytes, {update, true}, site);
    if (in != nullptr && !is_written(*in, address / 4, load_access(in->writes[address / 4 - in->first_word])))
      check_unwritten(*in, pointer, bytes, update);
  }

  template <bool IsWrite>
  [[gnu::always_inline]] void check(const void* pointer, std::size_t bytes, access_kind kind, const void* site) {
    const window* const in = window_for(pointer, bytes, {access::by(actor_, kind, 0, site), IsWrite}, site);
    if (in == nullptr) return;

    const auto address = reinterpret_cast<std::uintptr_t>(pointer);

    if (kind == access_kind::atomic && address == last_read_) kind = access_kind::conditional;
    const access whole = access::by(actor_, kind, order_.now(), site);
    if constexpr (IsWrite) {
      if (!repeated_writes_.empty()) [[unlikely]]
        settle_repeated_writes();
      for_each_word(address, bytes, whole, [&](std::uintptr_t word, const access& own) { write(*in, word, own); });
    } else {
      last_read_ = address;
      bool has_value = false;
      for_each_word(address, bytes, whole,
                    [&](std::uintptr_t word, const access& own) { has_value |= read(*in, word, own); });
      if (!has_value) [[unlikely]]
        check_unwritten(*in, pointer, bytes, whole);
    }
    if (kind != access_kind::plain && (!IsWrite || kind != access_kind::is_volatile)) read_flag();
  }

 private:
  struct repeated_write {
    std::uintptr_t word;
    std::uint32_t value;  ///< It is what the earlier write left.
    access earlier, later;
  };

  struct remote_access {
    const void* address;
    described_access made;
  };

  /// Returns null for memory that needs no check.
  [[gnu::always_inline]] const window* window_for(const void* pointer, std::size_t bytes, described_access made,
                                                  const void* site) {
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    if (address - stack_ < stack_bytes) return nullptr;
    const window* in = by_site_[reinterpret_cast<std::uintptr_t>(site) % by_site_.size()];
    if (!in->holds(address, bytes)) [[unlikely]]
      in = &find_window(pointer, bytes, made, site);
    return in->writes != nullptr ? in : nullptr;
  }

  /// A record in shared memory may be left from another block, and one elsewhere from long ago.
  [[nodiscard]] bool is_current(const window& in, const access& record) const {
    return in.kind == memory_kind::shared ? record.who - cluster_actor_ < cluster_span_ : record.who >= floor_actor_;
  }

  bool follows(const access& earlier) {
    const std::uint64_t serial = earlier.serial();
    if (serial == serial_) return order_.follows(thread_, earlier);
    if (serial - first_serial_ >= block_count_) return past().includes(serial);
    return order_.has_met_other_blocks() && follows_other_block(earlier);
  }

  /// Where it says no, a copy may still have written the word.
  [[nodiscard]] bool is_written(const window& in, std::uintptr_t word, const access& last_write) const {
    return in.kind == memory_kind::shared ? is_current(in, last_write) : last_write.who != 0 || !is_poison(word);
  }

  /// Returns is_written.
  [[gnu::always_inline]] bool read(const window& in, std::uintptr_t word, const access& own) {
    const std::size_t at = word - in.first_word;
    const access last_write = load_access(in.writes[at]);
    if (is_current(in, last_write) && !follows(last_write)) [[unlikely]]
      examine(in, word, {last_write, true}, {own, false});

    // Two readers are kept, so that a write by either still meets the other. Those of two blocks say the most.
    const access first = load_access(in.reads[at]);
    if (!is_current(in, first) || follows(first)) {
      store_access(in.reads[at], own);
    } else if (const access second = load_access(in.other_reads[at]);
               !is_current(in, second) || (second.serial() == first.serial() && first.serial() != serial_) ||
               follows(second)) {
      store_access(in.other_reads[at], own);
    }
    return is_written(in, word, last_write);
  }

  [[gnu::always_inline]] void write(const window& in, std::uintptr_t word, const access& own) {
    const std::size_t at = word - in.first_word;
    if (const access last = load_access(in.writes[at]); is_current(in, last) && !follows(last)) [[unlikely]]
      examine(in, word, {last, true}, {own, true});
    for (const access* reads : {in.reads, in.other_reads}) {
      if (const access last = load_access(reads[at]); is_current(in, last) && !follows(last)) [[unlikely]]
        examine(in, word, {last, false}, {own, true});
    }
    seat_.word_being_written.store(word, std::memory_order_release);
    store_access(in.writes[at], own);
  }

  static std::uint32_t value_of(std::uintptr_t word) {
    return *reinterpret_cast<const volatile std::uint32_t*>(4 * word);  // NOLINT(performance-no-int-to-ptr)
  }

  static bool is_poison(std::uintptr_t word) { return value_of(word) == 0x0101'0101u * poison_byte; }

  known_past& past() { return order_.has(thread_, has_waited_for_launch) ? after_waiting_ : before_waiting_; }
  bool follows_other_block(const access& earlier) const;
  bool follows_by_fence(const access& earlier);
  void read_flag();

  const window& find_window(const void* address, std::size_t bytes, described_access made, const void* site);
  std::optional<window> open_window(const void* address);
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
