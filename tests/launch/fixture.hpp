#pragma once

#include "platform/attributes.hpp"
#include "tests/launch/probes.hpp"
#include "tests/support/expect.hpp"

namespace gantry::test {

class launch_fixture : public testing::Test {
 protected:
  const device_capabilities& device = capabilities();
  const gantry::stream stream;
  const buffer<int> counts{std::vector{0, 0}};
  const config plain{grid(8), block(32)};

  /// What the kernel counted. The count starts again.
  template <class Kernel, class... Arguments>
  std::vector<int> run(const config& options, Kernel kernel, Arguments... arguments) {
    launch(stream, options, kernel, counts.data(), arguments...).wait();
    return take_counts();
  }

  int blocks_run(const config& options) { return run(options, count_blocks)[0]; }

  [[nodiscard]] hipLaunchAttributeValue stream_attribute(hipLaunchAttributeID id) const {
    hipLaunchAttribute attribute = detail::platform::attribute_with(id);
    check(detail::platform::get_from_stream(stream.get(), attribute), "reading the stream's attribute");
    return attribute.val;
  }

  [[nodiscard]] int stream_policy() const { return stream_attribute(detail::platform::sync_policy_id).syncPolicy; }

  /// The bytes of L2 that may persist.
  static std::size_t persisting_share() {
    std::size_t bytes = 0;
    if (capabilities().max_persisting_l2_bytes > 0)
      check(detail::platform::get_persisting_l2(bytes), "reading the share");
    return bytes;
  }

  std::vector<int> take_counts() {
    auto seen = counts.to_host();
    counts.copy_from(std::vector{0, 0});
    return seen;
  }

  /// That all three ways in refuse alike, that nothing ran, and that the next launch is none the worse.
  testing::AssertionResult refuses(const config& options, fragments wanted, errc code = errc::invalid_argument) {
    wanted.emplace_back("count_blocks: ");
    const launch_result tried = try_launch(stream, options, count_blocks, counts.data());
    if (tried) return testing::AssertionFailure() << "try_launch accepted it";
    wanted.emplace_back(tried.error().what());
    if (auto thrown = is_refused([&] { blocks_run(options); }, wanted, code); !thrown) return thrown;
    if (auto thrown = is_refused([&] { std::ignore = prepare(options, count_blocks); }, wanted, code); !thrown)
      return thrown;
    if (blocks_run(plain) != 8) return testing::AssertionFailure() << "something was enqueued";
    return testing::AssertionSuccess();
  }
};

}  // namespace gantry::test
