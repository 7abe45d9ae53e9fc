// What needs no real image. platform/cuda_modules_test.cpp has the rest.
#include "launch/runtime/code_image.hpp"
#include "tests/support/expect.hpp"

namespace gantry::test {
namespace {

using namespace std::string_literals;

TEST(modules, are_refused_by_the_host_platform) {
  SKIP_UNLESS(is_host_platform());
  EXPECT_TRUE(
      is_refused([] { code_module(".version 8.0"s); }, {"host platform", "gantry_kernel_sources"}, errc::unsupported));
}

TEST(modules, refuse_what_cannot_be_an_image) {
  EXPECT_TRUE(is_refused([] { code_module(""s); }, {"empty"}));
  EXPECT_TRUE(is_refused([] { code_module("\177ELF\2\1\1"s); }, {"cut short", "7 bytes"}));
  EXPECT_TRUE(is_refused([] { code_module("\x50\xED\x55\xBA\1\0\x10\0\xFF\0\0\0\0\0\0\0"s); }, {"cut short"}));
  EXPECT_TRUE(is_refused([] { std::ignore = code_module::from_file("no/such.cubin"); }, {"no/such.cubin: there is no"},
                         errc::bad_file));
  EXPECT_TRUE(is_refused([] { std::ignore = code_module::from_file("."); }, {".: cannot read"}, errc::bad_file));
}

TEST(modules, name_their_architectures) {
  EXPECT_EQ(detail::architectures_in(".target sm_90a\n\0-arch sm_80 -m sm_90a prism_x"s), "sm_80, sm_90a");
  EXPECT_EQ(detail::architectures_in("amdhsa--gfx90a:xnack-\0amdhsa--gfx1100"s), "gfx1100, gfx90a");
}

}  // namespace
}  // namespace gantry::test
