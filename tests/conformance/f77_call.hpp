// One call of a Fortran BLAS routine, made through libgantry_hipblas.
#pragma once

#include <gantry/hipblas.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace gantry::f77 {

/// A caller's array, with the gaps between its elements. It goes to the device, and whatever changes there comes back,
/// so the testers see a stray write, even to an input.
template <class T>
struct array {
  T* data;
  std::ptrdiff_t size;
};

template <class T>
array<T> vector(T* data, int n, int increment) {
  return {data, n > 0 ? 1 + std::ptrdiff_t{n - 1} * std::abs(increment) : 0};
}

template <class T>
array<T> matrix(T* data, int leading_dimension, int columns) {
  return {data, std::ptrdiff_t{std::max(leading_dimension, 0)} * std::max(columns, 0)};
}

template <class T>
array<T> packed(T* data, int n) {
  return {data, n > 0 ? std::ptrdiff_t{n} * (n + 1) / 2 : 0};
}

/// Of `letter` among `letters`, in either case, counted from `first`. Any other gives a value that hipBLAS refuses.
int enumerator(char letter, std::string_view letters, int first);

/// The arrays of one call, side by side in one device allocation.
class staging {
 public:
  template <class T>
  void add(array<T> given) {
    add(given.data, given.size * sizeof(T));
  }

  void add(const auto& /*no array*/) {}

  template <class T>
  [[nodiscard]] T* on_device(array<T> given) const {
    return static_cast<T*>(find(given.data));
  }

  static auto on_device(const auto& other) { return other; }

  void upload();
  void download();

 private:
  struct entry {
    const void* data;
    std::size_t offset, bytes;
  };

  void add(const void* data, std::size_t bytes);
  [[nodiscard]] void* find(const void* data) const;

  std::vector<entry> entries_;
  std::vector<std::byte> bytes_;
};

struct routine {
  const char* name;
  std::string_view parameters;  ///< As they are declared, under the names that Gantry's refusals use.
};

/// Counts the call, for the report at exit.
hipblasHandle_t begin(const routine& called);

/// Hands a refusal to the caller's xerbla. Any other failure ends the process.
void fail(const routine& called, hipblasStatus_t status);

template <class Function, class... Arguments>
void call(const routine& called, Function function, Arguments... arguments) {
  hipblasHandle_t handle = begin(called);
  staging arrays;
  (arrays.add(arguments), ...);
  arrays.upload();
  const hipblasStatus_t status = function(handle, arrays.on_device(arguments)...);
  arrays.download();
  if (status != HIPBLAS_STATUS_SUCCESS) fail(called, status);
}

}  // namespace gantry::f77
