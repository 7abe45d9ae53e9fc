#include <nvrtc.h>

#include <fstream>
#include <thread>

#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

constexpr const char* source = R"(
  extern "C" __global__ void __launch_bounds__(256) add(int* count, long long amount) {
    extern __shared__ int room[];
    unsigned rank = 0;
  #if __CUDA_ARCH__ >= 900
    rank = __clusterRelativeBlockRank();
  #endif
    if (threadIdx.x == 0 && rank == 0) atomicAdd(count, int(amount));
  }
  __global__ void mangled() {}
)";

/// Machine code for an "sm_" architecture, and PTX for a "compute_" one.
std::string compile(const std::string& architecture) {
  const std::string flag = "--gpu-architecture=" + architecture;
  const char* flags[] = {flag.c_str()};
  const bool is_ptx = architecture.starts_with("compute");
  nvrtcProgram program = nullptr;
  std::size_t bytes = 0;
  EXPECT_EQ(nvrtcCreateProgram(&program, source, "add.cu", 0, nullptr, nullptr), NVRTC_SUCCESS);
  EXPECT_EQ(nvrtcCompileProgram(program, 1, flags), NVRTC_SUCCESS);
  (is_ptx ? nvrtcGetPTXSize : nvrtcGetCUBINSize)(program, &bytes);
  std::string image(bytes, 0);
  (is_ptx ? nvrtcGetPTX : nvrtcGetCUBIN)(program, image.data());
  nvrtcDestroyProgram(&program);
  return image;
}

class cuda_modules : public launch_fixture {
 protected:
  using add_signature = void(int*, std::int64_t);

  const code_module module{compile(device.architecture)};
  const module_function<add_signature> add = module.function<add_signature>("add");
};

TEST_F(cuda_modules, take_the_same_configs) {
  const int size = max_cluster_size(plain, add);
  EXPECT_EQ(size, device.max_cluster_size);
  const config everything(grid(2 * size), block(32), cluster(size), cooperative(), dynamic_shared(65'536),
                          priority::highest(), access_window(counts.span()), sync_policy::blocking);
  EXPECT_EQ(run(everything, add, 5)[0], 10);
  capture(stream, [&] { launch(stream, everything, add, counts.data(), 1); }).launch(stream).wait();
  std::thread([&] { launch({}, plain, add, counts.data(), 10); }).join();
  EXPECT_EQ(take_counts()[0], 82);
  EXPECT_GT(tune(stream, {.candidates = {plain}}, add, counts.data(), 0).microseconds, 0);
}

TEST_F(cuda_modules, are_checked_like_any_kernel) {
  EXPECT_TRUE(mentions(try_launch(stream, plain.with(block(512)), add, counts.data(), 1).error().what(),
                       {"add: block = 512", "limit of 256"}));
  EXPECT_EQ(prepare(plain, module.function<void()>("_Z7mangledv")).report().kernel, "mangled");
}

TEST_F(cuda_modules, check_the_declared_signature) {
  EXPECT_TRUE(
      is_refused([&] { std::ignore = module.function<void(int*, int)>("add"); }, {"add: ", "(8, 4)", "(8, 8)"}));
  EXPECT_TRUE(is_refused([&] { std::ignore = module.function<void(int*)>("add"); }, {"(8)", "(8, 8)"}));
  EXPECT_TRUE(
      is_refused([&] { std::ignore = module.function<void()>("mangled"); }, {"no kernel 'mangled'", "extern \"C\""}));
}

TEST_F(cuda_modules, stay_loaded_for_a_prepared_launch) {
  const std::string path = testing::TempDir() + "gantry-add.ptx";
  std::ofstream(path, std::ios::binary) << "\xEF\xBB\xBF" << compile("compute_75").c_str();
  const auto step = prepare(plain, code_module::from_file(path).function<add_signature>("add"));
  std::remove(path.c_str());
  step(stream, counts.data(), 2).wait();
  EXPECT_EQ(take_counts()[0], 16);
}

TEST_F(cuda_modules, name_both_architectures_when_there_is_no_code) {
  SKIP_UNLESS(device.architecture != "sm_75");
  EXPECT_TRUE(is_refused([&] { std::ignore = code_module(compile("sm_75")).function<add_signature>("add"); },
                         {"which is " + device.architecture, "built for sm_75"}, errc::no_kernel_image));
  EXPECT_THROW(std::ignore = code_module(std::string("not an image")).function<void()>("add"), error);
  EXPECT_EQ(blocks_run(plain), 8);
}

}  // namespace
}  // namespace gantry::test
