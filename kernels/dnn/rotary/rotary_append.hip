#include "kernels/attention/serving/pages.hpp"
#include "kernels/dnn/rotary/rotation.hpp"

namespace gantry::detail {

struct rotary_append_problem {
  enum part { query, key, value };

  image_walk walk;  ///< Its heads are the query's, then the key's, and then the value's.
  image src[3], dst[3];
  rotation angles;
  page_table table;
};

template <class Access>
__global__ void __launch_bounds__(256) rotate_and_append(const GANTRY_GRID_CONSTANT rotary_append_problem given) {
  const rotary_append_problem& problem = in_place(&given);
  image_place own = problem.walk.own_place();
  if (!own.exists) return;
  int part = rotary_append_problem::query;
  while (own.at[1] >= problem.src[part].extents[1]) own.at[1] -= problem.src[part++].extents[1];

  // This kernel is shorter than a launch takes, so the next one sets itself up during the previous one.
  allow_next_launch();
  wait_for_previous_launch();
  const int row = problem.angles.row_of(own);
  const bool is_cached = part != rotary_append_problem::query;
  if (is_cached && row < 0) return;
  const bool is_paged = is_cached && problem.table.exists();
  const std::int64_t batch = is_paged ? problem.table.number_for(static_cast<int>(own.batch), row) : own.batch;
  if (is_paged && !problem.table.is_page(static_cast<int>(batch))) return;
  const int position = is_paged ? static_cast<int>(row % problem.table.page_size) : is_cached ? row : own.at[2];
  problem.angles.apply<Access>(problem.src[part], problem.dst[part], own, batch, {0, own.at[1], position}, row,
                               part != rotary_append_problem::value);
}

template <>
auto builder<dnn::rotary_append_op>::build(planner& plan, const attributes& given, const layouts& of)
    -> implementation {
  const auto as_cache = [&](const char* field, const tensor_layout& layout) {
    return as_heads(plan, field, of.page_table ? checked_pages(plan, field, layout) : layout);
  };
  rotary_append_problem problem{
      .src = {as_heads(plan, "query", of.query), as_heads(plan, "key", of.key), as_heads(plan, "value", of.value)},
      .dst = {as_heads(plan, "query_dst", of.query_dst), as_cache("key_cache", of.key_cache),
              as_cache("value_cache", of.value_cache)}};
  const dimensions& query = of.query.shape();
  const dimensions& cache = of.key_cache.shape();
  if (of.page_table) problem.table = checked_page_table(plan, *of.page_table, of.key_cache, query[0]);
  const std::int64_t key_heads = of.key.shape()[1], capacity = of.page_table ? problem.table.capacity : cache[2];
  plan.shape("key", of.key, {query[0], key_heads, query[2], query[3]});
  plan.shape("value", of.value, of.key.shape());
  plan.output("query_dst", of.query_dst, query);
  plan.output("key_cache", of.key_cache,
              of.page_table ? dimensions{cache[0], cache[1], key_heads, query[3]}
                            : dimensions{query[0], key_heads, capacity, query[3]});
  plan.output("value_cache", of.value_cache, of.key_cache.shape());
  plan.allow_in_place({"query", "query_dst"});
  problem.angles = rotation(plan, given, query);
  problem.angles.table_rows = std::min(problem.angles.table_rows, static_cast<int>(capacity));

  const image walked =
      as_heads(plan, "query", {data_type::f32, {query[0], query[1] + 2 * key_heads, query[2], query[3]}});
  if (walked.is_empty()) return no_launches();
  const auto& [walk, src, dst, angles, table] = problem;
  const auto kernels = angles.plan_walks<rotary_append_problem>(
      plan, walked, {src[0], src[1], src[2], dst[0], dst[1], dst[2]},
      []<class Access>(std::type_identity<Access>) { return rotate_and_append<Access>; });
  return {kernels, [problem](const auto& choice, const context& on, const addresses& at) {
            rotary_append_problem bound = problem;
            const std::array sources{at.query, at.key, at.value}, targets{at.query_dst, at.key_cache, at.value_cache};
            for (int part = 0; part < 3; ++part) {
              bound.src[part].data = sources.at(part);
              bound.dst[part].data = targets.at(part);
            }
            bound.angles.bind(at);
            bound.table.numbers.data = at.page_table;
            choice.pick(are_pack_aligned(at.query, at.key, at.value, at.query_dst, at.key_cache, at.value_cache))
                .run(on, bound);
          }};
}

}  // namespace gantry::detail
