// Level 1's entries, which differ from gantry::blas in the host pointer mode.
#include "bindings/hipblas/entries.hpp"
#include "kernels/blas/level1/rotations.hpp"

namespace gantry::detail::hipblas::entries {
namespace {

template <class Routine, class... Arguments>
void call_for_number(const call_site& at, operand result, Routine routine, Arguments... arguments) {
  deliver(at, result.address, bytes_of(result.type, 1),
          [&](void* to) { routine(at, arguments..., typed(to, result.type)); });
}

void call_for_index(const call_site& at, index_pointer result, decltype(blas::iamax) routine, int64_t n, input x,
                    int64_t incx) {
  deliver(at, result.address, result.has_64_bits ? 8 : 4, [&](void* to) {
    index_pointer own = result;
    own.address = to;
    routine(at, n, x, incx, own);
  });
}

/// One batch of an operand that is on the host, as is any array of its pointers.
template <class T>
T& on_host(const char* field, batched_pointer given, int64_t batch) {
  auto* const address = static_cast<T*>(const_cast<void*>(given.address));
  required(field, address);
  return given.is_array ? required(field, static_cast<T* const*>(given.address)[batch]) : address[batch * given.stride];
}

/// The caller's complex numbers may be aligned only as their parts are.
template <class T>
void rotg_on_host(const std::array<output, 4>& given, int64_t batch) {
  using parts = std::array<real_of<T>, std::is_same_v<T, real_of<T>> ? 1 : 2>;
  auto &a = on_host<parts>("a", given[0], batch), &b = on_host<parts>("b", given[1], batch),
       &s = on_host<parts>("s", given[3], batch);
  T own_a = std::bit_cast<T>(a), own_b = std::bit_cast<T>(b), own_s{};
  make_rotation(own_a, own_b, on_host<real_of<T>>("c", given[2], batch), own_s);
  std::tie(a, b, s) = std::tuple(std::bit_cast<parts>(own_a), std::bit_cast<parts>(own_b), std::bit_cast<parts>(own_s));
}

}  // namespace

void dot(const call_site& at, int64_t n, input x, int64_t incx, input y, int64_t incy, operand result) {
  call_for_number(at, result, blas::dot, n, x, incx, y, incy);
}

void dotc(const call_site& at, int64_t n, input x, int64_t incx, input y, int64_t incy, operand result) {
  call_for_number(at, result, blas::dotc, n, x, incx, y, incy);
}

void asum(const call_site& at, int64_t n, input x, int64_t incx, operand result) {
  call_for_number(at, result, blas::asum, n, x, incx);
}

// With an increment below 1, hipBLAS differs from Netlib.
void nrm2(const call_site& at, int64_t n, input x, int64_t incx, operand result) {
  call_for_number(at, result, blas::nrm2, incx > 0 ? n : 0, x, incx);
}

void iamax(const call_site& at, int64_t n, input x, int64_t incx, index_pointer result) {
  call_for_index(at, result, blas::iamax, n, x, incx);
}

void iamin(const call_site& at, int64_t n, input x, int64_t incx, index_pointer result) {
  call_for_index(at, result, blas::iamin, n, x, incx);
}

void rotg(const call_site& at, output a, output b, output c, output s) {
  if (!at.handle.takes_host_pointers() && at.count() > 0) return blas::rotg(at, a, b, c, s);
  for (int64_t i = 0; i < at.count(); ++i) with_number(a.type, [&]<class T>(T) { rotg_on_host<T>({a, b, c, s}, i); });
}

void rotmg(const call_site& at, output d1, output d2, output x1, input y1, output param) {
  if (!at.handle.takes_host_pointers() && at.count() > 0) return blas::rotmg(at, d1, d2, x1, y1, param);
  const auto find_all = [&]<class T>(T) {
    for (int64_t i = 0; i < at.count(); ++i) {
      make_modified_rotation(on_host<T>("d1", d1, i), on_host<T>("d2", d2, i), on_host<T>("x1", x1, i),
                             on_host<T>("y1", y1, i), &on_host<T>("param", param, i));
    }
  };
  d1.type == data_type::f32 ? find_all(float{}) : find_all(double{});
}

void rotm(const call_site& at, int64_t n, output x, int64_t incx, output y, int64_t incy, input param) {
  if (!at.handle.takes_host_pointers() || param.address == nullptr || param.is_array || param.stride != 0)
    return blas::rotm(at, n, x, incx, y, incy, param);
  blas::rotm(at, n, x, incx, y, incy,
             run_of<double, 5>([&](int i) { return load_value(param.address, param.type, i); }));
}

}  // namespace gantry::detail::hipblas::entries
