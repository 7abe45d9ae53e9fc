#include <malloc.h>

#include <algorithm>
#include <latch>
#include <random>
#include <thread>

#include "launch/core/reporting.hpp"
#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

using under_load = launch_fixture;

TEST_F(under_load, sixteen_threads_launch_at_once) {
  constexpr int threads = 16, rounds = 100;
  const config options(grid(2), block(4), cluster(device.has_clusters() ? 2 : 1), priority::highest(),
                       access_window(counts.span()), sync_policy::blocking);
  const auto shared_step = prepare(options, count_blocks);
  std::latch start(threads);
  std::vector<std::jthread> workers;
  workers.reserve(threads);
  for (int id = 0; id < threads; ++id) {
    workers.emplace_back([&, id] {
      const gantry::stream own;
      start.arrive_and_wait();
      for (int round = 0; round < rounds; ++round) {
        launch(own, options.with(dynamic_shared(4096 * id)), use_dynamic_shared, counts.data() + 1, 4 * id);
        const launch_handle handle = shared_step(round % 2 == 0 ? own : stream, counts.data());
        if (round % 25 == 1) handle.wait();
      }
      own.wait();
    });
  }
  workers.clear();
  EXPECT_EQ(take_counts(), std::vector(2, 2 * threads * rounds));
}

TEST_F(under_load, a_million_launches_grow_no_memory) {
  SKIP_UNLESS(is_host_platform() || !device.is_emulated);
  const config options(grid(1), block(1), priority::highest(), access_window(counts.span()));
  const auto step = prepare(options, count_blocks);
  const auto heap_after = [&](int launches) {
    for (int i = 0; i < launches / 2; ++i) {
      step(stream, counts.data());
      launch(stream, options, count_blocks, counts.data());
    }
    stream.wait();
    return mallinfo2().uordblks + mallinfo2().hblkhd;
  };
  const std::size_t warm = heap_after(10'000);
  SKIP_UNLESS(warm > 0);                             // A sanitizer brings a heap of its own.
  EXPECT_LT(heap_after(1'000'000), warm + 100'000);  // Under a tenth of a byte a launch.
  EXPECT_EQ(take_counts()[0], 1'010'000);
}

/// Draws configs that are mostly right, and works out from docs/launching.md alone which options break a rule.
class random_config {
 public:
  config options;
  fragments broken;

  random_config(std::mt19937& random, const device_capabilities& device, void* memory) : random_(random) {
    const cluster group(pick({1, 1, 2, 3, 4, 8, 16}, {0, 17}), pick({1, 1, 1, 2}, {-1}));
    const grid blocks(pick({1, 2, 3, 6}, {0, 1LL << 32}) * std::max<std::int64_t>(group.x, 1) + pick({0}, {1}),
                      pick({2}, {1, 65536}));
    const block threads(pick({1, 32, 100, 256}, {0, 1025}), pick({1, 1, 2}, {32}), pick({1}, {65}));
    const std::int64_t shared = pick({0, 0, 64, 49'153, 65'536}, {-1, 232'448, 232'449});
    options = {blocks, threads, dynamic_shared(shared)};
    rule("grid", blocks.x >= 1 && blocks.x <= device.max_grid[0] && blocks.y <= 65535);
    rule("block", threads.x >= 1 && threads.x * threads.y * threads.z <= 1024 && threads.z <= device.max_block[2]);
    rule("dynamic_shared", shared >= 0 && shared <= device.max_shared_bytes);
    if (add(group)) {
      rule("cluster", group.x >= 1 && group.y >= 1 && group.x * group.y <= device.max_cluster_size &&
                          blocks.x % group.x == 0 && blocks.y % group.y == 0);
    }
    if (add(cooperative()) && broken.empty())
      rule("cooperative", blocks.x * blocks.y <= max_cooperative_grid(options, count_blocks));

    add(priority(pick({0, -1, -5}, {-100, 100})));
    add(dependent_launch());
    add(sync_policy{static_cast<int>(pick({1, 2, 3, 4}, {1}))});
    add(mem_sync_domain::remote);
    if (random_() % 4 == 0 && add(cluster_scheduling::load_balancing))
      rule("cluster_scheduling", options.get<cluster>().has_value());
    if (const mem_sync_domain_map map(pick({0, 1, 3}, {4}), pick({0, 2}, {-1})); add(map))
      rule("mem_sync_domain_map", map.standard < 4 && map.remote >= 0);
    if (const shared_carveout share(pick({0, 50, 100}, {101})); add(share))
      rule("shared_carveout", share.percent <= 100);
    const access_window window(pick({1}, {0}) == 1 ? memory : nullptr, pick({1, 8, 1 << 27}, {0, (1 << 27) + 1}),
                               static_cast<float>(pick({0, 2, 4}, {5})) / 4,
                               access_property{static_cast<int>(pick({0, 1, 2}, {2}))},
                               access_property{static_cast<int>(pick({0, 1}, {2}))});
    if (add(window)) {
      rule("access_window", window.base != nullptr && window.bytes >= 1 && window.bytes <= 1 << 27 &&
                                window.hit_ratio <= 1 && window.miss != access_property::persisting);
    }
  }

 private:
  std::int64_t pick(std::initializer_list<std::int64_t> usual, std::initializer_list<std::int64_t> rare) {
    const auto& from = random_() % 20 == 0 ? rare : usual;
    return from.begin()[random_() % from.size()];
  }

  template <class Option>
  bool add(const Option& option) {
    const bool is_added = random_() % 2 == 0;
    if (is_added) options = options.with(option);
    return is_added;
  }

  void rule(const char* option, bool holds) {
    if (!holds) broken.emplace_back(option);
  }

  std::mt19937& random_;
};

TEST_F(under_load, what_we_accept_runs_and_what_we_refuse_breaks_a_documented_rule) {
  std::mt19937 random(7);
  const int draws = device.is_emulated ? 300 : 5000;
  int accepted = 0;
  for (int i = 0; i < draws && !HasFailure(); ++i) {
    const random_config drawn(random, device, counts.data());
    SCOPED_TRACE(detail::describe(drawn.options));
    const launch_result result = try_launch(stream, drawn.options, count_blocks, counts.data());
    if (!result) {
      const std::string message = result.error().what();
      EXPECT_EQ(result.error().native_code(), hipSuccess) << message;
      EXPECT_TRUE(std::ranges::any_of(drawn.broken, [&](const std::string& option) {
        return bool(mentions(message, {option}));
      })) << message;
      continue;
    }
    ++accepted;
    result.wait();
    const grid blocks = drawn.options.get<grid>().value_or(grid(0));
    EXPECT_EQ(drawn.broken, fragments());
    EXPECT_EQ(take_counts()[0], blocks.x * blocks.y);
  }
  EXPECT_GT(accepted, draws / 5);
  EXPECT_LT(accepted, draws * 4 / 5);
}

}  // namespace
}  // namespace gantry::test
