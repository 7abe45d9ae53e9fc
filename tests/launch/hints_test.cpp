#include <cmath>
#include <sstream>

#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

class hints : public launch_fixture {
 protected:
  const buffer<char> table{4096};
  const scoped_l2_reservation reservation{4096};

  static launch_report::entry entry(const config& options, const char* option) {
    const launch_report report = prepare(options, count_blocks).report();
    return report.find(option) != nullptr ? *report.find(option) : throw std::logic_error("it is not reported");
  }

  /// It runs either way. It is reported truly, and under strict() a drop is a refusal.
  void expect_applied_if(bool is_supported, const config& options, const char* option) {
    SCOPED_TRACE(option);
    EXPECT_EQ(blocks_run(options), 8);
    EXPECT_EQ(entry(options, option).outcome, is_supported ? outcome::applied : outcome::dropped);
    if (is_supported) {
      EXPECT_EQ(blocks_run(options.with(strict())), 8);
    } else {
      EXPECT_NE(entry(options, option).reason, "");
      EXPECT_TRUE(
          refuses(options.with(strict()), {option, "strict()", entry(options, option).reason}, errc::unsupported));
      EXPECT_EQ(blocks_run(options.with(strict(false))), 8);
    }
  }
};

TEST_F(hints, are_each_applied_or_reported_as_dropped) {
  const config clustered = plain.with(cluster(device.has_clusters() ? 2 : 1));
  for (const priority level : {priority::highest(), priority::lowest(), priority(-1)}) {
    expect_applied_if(device.has_launch_priority, plain.with(level), "priority");
  }
  for (const auto policy : {cluster_scheduling::spread, cluster_scheduling::load_balancing}) {
    expect_applied_if(device.has_cluster_scheduling, clustered.with(policy), "cluster_scheduling");
  }
  for (const auto domain : {mem_sync_domain::standard, mem_sync_domain::remote}) {
    expect_applied_if(device.mem_sync_domains > 1, plain.with(domain), "mem_sync_domain");
  }
  for (const auto policy : {sync_policy::automatic, sync_policy::spin, sync_policy::yield, sync_policy::blocking}) {
    expect_applied_if(device.has_sync_policy, plain.with(policy), "sync_policy");
  }
  expect_applied_if(device.mem_sync_domains > 1, plain.with(mem_sync_domain_map(2, 3)), "mem_sync_domain_map");
  expect_applied_if(device.max_window_bytes > 0, plain.with(access_window(table.span(), 0.5f)), "access_window");
  expect_applied_if(device.has_dependent_launch, plain.with(dependent_launch()), "dependent_launch");
  expect_applied_if(device.has_shared_carveout, plain.with(shared_carveout(50)), "shared_carveout");
}

TEST_F(hints, a_carveout_is_dropped_beside_cooperative) {
  expect_applied_if(false, plain.with(cooperative(), shared_carveout(0)), "shared_carveout");
}

TEST_F(hints, all_go_together) {
  const config everything(grid(4), block(32), cluster(device.has_clusters() ? 2 : 1), cooperative(), dynamic_shared(64),
                          priority::highest(), cluster_scheduling::spread, mem_sync_domain::remote,
                          mem_sync_domain_map(0, 2), access_window(table.data(), 4096, 1), dependent_launch(),
                          shared_carveout(100), sync_policy::blocking);
  EXPECT_EQ(run(everything, meet_at_grid_barrier), (std::vector{4, 4}));
  EXPECT_EQ(prepare(everything, count_blocks).report().entries.size(), 11u);
}

TEST_F(hints, that_are_off_are_neither_sent_nor_dropped) {
  const config off = plain.with(dependent_launch(false), cooperative(false), strict());
  EXPECT_TRUE(prepare(off, count_blocks).report().entries.empty());
}

TEST_F(hints, priority_out_of_range_is_clamped_visibly) {
  SKIP_UNLESS(device.has_launch_priority);
  for (const auto& [asked, given] :
       {std::pair{-100, device.highest_priority}, std::pair{100, device.lowest_priority}}) {
    const auto reported = entry(plain.with(priority(asked)), "priority");
    EXPECT_EQ(reported.outcome, outcome::clamped);
    EXPECT_EQ(reported.value, std::to_string(asked));
    EXPECT_TRUE(mentions(reported.reason, {"it is " + std::to_string(given) + " "}));
    EXPECT_EQ(blocks_run(plain.with(priority(asked))), 8);
  }
}

TEST_F(hints, a_dropped_priority_points_to_a_stream) {
  SKIP_UNLESS(!device.has_launch_priority);
  EXPECT_TRUE(mentions(entry(plain.with(priority::highest()), "priority").reason, {"gantry::stream("}));
}

TEST_F(hints, a_hit_ratio_must_be_a_fraction) {
  const auto with_ratio = [&](float ratio) { return plain.with(access_window(table.data(), 4096, ratio)); };
  EXPECT_TRUE(refuses(with_ratio(1.5f), {"access_window.hit_ratio = 1.5", "0 to 1"}));
  EXPECT_TRUE(refuses(with_ratio(-0.25f), {"hit_ratio = -0.25"}));
  EXPECT_TRUE(refuses(with_ratio(NAN), {"hit_ratio = nan"}));
  EXPECT_TRUE(refuses(with_ratio(std::nextafter(1.0f, 2.0f)), {"hit_ratio = 1.0000001"}));
  EXPECT_EQ(blocks_run(with_ratio(0)), 8);
}

TEST_F(hints, a_window_must_lie_on_device_memory) {
  const std::vector<char> pageable(4096);
  EXPECT_TRUE(refuses(plain.with(access_window(nullptr, 4096, 1)), {"access_window.base is null"}));
  EXPECT_TRUE(refuses(plain.with(access_window(std::span(pageable))), {"access_window.base", "pageable host memory"}));
  EXPECT_EQ(blocks_run(plain.with(access_window(table.span().subspan(1024)))), 8);
}

TEST_F(hints, a_window_must_have_a_possible_size) {
  EXPECT_TRUE(
      refuses(plain.with(access_window(table.data(), 1 << 30, 1)), {"access_window.bytes = 1073741824", "134217728"}));
  EXPECT_TRUE(refuses(plain.with(access_window(table.data(), 0, 1)), {"access_window.bytes = 0"}));
  EXPECT_TRUE(refuses(plain.with(access_window(table.data(), -4, 1)), {"access_window.bytes = -4"}));
}

TEST_F(hints, misses_cannot_persist) {
  const access_window window(table.span(), 1, access_property::normal, access_property::persisting);
  EXPECT_TRUE(refuses(plain.with(window), {"access_window.miss = persisting"}));
}

TEST_F(hints, a_domain_must_exist) {
  EXPECT_TRUE(refuses(plain.with(mem_sync_domain_map(0, 9)), {"mem_sync_domain_map.remote = 9", "0 to 3"}));
  EXPECT_TRUE(refuses(plain.with(mem_sync_domain_map(4, 1)), {"mem_sync_domain_map.standard = 4"}));
  EXPECT_TRUE(refuses(plain.with(mem_sync_domain_map(256, -1)), {"standard = 256"}));
}

TEST_F(hints, a_carveout_is_a_percentage) {
  EXPECT_TRUE(refuses(plain.with(shared_carveout(101)), {"shared_carveout = 101", "0 to 100"}));
  EXPECT_TRUE(refuses(plain.with(shared_carveout(-1)), {"shared_carveout = -1"}));
}

TEST_F(hints, cluster_scheduling_needs_a_cluster) {
  EXPECT_TRUE(refuses(plain.with(cluster_scheduling::spread), {"cluster_scheduling = spread", "gantry::cluster("}));
  EXPECT_EQ(blocks_run(plain.with(cluster(1), cluster_scheduling::spread)), 8);
}

TEST_F(hints, an_enum_must_hold_one_of_its_values) {
  EXPECT_TRUE(refuses(plain.with(mem_sync_domain{9}), {"mem_sync_domain = 9", "standard, remote"}));
  EXPECT_TRUE(refuses(plain.with(sync_policy{0}), {"sync_policy = 0"}));
  EXPECT_TRUE(refuses(plain.with(cluster(1), cluster_scheduling{3}), {"cluster_scheduling = 3"}));
  EXPECT_TRUE(refuses(plain.with(access_window(table.span(), 1, access_property{7})), {"access_window.hit = 7"}));
}

TEST_F(hints, wait_restores_the_streams_sync_policy) {
  SKIP_UNLESS(device.has_sync_policy);
  const int original = stream_policy();
  EXPECT_EQ(blocks_run(plain.with(sync_policy::blocking)), 8);
  EXPECT_EQ(stream_policy(), original);

  const scoped_sync_policy outer(stream, sync_policy::yield);
  EXPECT_EQ(blocks_run(plain.with(sync_policy::blocking)), 8);
  EXPECT_EQ(stream_policy(), static_cast<int>(sync_policy::yield));
}

TEST_F(hints, a_sync_policy_works_on_the_default_stream) {
  launch({}, plain.with(sync_policy::blocking), count_blocks, counts.data()).wait();
  EXPECT_EQ(take_counts()[0], 8);
}

TEST_F(hints, a_report_prints_a_line_an_option) {
  std::ostringstream text;
  text << prepare(plain.with(dynamic_shared(16), shared_carveout(25)), count_blocks).report();
  EXPECT_EQ(text.str(),
            "count_blocks: grid 8, block 32, on " + device.name + "\n  dynamic_shared = 16: applied\n" +
                "  shared_carveout = 25: " +
                (device.has_shared_carveout ? "applied\n" : "dropped; this device's shared memory has a fixed size\n"));
}

}  // namespace
}  // namespace gantry::test
