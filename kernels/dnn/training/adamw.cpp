// Checks AdamW's lists of tensors, which the plan's own checks do not look into.
#include "kernels/dnn/training/adamw.hpp"

#include "kernels/planning/planner.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail {
namespace {

constexpr std::array list_names{"parameters", "gradients", "first_moments", "second_moments", "copies"};

std::string name_in(int role, std::size_t index) { return concatenate(list_names.at(role), '[', index, ']'); }

/// The tensors of one parameter are walked as flat arrays.
void check_alike(const tensor_checks& require, const std::string& field, const tensor_layout& own,
                 const tensor_layout& parameter) {
  require.working_type(field.c_str(), own);
  require.shape(field.c_str(), own, parameter.shape());
  if (own.element_count() == 0) return;
  const element_walk<2> walk(own.shape(), {own, parameter});
  const auto axes = walk.axes();
  if (axes.size() > 1 || (axes.size() == 1 && (axes[0].strides[0] != 1 || axes[0].strides[1] != 1)))
    require.refuse_unsupported(field, " has strides ", own.strides(),
                               ", and needs no gaps and the parameter's order of axes");
}

std::vector<adamw_entry> checked_entries(const tensor_checks& require, const dnn::adamw_attributes& given,
                                         const dnn::adamw_op::layouts& of) {
  const std::array lists{&of.parameters, &of.gradients, &of.first_moments, &of.second_moments, &of.copies};
  std::vector<adamw_entry> entries(of.parameters.size());
  for (int role = 0; role < adamw_entry::roles; ++role) {
    const std::vector<tensor_layout>& list = *lists.at(role);
    if (list.size() != entries.size() && (role != adamw_entry::copy || !list.empty()))
      require.refuse(list_names.at(role), " has ", list.size(), " tensors, and parameters has ", entries.size());
    for (std::size_t i = 0; i < list.size(); ++i) {
      check_alike(require, name_in(role, i), list[i], of.parameters[i]);
      entries[i].types[role] = static_cast<std::uint8_t>(list[i].type());
    }
  }
  std::int64_t chunks = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i].count = of.parameters[i].element_count();
    entries[i].first_chunk = static_cast<int>(chunks);
    entries[i].decays = entries[i].is_aligned = true;
    chunks += divide_up(entries[i].count, adamw_problem::chunk);
    if (chunks > 1 << 30) require.refuse("the parameters pass the limit of 2^41 elements");
  }
  for (const std::int64_t index : given.undecayed) {
    if (index < 0 || index >= std::ssize(entries))
      require.refuse("undecayed holds ", index, ", and there are ", entries.size(), " parameters");
    entries[index].decays = false;
  }
  return entries;
}

adamw_problem checked_problem(const tensor_checks& require, const dnn::adamw_attributes& given,
                              const dnn::adamw_op::layouts& of, std::span<const adamw_entry> entries) {
  for (const auto& [field, value] : {std::pair{"learning_rate", given.learning_rate},
                                     {"epsilon", given.epsilon},
                                     {"weight_decay", given.weight_decay},
                                     {"max_gradient_norm", given.max_gradient_norm}}) {
    if (!std::isfinite(value) || value < 0) require.refuse(field, " = ", value, " must be finite and not negative");
  }
  for (const auto& [field, value] : {std::pair{"beta_1", given.beta_1}, {"beta_2", given.beta_2}}) {
    if (std::isnan(value) || value < 0 || value >= 1)
      require.refuse(field, " = ", value, " must be at least 0, and below 1");
  }
  if (of.rate_factor) require.number("rate_factor", *of.rate_factor);
  if (of.gradient_norm) require.number("gradient_norm", *of.gradient_norm);
  const auto chunks = static_cast<int>(
      entries.empty() ? 0 : entries.back().first_chunk + divide_up(entries.back().count, adamw_problem::chunk));
  const bool needs_norm = given.max_gradient_norm > 0 || of.gradient_norm;
  return {.learning_rate = given.learning_rate,
          .beta_1 = given.beta_1,
          .beta_2 = given.beta_2,
          .weight_decay = given.weight_decay,
          .max_norm = given.max_gradient_norm,
          .epsilon = static_cast<float>(given.epsilon),
          .taken_1 = static_cast<float>(1 - given.beta_1),
          .kept_2 = static_cast<float>(given.beta_2),
          .taken_2 = static_cast<float>(1 - given.beta_2),
          .tensors = static_cast<int>(entries.size()),
          .chunks = chunks,
          .norm_blocks =
              needs_norm ? static_cast<int>(std::min<std::int64_t>(chunks, 8 * capabilities().multiprocessors)) : 0,
          .step = require.counter("step", of.step),
          .rate_factor = of.rate_factor,
          .gradient_norm = of.gradient_norm};
}

/// The bytes of one tensor.
struct listed_bytes {
  std::uintptr_t first, end;
  bool is_written;
  const char* name;
};

/// None has gaps, so one sweep in the order of their addresses finds any overlap.
void check_apart(const checks& require, std::vector<listed_bytes> all) {
  std::erase_if(all, [](const listed_bytes& each) { return each.first == 0 || each.first == each.end; });
  std::ranges::sort(all, {}, &listed_bytes::first);
  const listed_bytes* furthest = nullptr;
  for (const listed_bytes& each : all) {
    if (furthest != nullptr && each.first < furthest->end && (each.is_written || furthest->is_written))
      require.refuse(each.name, " overlaps ", furthest->name);
    if (furthest == nullptr || each.end > furthest->end) furthest = &each;
  }
}

class planned_adamw {
 public:
  planned_adamw(const planner& plan, const dnn::adamw_attributes& given, const dnn::adamw_op::layouts& of)
      : require_(plan),
        has_copies_(!of.copies.empty()),
        entries_(checked_entries(plan, given, of)),
        problem_(checked_problem(plan, given, of, entries_)),
        kernels_(problem_) {
    for (std::size_t i = 0; i < entries_.size() * adamw_entry::roles; ++i)
      names_.push_back(name_in(static_cast<int>(i % adamw_entry::roles), i / adamw_entry::roles));
  }

  void run(const context& on, const dnn::adamw_op::addresses& at) const {
    std::vector<adamw_entry> entries = entries_;
    std::vector<listed_bytes> all;
    const auto note = [&](const void* data, std::int64_t bytes, bool is_written, const char* name) {
      const auto first = reinterpret_cast<std::uintptr_t>(data);
      all.push_back({first, first + bytes, is_written, name});
    };
    const auto bind = [&](int role, const auto& pointers) {
      const std::size_t planned = role != adamw_entry::copy || has_copies_ ? entries.size() : 0;
      if (pointers.size() != planned)
        require_.refuse(list_names.at(role), " has ", pointers.size(), " pointers, and the plan has ", planned);
      for (std::size_t i = 0; i < planned; ++i) {
        if (entries[i].count == 0) continue;
        const auto type = static_cast<data_type>(entries[i].types[role]);
        const char* const name = names_[i * adamw_entry::roles + role].c_str();
        entries[i].data[role] = const_cast<void*>(require_.pointer(name, as_input(pointers[i]), type));
        entries[i].is_aligned &= are_pack_aligned(entries[i].data[role]);
        note(entries[i].data[role], bytes_of(type, entries[i].count), role != adamw_entry::gradient, name);
      }
    };
    bind(adamw_entry::parameter, at.parameters);
    bind(adamw_entry::gradient, at.gradients);
    bind(adamw_entry::first_moment, at.first_moments);
    bind(adamw_entry::second_moment, at.second_moments);
    bind(adamw_entry::copy, at.copies);
    note(at.step, sizeof(int), true, "step");
    note(at.rate_factor, problem_.rate_factor.type.bits / 8, false, "rate_factor");
    note(at.gradient_norm, problem_.gradient_norm.type.bits / 8, true, "gradient_norm");
    note(on.workspace().data(), static_cast<std::int64_t>(std::min(workspace_bytes(), on.workspace().size())), true,
         "the workspace");
    check_apart(require_, std::move(all));

    const run_workspace workspace(require_, on, workspace_bytes());
    adamw_problem bound = problem_;
    bound.step.data = at.step;
    bound.rate_factor.data = at.rate_factor;
    bound.gradient_norm.data = at.gradient_norm;
    bound.factors = workspace.as<adamw_factors>();
    bound.entries = reinterpret_cast<adamw_entry*>(bound.factors + 1);
    bound.squares = reinterpret_cast<double*>(bound.entries + bound.tensors);
    kernels_.run(on, bound, entries);
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept {
    return sizeof(adamw_factors) + entries_.size() * sizeof(adamw_entry) + problem_.norm_blocks * sizeof(double);
  }
  [[nodiscard]] std::vector<launch_report> launches() const { return kernels_.launches(); }

 private:
  checks require_;
  bool has_copies_;
  std::vector<adamw_entry> entries_;
  adamw_problem problem_;
  adamw_kernels kernels_;
  std::vector<std::string> names_;  ///< By parameter, and then by role.
};

}  // namespace

template <>
auto builder<dnn::adamw_op>::build(planner& plan, const attributes& given, const layouts& of) -> implementation {
  return planned_adamw(plan, given, of);
}

}  // namespace gantry::detail
