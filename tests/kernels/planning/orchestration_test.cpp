// The suite's operations in partitions, loops and task graphs.
#include <gantry/blas.hpp>
#include <gantry/dnn.hpp>

#include "kernels/arch/common/loaded_code.hpp"
#include "tests/support/expect.hpp"

namespace gantry::test {
namespace {

/// A dot product that is long enough to fill the device, and so needs a workspace and a cooperative launch.
class planned_dot : public testing::Test {
 protected:
  const std::int64_t n = capabilities().is_emulated ? capabilities().multiprocessors << 15 : 1 << 23;
  const gantry::stream stream;
  const buffer<float> ones{std::vector(n, 1.0f)}, results{std::vector(4, NAN)};
  const blas::dot_plan plan{{.type = data_type::f32, .n = n}};

  void run(const context& on, int slot) const { plan.run(on, ones.data(), ones.data(), results.data() + slot); }
  [[nodiscard]] bool are_all_right() const { return results.to_host() == std::vector(4, static_cast<float>(n)); }
};

TEST_F(planned_dot, follows_the_partition_of_its_stream) {
  const auto [first, second] = split_device(1);
  const gantry::stream small(first), rest(second);
  const buffer<std::byte> workspace(plan.workspace_bytes());
  run({small, workspace}, 0);
  run(rest.get(), 1);
  blas::dot(small, n, ones.data(), 1, ones.data(), 1, results.data() + 2);
  const scoped_partition within(first);
  const blas::dot_plan narrow({.type = data_type::f32, .n = n});
  narrow.run(stream, ones.data(), ones.data(), results.data() + 3);
  EXPECT_NE(narrow.launches().at(0).geometry, plan.launches().at(0).geometry);
  EXPECT_TRUE(are_all_right());
}

TEST_F(planned_dot, shares_a_workspace_only_with_steps_that_it_follows) {
  ASSERT_GT(plan.workspace_bytes(), 0);
  task_graph tasks;
  const auto add_steps = [&](int chains) {
    for (int slot = 0; slot < 4; ++slot)
      tasks.add("dot", reads(ones), writes(results.span().subspan(slot % chains * 4 / chains, 4 / chains)),
                [this, slot, chains](const context& on) { run(on, slot % chains * 4 / chains + slot / chains); });
  };
  for (const int chains : {1, 2, 4}) {
    results.copy_from(std::vector(4, NAN));
    tasks.update(stream, [&] { add_steps(chains); });
    EXPECT_TRUE(tasks.update(stream, [&] { add_steps(chains); }));
    tasks.launch(stream).wait();
    EXPECT_TRUE(are_all_right());
    EXPECT_EQ(tasks.workspace_bytes(), chains * plan.workspace_bytes());
  }
}

TEST_F(planned_dot, borrows_its_workspace_in_a_body) {
  const buffer flag(std::vector{1});
  const auto enqueue = [&](int slot) {
    run_if(stream, flag.data(), [&](stream_ref body) { run(body, slot), run(body, slot + 1); });
  };
  enqueue(0);
  capabilities().has_conditional_nodes ? capture(stream, [&] { enqueue(2); }).launch(stream).wait() : enqueue(2);
  EXPECT_TRUE(are_all_right());
}

TEST(suite_in_a_partition, fits_its_clusters_and_persistent_grids) {
  const device_capabilities& device = capabilities();
  const gantry::stream scattered(split_device(device.multiprocessors - (is_host_platform() ? 1 : 12)).second);
  const std::int64_t m = device.is_emulated ? 16 : 512, k = device.is_emulated ? 1024 : 4096;
  const buffer x(std::vector(m * k, bf16(1.0f)));
  const buffer<bf16> y(m * k);
  const auto gives = [&](std::int64_t count, float value) {
    const std::vector<bf16> found = buffer_view(y.data(), count).to_host(scattered);
    y.copy_from(std::vector(y.size(), bf16(NAN)));
    return std::ranges::all_of(found, [&](bf16 each) { return float(each) == value; });
  };
  dnn::softmax(scattered, {.axis = -1}, {x.data(), {2, m * k / 2}}, {y.data(), {2, m * k / 2}});
  EXPECT_TRUE(gives(m * k, 2.0f / static_cast<float>(m * k)));
  dnn::matmul(scattered, {.transpose_b = true}, {x.data(), {m, k}}, {x.data(), {m, k}}, {y.data(), {m, m}});
  EXPECT_TRUE(gives(m * m, static_cast<float>(k)));
  const const_tensor_view cache(x.data(), {1, 1, m * k / 64, 64});
  dnn::attention(scattered, {}, {{x.data(), {1, 4, 1, 64}}, cache, cache, {y.data(), {1, 4, 1, 64}}});
  EXPECT_TRUE(gives(256, 1));
}

TEST(suite_in_a_task_graph, orders_views_by_their_bytes_and_overlaps_launches) {
  const buffer x(std::vector{1.0f, 2.0f, 3.0f, 4.0f});
  const tensor_view front(x.data(), {2}), back(x.data() + 2, {2}), reversed(x.data() + 1, {2}, {-1});
  task_graph tasks;
  const auto add_square = [&](const tensor_view& from, const tensor_view& to) {
    tasks.add("square", reads(from), writes(to),
              [=](const context& on) { dnn::unary(on, {dnn::unary_function::square}, from, to); });
  };
  add_square(front, front);
  add_square(back, back);
  add_square(reversed, reversed);
  tasks.launch({}).wait();
  EXPECT_EQ(x.to_host(), (std::vector{1.0f, 16.0f, 9.0f, 16.0f}));
  EXPECT_EQ(tasks.report().find("dependent_launch")->value,
            detail::has_usable_dependent_launch(capabilities()) ? "1 of 1 edges" : "0 of 1 edges");
}

TEST(suite_in_a_task_graph, orders_a_step_after_each_view_of_a_list) {
  const buffer x(std::vector{2.0f, 3.0f}), joined(std::vector(2, NAN));
  const std::vector<const_tensor_view> parts{{x.data() + 1, {1}}, {x.data(), {1}}};
  task_graph tasks;
  for (const tensor_view& each : {tensor_view(x.data(), {1}), tensor_view(x.data() + 1, {1})})
    tasks.add("square", writes(each),
              [=](const context& on) { dnn::unary(on, {dnn::unary_function::square}, each, each); });
  tasks.add("join", reads(parts), writes(joined),
            [&](const context& on) { dnn::concat(on, {0}, parts, {joined.data(), {2}}); });
  tasks.launch({}).wait();
  EXPECT_EQ(joined.to_host(), (std::vector{9.0f, 4.0f}));
  EXPECT_EQ(std::ranges::count(tasks.to_dot(), '>'), 2) << tasks.to_dot();
}

}  // namespace
}  // namespace gantry::test
