#include <memory>
#include <thread>

#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

constexpr std::int64_t mib = 1 << 20;

class scopes : public launch_fixture {
 protected:
  const std::size_t original_share = persisting_share();

  [[nodiscard]] const void* stream_window() const {
    const hipAccessPolicyWindow window = stream_attribute(hipLaunchAttributeAccessPolicyWindow).accessPolicyWindow;
    return window.num_bytes > 0 ? window.base_ptr : nullptr;
  }

  void TearDown() override { EXPECT_EQ(persisting_share(), original_share); }
};

TEST_F(scopes, a_device_is_restored_through_nesting_and_exceptions) {
  const int last = device_count() - 1;
  {
    const scoped_device outer(last);
    EXPECT_TRUE(is_refused([&] { const scoped_device inner(0), missing(last + 1); }, {"does not exist"}));
    EXPECT_EQ(current_device(), last);
  }
  EXPECT_EQ(current_device(), 0);
}

TEST_F(scopes, sync_policies_nest_and_may_end_in_any_order) {
  SKIP_UNLESS(device.has_sync_policy);
  const int original = stream_policy();
  auto first = std::make_unique<scoped_sync_policy>(stream, sync_policy::spin);
  auto second = std::make_unique<scoped_sync_policy>(stream, sync_policy::yield);
  {
    const scoped_sync_policy third(stream, sync_policy::blocking);
    EXPECT_EQ(stream_policy(), static_cast<int>(sync_policy::blocking));
  }
  first.reset();
  EXPECT_EQ(stream_policy(), static_cast<int>(sync_policy::yield));
  second.reset();
  EXPECT_EQ(stream_policy(), original);
}

TEST_F(scopes, stream_defaults_are_set_and_restored) {
  SKIP_UNLESS(device.mem_sync_domains > 1);
  const buffer<char> other(64);
  {
    const scoped_stream_defaults outer(
        stream, {priority::highest(), access_window(counts.span()), mem_sync_domain::remote, mem_sync_domain_map(2, 3),
                 sync_policy::yield});
    EXPECT_ANY_THROW({
      const scoped_l2_reservation reservation(mib);
      const scoped_stream_defaults inner(stream, config(access_window(other.span())));
      EXPECT_EQ(stream_window(), other.data());
      throw std::runtime_error("leaving");
    });
    EXPECT_EQ(stream_window(), counts.data());
    EXPECT_EQ(stream.priority(), device.highest_priority);
    EXPECT_EQ(stream_attribute(hipLaunchAttributeMemSyncDomain).memSyncDomain, hipLaunchMemSyncDomainRemote);
    EXPECT_EQ(blocks_run(plain), 8);
  }
  EXPECT_EQ(stream_window(), nullptr);
  EXPECT_EQ(stream.priority(), 0);
  EXPECT_EQ(stream_attribute(hipLaunchAttributeMemSyncDomain).memSyncDomain, hipLaunchMemSyncDomainDefault);
  EXPECT_EQ(stream_attribute(hipLaunchAttributeMemSyncDomainMap).memSyncDomainMap.remote, 1);
}

TEST_F(scopes, stream_defaults_are_reported_or_refused_like_a_launchs) {
  const scoped_stream_defaults defaults(stream, config(priority(-1)));
  EXPECT_EQ(defaults.report().entries.at(0).outcome, device.has_launch_priority ? outcome::applied : outcome::dropped);

  const int before = stream.priority();
  EXPECT_TRUE(is_refused([&] { scoped_stream_defaults(stream, plain); }, {"grid belongs to a single launch"}));
  EXPECT_TRUE(
      is_refused([&] { scoped_stream_defaults(stream, {priority(-3), access_window(nullptr, 8)}); }, {"base is null"}));
  EXPECT_EQ(stream.priority(), before);
  const raw_graph graph(stream, [&] {
    EXPECT_TRUE(is_refused([&] { scoped_sync_policy(stream, sync_policy::spin); }, {"captured"}, errc::capture));
  });
  if (device.has_launch_priority) return;
  EXPECT_TRUE(
      is_refused([&] { scoped_stream_defaults(stream, {priority(-1), strict()}); }, {"strict()"}, errc::unsupported));
}

TEST_F(scopes, reservations_add_up_to_the_limit_and_come_back) {
  SKIP_UNLESS(device.max_persisting_l2_bytes > 24 * mib);
  auto first = std::make_unique<scoped_l2_reservation>(12 * mib);
  const std::size_t share_of_one = persisting_share();
  EXPECT_GE(share_of_one, 12u * mib);
  const scoped_l2_reservation second(12 * mib);
  EXPECT_GE(persisting_share(), 24u * mib);
  {
    const scoped_l2_reservation greedy(INT64_MAX);
    EXPECT_EQ(greedy.bytes(), device.max_persisting_l2_bytes);
    EXPECT_EQ(persisting_share(), static_cast<std::size_t>(device.max_persisting_l2_bytes));
  }
  first.reset();
  EXPECT_EQ(persisting_share(), share_of_one);
}

TEST_F(scopes, a_reservation_scales_a_window_to_what_fits) {
  const scoped_l2_reservation reservation(access_window(counts.data(), 4 * mib, 0.5f));
  const bool is_supported = device.max_persisting_l2_bytes > 0;
  EXPECT_EQ(reservation.bytes(), is_supported ? 2 * mib : 0);
  EXPECT_EQ(reservation.fit(access_window(counts.data(), 8 * mib)).hit_ratio, is_supported ? 0.25f : 1);
  EXPECT_EQ(reservation.fit(access_window(counts.data(), 8 * mib, 0.125f)).hit_ratio, 0.125f);
  EXPECT_TRUE(is_refused([] { scoped_l2_reservation(-1); }, {"bytes = -1"}));
  EXPECT_TRUE(is_refused([&] { scoped_l2_reservation(access_window(counts.span(), 1.5f)); }, {"hit_ratio = 1.5"}));
}

TEST_F(scopes, a_window_with_no_reservation_is_ineffective) {
  SKIP_UNLESS(device.max_persisting_l2_bytes > 0);
  check(detail::platform::set_persisting_l2(0), "clearing the share");
  const auto step = prepare(plain.with(access_window(counts.span())), count_blocks);
  EXPECT_EQ(step.report().entries.at(0).outcome, outcome::ineffective);
  EXPECT_TRUE(mentions(step.report().entries.at(0).reason, {"scoped_l2_reservation"}));
  {
    const scoped_l2_reservation reservation(8);
    EXPECT_EQ(step.report().entries.at(0).outcome, outcome::applied);
  }
  check(detail::platform::set_persisting_l2(original_share), "restoring the share");
}

TEST_F(scopes, of_several_threads_overlap_safely) {
  const int original = stream_policy();
  std::vector<std::jthread> threads;
  for (int id = 1; id <= 4; ++id) {
    threads.emplace_back([&, id] {
      for (int i = 0; i < 25; ++i) {
        const scoped_l2_reservation reservation(id * mib);
        const scoped_stream_defaults defaults(stream, {priority(-id), sync_policy{id}});
        EXPECT_GE(persisting_share(), static_cast<std::size_t>(reservation.bytes()));
        launch(stream, plain.with(sync_policy::yield), count_blocks, counts.data()).wait();
      }
    });
  }
  threads.clear();
  EXPECT_EQ(take_counts()[0], 800);
  EXPECT_EQ(stream_policy(), original);
  EXPECT_EQ(stream.priority(), 0);
}

}  // namespace
}  // namespace gantry::test
