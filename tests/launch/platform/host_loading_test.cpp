// Code that comes and goes, or was built for another GPU.
#include <dlfcn.h>

#include "platform/host/runtime/controls.hpp"
#include "tests/launch/fixture.hpp"

__global__ void built_for_ampere(int* count) { ++*count; }
__global__ void built_for_no_device(int* /*count*/) {}

namespace gantry::test {
namespace {

namespace host = detail::host;

class loading : public launch_fixture {
 protected:
  static code_module counting_module() {
    host::declare_module("counting", "count", reinterpret_cast<const void*>(count_blocks),
                         detail::platform::signature_of<int*>());
    return code_module(std::string("counting"));
  }
};

TEST_F(loading, a_kernel_does_not_inherit_the_limits_of_an_unloaded_one) {
  std::vector<void*> addresses;
  for (const auto& [path, bounds] : {std::pair{GANTRY_PLUGIN_1, 64}, {GANTRY_PLUGIN_2, 256}}) {
    void* const library = dlopen(path, RTLD_NOW);
    ASSERT_NE(library, nullptr) << dlerror();
    addresses.push_back(dlsym(library, "plugin_kernel"));
    const auto kernel = reinterpret_cast<void (*)(int*)>(addresses.back());
    EXPECT_EQ(run({grid(1), block(bounds)}, kernel)[0], std::ssize(addresses));
    EXPECT_TRUE(is_refused([&] { run({grid(1), block(2 * bounds)}, kernel); }, {std::to_string(bounds)}));
    dlclose(library);
  }
  SKIP_UNLESS(addresses[0] == addresses[1]);
}

TEST_F(loading, a_graph_keeps_the_module_of_its_kernel) {
  std::optional<graph> replay =
      capture(stream, [&] { launch(stream, plain, counting_module().function<void(int*)>("count"), counts.data()); });
  EXPECT_EQ(take_counts()[0], 0);
  EXPECT_EQ(host::live_modules(), 1);
  replay->update(stream,
                 [&] { launch(stream, plain, counting_module().function<void(int*)>("count"), counts.data() + 1); });
  replay->launch(stream).wait();
  EXPECT_EQ(take_counts(), (std::vector{0, 8}));
  replay.reset();
  EXPECT_EQ(host::live_modules(), 0);
}

TEST_F(loading, older_code_neither_starts_early_nor_runs_in_clusters) {
  SKIP_UNLESS(device.has_clusters());
  host::declare_traits(reinterpret_cast<const void*>(built_for_ampere), {.cuda_architecture = 80});
  const config one(grid(1), block(1));
  EXPECT_EQ(run(one.with(dependent_launch()), built_for_ampere)[0], 1);
  EXPECT_TRUE(host::last_launch_attributes().empty());
  EXPECT_TRUE(is_refused([&] { run(one.with(dependent_launch(), strict()), built_for_ampere); }, {"before sm_90"},
                         errc::unsupported));
  EXPECT_TRUE(is_refused([&] { run(one.with(grid(2), cluster(2)), built_for_ampere); }, {"sm_80"}, errc::unsupported));
}

TEST_F(loading, missing_code_is_named_on_either_vendor) {
  host::declare_traits(reinterpret_cast<const void*>(built_for_no_device), {.has_code = false});
  EXPECT_TRUE(is_refused([&] { run(plain, built_for_no_device); }, {"no code for this device"}, errc::no_kernel_image));
}

}  // namespace
}  // namespace gantry::test
