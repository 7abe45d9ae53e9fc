#include <gantry/launch/scopes.hpp>

#include <numbers>

#include "kernels/core/planning_scope.hpp"
#include "kernels/dnn/attention/problem.hpp"
#include "kernels/dnn/tensor_checks.hpp"

namespace gantry::detail {
namespace {

constexpr tensor_checks require{"attention"};

/// Of keys, and of queries over all heads and batches. Sums of two still fit an int.
constexpr std::int64_t most_positions = std::int64_t{1} << 29;

/// With fewer queries, most of wgmma's 128 rows would be idle.
constexpr int fewest_wgmma_queries = 33;

/// Past these, the rounding of running sums in f32 would show in a result of 32 bits, or of 16.
constexpr int most_fma_keys = 1 << 18, most_matrix_core_keys = 1 << 21;

void check_axes(const char* field, const dimensions& shape, std::int64_t most_width = max_head_width) {
  if (shape.size() != 4)
    require.refuse(field, " has shape ", shape, ", and needs the axes batch, head, position and width");
  if (shape[3] > most_width)
    require.refuse(field, " has shape ", shape, ", past the limit of ", most_width, " on a head's width");
}

matrix_view view_of(const tensor_layout& layout) {
  const auto stride = [&](int axis) { return layout.shape()[axis] > 1 ? layout.strides()[axis] : 0; };
  return {nullptr, layout.type(), stride(2), stride(3), {stride(1), stride(0)}};
}

matrix_view checked_lengths(const char* field, const std::optional<tensor_layout>& layout, std::int64_t batches) {
  if (!layout) return {};
  require.type(concatenate("the type of ", field).c_str(), layout->type(), std::array{data_type::s32});
  require.shape(field, *layout, {batches});
  return {nullptr, data_type::s32, layout->strides()[0]};
}

attention checked_attention(const dnn::attention_attributes& given, const dnn::attention_layouts& layouts,
                            std::int64_t most_width) {
  for (const auto& [field, layout] :
       named_layouts{{"query", layouts.query}, {"key", layouts.key}, {"value", layouts.value}, {"dst", layouts.dst}}) {
    require.working_type(field, layout);
    check_axes(field, layout.shape(), most_width);
  }
  const dimensions &query = layouts.query.shape(), &key = layouts.key.shape(), &value = layouts.value.shape();
  require.shape("key", layouts.key, {query[0], key[1], key[2], query[3]});
  require.shape("value", layouts.value, {key[0], key[1], key[2], value[3]});
  require.output("dst", layouts.dst, {query[0], query[1], query[2], value[3]});
  if (query[1] > 0 && (key[1] == 0 || query[1] % key[1] != 0))
    require.refuse("query has ", query[1], " heads, which is no multiple of key's ", key[1]);
  const std::int64_t all_queries = query[0] * query[1] * query[2];
  if (std::max(all_queries, key[2]) > most_positions)
    require.refuse("there are ", all_queries, " queries in all, and ", key[2],
                   " keys to a head; the limit on each is 2^29");
  require.choice("causal", given.causal, {"none", "top_left", "bottom_right"});
  const double scale =
      given.scale ? *given.scale : 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(query[3], 1)));
  if (!std::isfinite(static_cast<float>(scale * std::numbers::log2e)))
    require.refuse("scale = ", scale, " is too large, or not a number");

  matrix_view mask;
  if (layouts.mask) {
    require.working_type("mask", *layouts.mask);
    mask = view_of(require.broadcast("mask", *layouts.mask, {query[0], query[1], query[2], key[2]}));
  }

  const auto extent = [&](std::int64_t given_extent) { return all_queries > 0 ? static_cast<int>(given_extent) : 0; };
  return {extent(query[0]),
          extent(query[1]),
          extent(query[1] / std::max<std::int64_t>(key[1], 1)),
          extent(query[2]),
          extent(key[2]),
          extent(query[3]),
          extent(value[3]),
          static_cast<float>(scale * std::numbers::log2e),
          given.causal,
          mask.exists() || scale <= 0,
          view_of(layouts.query),
          view_of(layouts.key),
          view_of(layouts.value),
          view_of(layouts.dst),
          mask,
          checked_lengths("query_lengths", layouts.query_lengths, query[0]),
          checked_lengths("key_lengths", layouts.key_lengths, query[0])};
}

class attention_state final : public plan_state {
 public:
  attention_state(const dnn::attention_attributes& given, const dnn::attention_layouts& layouts, bool repairs)
      : shape_(checked_attention(given, layouts, repairs ? most_positions : max_head_width)) {
    const attention& shape = shape_;
    operands_ = {{"query", layouts.query},
                 {"key", layouts.key},
                 {"value", layouts.value},
                 operand_memory("dst", layouts.dst).written(),
                 {"mask", layouts.mask},
                 {"query_lengths", layouts.query_lengths},
                 {"key_lengths", layouts.key_lengths}};
    if (shape.value_width == 0) return;
    kernels_.general =
        repairs || shape.keys > most_fma_keys ? plan_exact_attention(shape, repairs) : plan_attention_by_fma(shape);
    if (repairs || shape.keys > most_matrix_core_keys) return;
    if (!shape.is_packed() || !planning_scope::allows_matrix_cores()) return;
    if (shape.queries >= fewest_wgmma_queries) kernels_.tuned = plan_attention_by_wgmma(shape);
    if (!kernels_.tuned) kernels_.tuned = plan_attention_by_mma(shape);
    planning_scope::note(&planning_scope::findings::uses_matrix_cores, kernels_.tuned.has_value());
  }

  void run(const context& on, const dnn::attention_pointers& given) const {
    if (!kernels_.has_work()) return;
    attention bound = shape_;
    const auto bind = [&](const char* field, input_pointer pointer, matrix_view& to, bool is_read = true) {
      if (is_read) to.data = const_cast<void*>(require.optional_pointer(field, pointer, to.type));
    };
    bind("query", given.query, bound.query, bound.width > 0);
    bind("key", given.key, bound.key, bound.width > 0 && bound.keys > 0);
    bind("value", given.value, bound.value, bound.keys > 0);
    bind("dst", as_input(given.dst), bound.output);
    bind("mask", given.mask, bound.mask, bound.keys > 0);
    bind("query_lengths", given.query_lengths, bound.query_lengths);
    bind("key_lengths", given.key_lengths, bound.key_lengths);
    check_overlaps(require, on,
                   {bound.query.data, bound.key.data, bound.value.data, bound.output.data, bound.mask.data,
                    bound.query_lengths.data, bound.key_lengths.data});
    kernels_.pick(are_pack_aligned(given.query.address, given.key.address, given.value.address, given.dst.address))
        .run(on, bound);
  }

  [[nodiscard]] std::vector<launch_report> launches() const override { return kernels_.launches(); }

 private:
  attention shape_;
  kernel_choice<bound_launch<attention>> kernels_;
};

}  // namespace

attention_repair_plan::attention_repair_plan(const dnn::attention_attributes& attributes,
                                             const dnn::attention_layouts& layouts)
    : plan(std::make_shared<attention_state>(attributes, layouts, true)) {}

void attention_repair_plan::run(const context& on, const dnn::attention_pointers& pointers) const {
  state<attention_state>().run(on, pointers);
}

}  // namespace gantry::detail

namespace gantry::dnn {

dimensions attention_shape(const dimensions& query, const dimensions& value) {
  detail::check_axes("query", query);
  detail::check_axes("value", value);
  return {query[0], query[1], query[2], value[3]};
}

attention_plan::attention_plan(const attention_attributes& attributes, const attention_layouts& layouts)
    : plan(std::make_shared<detail::attention_state>(attributes, layouts, false)) {}

void attention_plan::run(const context& on, const attention_pointers& pointers) const {
  state<detail::attention_state>().run(on, pointers);
}

void attention(const context& on, const attention_attributes& attributes, const attention_tensors& tensors) {
  const auto& [query, key, value, dst, mask, query_lengths, key_lengths] = tensors;
  detail::plan_and_run_members<attention_plan>(on, attributes, query, key, value, dst, mask, query_lengths,
                                               key_lengths);
}

}  // namespace gantry::dnn
