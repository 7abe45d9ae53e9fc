// HIP's qualifiers, and what gantry-hostcc turns them and <<<>>> into.
#pragma once

#include <gantry/platform/host/signature.hpp>
#include <gantry/platform/host/types.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#define __host__
#define __align__(bytes) __attribute__((aligned(bytes)))

#ifdef GANTRY_REWRITES  // Each stays a token for the rewriter, and is a macro for programs that ask.
#define __global__ __global__
#define __device__ __device__
#define __constant__ __constant__
#define __managed__ __managed__
#define __shared__ __shared__
#define __forceinline__ __forceinline__
#else  // An ordinary source can still read the headers that declare kernels.
#define __global__
#define __device__
#define __constant__
#define __managed__
#define __shared__ thread_local
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#endif

namespace gantry::detail::host {

#ifdef GANTRY_CHECK
constexpr bool is_checked = true;
#else
constexpr bool is_checked = false;
#endif

/// What a GPU's compiler would record of a kernel.
struct kernel_facts {
  int max_threads = 1024;
  bool is_checked = false;
  std::int64_t static_shared_bytes = 0;  ///< These are the variables of its own body.
};

bool declare_kernel(const void* kernel, const platform::kernel_signature* signature, const kernel_facts& facts);
bool declare_memory(const volatile void* variable, std::size_t bytes, const char* name);

/// Returns the variable's offset, which is the same in every block's shared memory.
std::size_t reserve_shared(std::size_t bytes, const char* name);

/// That of the block which runs on this OS thread. Its dynamic part comes first.
std::byte* shared_memory_base();

/// This is what stood between <<< and >>>. It lives until the kernel that follows has been called.
class pending_launch {
 public:
  pending_launch(dim3 grid, dim3 block, std::size_t dynamic_shared_bytes = 0, hipStream_t stream = nullptr);
  pending_launch(const pending_launch&) = delete;
  pending_launch& operator=(const pending_launch&) = delete;
  ~pending_launch();

  static bool exists() { return innermost != nullptr; }

  /// A failure is kept for hipGetLastError.
  static void enqueue(const void* kernel, void** arguments);

 private:
  static inline thread_local pending_launch* innermost = nullptr;  // An argument's own code may launch, too.

  hipLaunchConfig_t launch_;
  pending_launch* enclosing_;
};

/// The arguments are those of __launch_bounds__.
template <class Threads, class... Others>
constexpr int max_threads(Threads threads, Others... /*others*/) {
  return static_cast<int>(threads);
}

template <class T>
struct without_restrict {
  using type = T;
};

template <class T>
struct without_restrict<T* __restrict> {
  using type = T*;
};

/// A parameter's type, as the function's own type has it. In a template, g++ does not drop __restrict by itself.
template <class Declared>
using parameter = typename without_restrict<std::remove_cv_t<Declared>>::type;

template <class Pointer, Pointer Address, int MaxThreads, bool IsChecked>
class kernel;

/// It is hidden, because a library that exports an inline variable can never be unloaded.
template <class... Parameters, void (*Address)(Parameters...), int MaxThreads, bool IsChecked>
class __attribute__((visibility("hidden"))) kernel<void (*)(Parameters...), Address, MaxThreads, IsChecked> {
 public:
  /// Otherwise the caller is a GPU thread, which goes on into the body.
  static bool is_launched() { return pending_launch::exists(); }

  __attribute__((noinline)) static void launch(platform::passed_as<Parameters>... values) {
    if (!is_declared) declare();  // This is a launch from another static initialiser.
    enqueue(stored<Parameters>(values)...);
  }

  static inline kernel_facts facts{MaxThreads, IsChecked};

  template <class Tag, std::size_t Bytes>
  static inline const std::int64_t counts_shared = kernel::facts.static_shared_bytes += Bytes;

 private:
  template <class T>
  static decltype(auto) stored(T& value) {
    if constexpr (std::is_reference_v<T>) {
      return __builtin_addressof(value);
    } else {
      return (value);
    }
  }

  template <class... Values>
  static void enqueue(const Values&... values) {
    const void* addresses[]{static_cast<const void*>(__builtin_addressof(values))..., nullptr};
    pending_launch::enqueue(reinterpret_cast<const void*>(Address), const_cast<void**>(addresses));
  }

  static bool declare() {
    return declare_kernel(reinterpret_cast<const void*>(Address), platform::signature_of<Parameters...>(), facts);
  }

  static inline const bool is_declared = declare();
};

template <class T>
bool declare_variable(T& variable, const char* name) {
  return declare_memory(__builtin_addressof(variable), sizeof(T), name);  // NOLINT(bugprone-sizeof-expression)
}

/// `Kernel` is the one whose body declares the variable, or void.
template <class T, class Tag, class Kernel>
__attribute__((visibility("hidden"), noinline)) T& static_shared(const char* name) {
  // NOLINTBEGIN(bugprone-sizeof-expression)
  if constexpr (!std::is_void_v<Kernel>) static_cast<void>(&Kernel::template counts_shared<Tag, sizeof(T)>);
  static const std::size_t offset = reserve_shared(sizeof(T), name);
  // NOLINTEND(bugprone-sizeof-expression)
  return *reinterpret_cast<T*>(shared_memory_base() + offset);
}

template <class T>
T& dynamic_shared() {
  return *reinterpret_cast<T*>(shared_memory_base());
}

}  // namespace gantry::detail::host
