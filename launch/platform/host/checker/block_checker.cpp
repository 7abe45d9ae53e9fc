// The threads' accesses, off the path that finds nothing.
#include "platform/host/checker/block_checker.hpp"

#include <algorithm>
#include <thread>

#include "launch/core/message.hpp"
#include "platform/host/execution/shared_memory.hpp"

namespace gantry::detail::host {
namespace {

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

}  // namespace

block_checker::block_checker(launch_checker& launch, block_run& block)
    : cluster_span_(access::actor(volume(block.call().cluster))),
      floor_actor_(access::actor(launch.before_waiting.floor())),
      first_serial_(launch.own.first),
      block_count_(launch.own.end - launch.own.first),
      order_(static_cast<int>(block.threads().size()), warpSize),
      before_waiting_(launch.before_waiting),
      after_waiting_(launch.after_waiting),
      launch_(launch),
      seat_(launch.seats.at(block.seat())),
      block_(block) {
  by_site_.fill(&windows_.emplace_back(window{number_of(block.call().argument_bytes()), block.call().argument_size()}));
}

void block_checker::resume(int thread, const std::byte* stack) {
  end_turn();
  thread_ = thread;
  actor_ = access::actor(serial_, thread);
  stack_ = number_of(stack);
  last_read_ = 0;
  role.kernel = this;
}

void block_checker::suspend() {
  end_turn();
  role.kernel = nullptr;
}

void block_checker::end_turn() {
  if (!repeated_writes_.empty()) settle_repeated_writes();
  seat_.word_being_written.store(0, std::memory_order_release);
}

void block_checker::read_flag() {
  order_.set(thread_, has_read_a_flag);
  if (!launch_.has_acquired.load(std::memory_order_relaxed)) launch_.has_acquired = true;
}

bool block_checker::is_unordered(const window& in, const access& earlier) {
  if (const relation found = relate(in, earlier); found != relation::is_unknown)
    return found == relation::is_concurrent;
  return earlier.serial() - first_serial_ < block_count_ ? !follows_other_block(earlier)
                                                         : !past().includes(earlier.serial());
}

// Only blocks that are resident together can meet: a cluster's, or a cooperative grid's.
bool block_checker::follows_other_block(const access& earlier) const {
  const bool is_resident = block_.call().is_cooperative || earlier.who - cluster_actor_ < cluster_span_;
  return is_resident && order_.follows_seat(block_.seat() + static_cast<int>(earlier.serial() - serial_), earlier);
}

bool block_checker::follows_by_fence(const access& earlier) {
  if (!order_.has(thread_, has_read_a_flag)) return false;
  if (earlier.serial() - first_serial_ >= block_count_)
    return known_past(timeline::published()).includes(earlier.serial());
  return launch_.is_fenced(earlier, fence_scope::device) ||
         (earlier.serial() == serial_ && launch_.is_fenced(earlier, fence_scope::block));
}

std::optional<window> block_checker::open_window(const void* address) {
  const std::shared_ptr<memory_region> region = look_up(address).region;
  if (!region) return unchecked_window_at(address);
  if (region->kind == memory_kind::freed) return std::nullopt;
  window opened = window_of(*region);
  if (region->kind == memory_kind::shared) {
    const shared_variable variable = shared_variable_near(static_cast<const std::byte*>(address) - region->begin,
                                                          block_.call().dynamic_shared_bytes);
    opened.begin += variable.offset;
    opened.bytes = variable.bytes;
  }
  return opened;
}

const window& block_checker::find_window(const void* address, std::size_t bytes, described_access made,
                                         const void* site) {
  const unwatched inside;
  const auto holds = [&](const window& each) { return each.holds(number_of(address), bytes); };
  constexpr std::ptrdiff_t most_searched = 64;  // A kernel that follows pointers may visit any number of allocations.
  const auto recent = windows_.end() - std::min(std::ssize(windows_) - 1, most_searched);
  auto found = holds(windows_.front()) ? windows_.begin() : std::find_if(recent, windows_.end(), holds);
  if (found == windows_.end()) {
    std::optional<window> opened = open_window(address);
    if (!opened || !holds(*opened)) {
      const auto region = look_up(address).region;
      const char* const fault =
          !region ? (number_of(address) < 1 << 16 ? "an access to " : "an access to pageable host memory, at ")
          : region->kind == memory_kind::freed ? "an access after a free, to "
                                               : "an access out of bounds, to ";
      const bool starts_inside = opened && opened->holds(number_of(address), 1);
      const void* const stray = static_cast<const std::byte*>(address) + (starts_inside ? bytes - 1 : 0);
      report_held_back();  // It may have given the index.
      record_finding(fault + describe_place(stray) + describe(made), hipErrorIllegalAddress);
      opened.reset();
      stop();
    }
    if (std::ssize(windows_) > 16 * most_searched) {
      windows_.resize(1);
      by_site_.fill(&windows_.front());
    }
    found = windows_.insert(windows_.end(), *std::move(opened));
  }

  const std::uintptr_t own_shared = number_of(shared_memory_base()) / 4;
  if (found->kind == memory_kind::shared && found->first_word != own_shared) {
    remote_access_ = {address, made};  // It is not cached, so that each comes here.
  } else {
    by_site_[number_of(site) % by_site_.size()] = &*found;
  }
  return *found;
}

/// Returns null for memory that needs no check.
const window* block_checker::window_for(const void* pointer, std::size_t bytes, described_access made,
                                        const void* site) {
  if (number_of(pointer) - stack_ < stack_bytes) return nullptr;
  const window* in = by_site_[number_of(site) % by_site_.size()];
  if (!in->holds(number_of(pointer), bytes)) in = &find_window(pointer, bytes, made, site);
  return in->writes != nullptr ? in : nullptr;
}

void block_checker::check(const void* pointer, std::size_t bytes, bool is_write, access_kind kind, const void* site) {
  const window* const in = window_for(pointer, bytes, {access::by(actor_, kind, 0, site), is_write}, site);
  if (in == nullptr) return;

  const std::uintptr_t address = number_of(pointer);
  if (kind == access_kind::atomic && address == last_read_) kind = access_kind::conditional;
  const access whole = access::by(actor_, kind, order_.now(), site);
  if (is_write) {
    if (!repeated_writes_.empty()) settle_repeated_writes();
    for_each_word(address, bytes, whole, [&](std::uintptr_t word, const access& own) { write(*in, word, own); });
  } else {
    last_read_ = address;
    bool has_value = false;
    for_each_word(address, bytes, whole,
                  [&](std::uintptr_t word, const access& own) { has_value |= read(*in, word, own); });
    if (!has_value) check_unwritten(*in, pointer, bytes, whole);
  }
  if (kind != access_kind::plain && (!is_write || kind != access_kind::is_volatile)) read_flag();
}

void block_checker::check_written(const void* pointer, std::size_t bytes, const void* site) {
  const std::uintptr_t word = number_of(pointer) / 4;
  const access update = access::by(actor_, access_kind::atomic, 0, site);
  const window* const in = window_for(pointer, bytes, {update, true}, site);
  if (in != nullptr && !is_written(*in, word, actor_of(in->writes[word - in->first_word])))
    check_unwritten(*in, pointer, bytes, update);
}

/// Returns is_written.
bool block_checker::read(const window& in, std::uintptr_t word, const access& own) {
  const std::size_t at = word - in.first_word;
  const access last_write = load_access(in.writes[at]);
  if (is_unordered(in, last_write)) examine(in, word, {last_write, true}, {own, false});

  const access first = load_access(in.reads[at]), second = load_access(in.other_reads[at]);
  if (!is_unordered(in, first)) {
    store_access(in.reads[at], own);
  } else if (are_of_one_other_block(first.who, second.who) || !is_unordered(in, second)) {
    store_access(in.other_reads[at], own);
  }
  return is_written(in, word, last_write.who);
}

void block_checker::write(const window& in, std::uintptr_t word, const access& own) {
  for (access* records : {in.writes, in.reads, in.other_reads}) {
    const access last = load_access(records[word - in.first_word]);
    if (is_unordered(in, last)) examine(in, word, {last, records == in.writes}, {own, true});
    if ((last.who & access::is_common_input) != 0)
      store_access(records[word - in.first_word], {last.who ^ access::is_common_input, last.time, last.site});
  }
  record_write(in, word, own);
}

void block_checker::examine(const window& in, std::uintptr_t word, described_access earlier, described_access later) {
  const access &first = earlier.record, &second = later.record;
  const bool is_race = earlier.is_write ? can_race(first, second, later.is_write) : can_race(second, first, false);
  // Volatile shared memory without __syncwarp is how code was written for warps that ran in lockstep.
  const bool leans_on_lockstep = in.kind == memory_kind::shared && first.kind() == access_kind::is_volatile &&
                                 second.kind() == access_kind::is_volatile && (first.bytes() & second.bytes()) != 0 &&
                                 first.serial() == serial_ && first.thread() / warpSize == thread_ / warpSize;
  if (!is_race && !leans_on_lockstep) return;

  const unwatched inside;
  if (follows_by_fence(first)) return;
  const bool are_stores =
      earlier.is_write && later.is_write && std::max(first.kind(), second.kind()) < access_kind::atomic;
  if (are_stores && first.serial() - first_serial_ < block_count_) {
    // A record comes just before its store, so another seat's store may still be on its way.
    seat_.word_being_written = 0;
    const auto& other = launch_.seats.at((first.serial() - first_serial_) % block_.seat_count());
    while (other.word_being_written.load(std::memory_order_acquire) == word) std::this_thread::yield();
    repeated_writes_.push_back({word, value_of(word), first, second});
    return;
  }
  record_race(word, earlier, later);
  stop();
}

// Many threads may set one flag. That is no race if they all store the same, which shows once the store has been made.
void block_checker::settle_repeated_writes() {
  const unwatched inside;
  for (const repeated_write& each : repeated_writes_) {
    unsigned changed = 0;
    for (int byte = 0; byte < 4; ++byte)
      changed |= ((value_of(each.word) ^ each.value) >> 8 * byte & 0xFF) != 0 ? 1u << byte : 0;
    if ((changed & each.earlier.bytes() & each.later.bytes()) == 0) continue;
    record_race(each.word, {each.earlier, true}, {each.later, true});
    stop();
  }
  repeated_writes_.clear();
}

void block_checker::check_unwritten(const window& in, const void* address, std::size_t bytes, const access& read) {
  if (in.kind != memory_kind::shared) {
    const bool* const first = in.is_filled + (number_of(address) / 4 - in.first_word);
    const bool* const last = in.is_filled + ((number_of(address) + bytes - 1) / 4 - in.first_word);
    if (in.kind != memory_kind::device || std::count(first, last + 1, true) > 0) return;
  }
  const unwatched inside;
  if (is_holding_back()) return;
  hold_back(launch_.device,
            "a read of memory that was never written, at " + describe_place(address) + describe({read, false}));
}

std::string block_checker::describe_place(const void* address) const {
  const std::shared_ptr<memory_region> region = look_up(address).region;
  if (!region || region->kind != memory_kind::shared) return describe_address(address);
  const std::ptrdiff_t offset = static_cast<const std::byte*>(address) - region->begin;
  const shared_variable variable = shared_variable_near(offset, block_.call().dynamic_shared_bytes);
  const std::string name =
      variable.name != nullptr ? concatenate("the shared variable '", variable.name, "'") : "dynamic shared memory";
  return describe_offset(offset - variable.offset, name, variable.bytes);
}

std::string block_checker::advice_for(const access& earlier) {
  if (earlier.serial() == serial_) {
    if (earlier.thread() / warpSize != thread_ / warpSize)
      return "No barrier stands between them. Add __syncthreads().";
    return "They are lanes of one warp, which need not run in lockstep. Add __syncwarp() or __syncthreads().";
  }
  if (earlier.who - cluster_actor_ < cluster_span_) return "No barrier of the cluster stands between them.";
  if (earlier.serial() - first_serial_ < block_count_)
    return "Blocks run in any order. Use atomics, a fence and a flag, or two launches.";
  if (after_waiting_.includes(earlier.serial()))
    return "This dependent launch has not called wait_for_previous_launch().";
  return "Nothing orders them. Use one stream or an event, have the host wait, or declare the access in the task "
         "graph.";
}

void block_checker::record_race(std::uintptr_t word, described_access earlier, described_access later) {
  const std::uintptr_t byte = 4 * word + std::countr_zero(earlier.record.bytes() & later.record.bytes());
  const auto* const address = reinterpret_cast<const void*>(byte);  // NOLINT(*-no-int-to-ptr)
  record_finding(describe_race(describe_place(address), earlier, later, advice_for(earlier.record)));
}

void block_checker::record_finding(const std::string& finding, hipError_t status) {
  block_.record_fault(status, finding);
}

void block_checker::stop() {
  repeated_writes_.clear();
  seat_.word_being_written = 0;
  role = {};
  block_.abandon();
}

}  // namespace gantry::detail::host
