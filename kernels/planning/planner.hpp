// What an operation's `build` works with: the checks of its arguments, the caller's options, and the notes on its
// choices.
#pragma once

#include <gantry/core/plan.hpp>

#include <algorithm>
#include <map>
#include <mutex>

#include "kernels/arch/common/traits.hpp"
#include "kernels/planning/overlap.hpp"
#include "kernels/planning/planned_launch.hpp"
#include "kernels/planning/tensor_checks.hpp"
#include "launch/runtime/partition_record.hpp"

namespace gantry::detail {

/// An operand of a plan. A run's pointer must have this type, or be null if the type is undef.
struct run_operand {
  operand_memory memory;
  data_type type = data_type::undef;
  bool is_ignored = false, may_be_null = false;
};

/// The same plan, as it is made for other partitions of its device. A null partition is the whole device.
struct partition_plans {
  int device = current_device();
  std::function<plan_base()> plan_again;
  std::mutex mutex;
  std::map<const partition_record*, plan_base> made;
};

/// What a plan holds, and shares with its copies.
struct plan_state {
  checks require;
  std::vector<run_operand> operands;
  bool has_outputs = true, checks_overlaps = true, is_cacheable = true;
  plan_notes notes;
  plan_body body;
  const partition_record* partition = current_partition();
  std::unique_ptr<partition_plans> others = std::make_unique<partition_plans>();
};

/// What `build` returns for an operation whose outputs are all empty.
struct no_launches {
  [[nodiscard]] static std::vector<launch_report> launches() { return {}; }
  static void run(const context& /*on*/, const auto& /*addresses*/) {}
};

class planner : public tensor_checks {
 public:
  explicit planner(const char* name, const plan_options& given = {}, std::span<const planned_operand> listed = {});

  const plan_options options;
  const std::span<const planned_operand> operands;  ///< They are in the order of the operation's struct.
  plan_notes notes;

  /// Returns null if the operation has no such operand, or if it is absent.
  [[nodiscard]] const tensor_layout* layout_of(std::string_view name) const {
    const auto found = std::ranges::find(operands, name, &planned_operand::name);
    return found == operands.end() ? nullptr : found->layout;
  }

  /// The traits of the current device, without the tensor cores if the options forbid them.
  [[nodiscard]] arch_traits arch() const;

  /// Lets an output among these operands be the very same elements as an input among them.
  void allow_in_place(std::initializer_list<std::string_view> names);
  /// Exempts operands that the kernels will not touch from every check, so that they may be null.
  void ignore(std::initializer_list<std::string_view> names);
  void allow_null(std::string_view name);
  /// An operation calls this if it has rules of its own on overlap.
  void skip_overlap_check() { state_.checks_overlaps = false; }
  /// A plan that owns device memory must call this. Freeing that memory waits for the device, which an eviction must
  /// never do.
  void keep_out_of_cache() { state_.is_cacheable = false; }

  /// Notes why a faster way was not taken, and what would allow it.
  template <class... Parts>
  void rule_out(const Parts&... parts) {
    std::string sentence = concatenate(parts...);
    if (std::ranges::count(notes.ruled_out, sentence) == 0) notes.ruled_out.push_back(std::move(sentence));
  }

  /// Returns the first candidate that agrees with the forced kernel, or else the first of all.
  template <class Candidate, class ConfigOf>
  Candidate choose(const std::vector<Candidate>& fastest_first, ConfigOf config_of) {
    std::vector<kernel_config> configs(fastest_first.size());
    std::ranges::transform(fastest_first, configs.begin(), config_of);
    return fastest_first.at(choose_among(configs));
  }
  /// Chooses a count of blocks: the `modelled` one, unless a power of two up to `most` is forced.
  int choose_blocks(int kernel_config::* count, int modelled, int most);

  /// Refuses a body that breaks the options' limits.
  [[nodiscard]] plan_state finish(plan_body body) &&;

 private:
  std::size_t choose_among(const std::vector<kernel_config>& configs);

  plan_state state_;
  bool has_forced_kernel_ = false;
};

}  // namespace gantry::detail
