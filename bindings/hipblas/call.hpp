// Calls a routine with hipBLAS's arguments, on the handle's stream and workspace.
#pragma once

#include "bindings/hipblas/arguments.hpp"
#include "kernels/planning/workspace.hpp"

namespace gantry::detail::hipblas {

struct given_batches {
  std::int64_t count = 1;
  bool has_strides = false;
};

/// A routine of <gantry/blas.hpp> takes this as its batch.
struct call_site : blas::batch {
  handle_state& handle;
  bool has_strides;
};

/// Reads a scalar that is on the device, after the stream's work so far. Any other argument is returned unchanged.
template <class Parameter>
Parameter fetched(handle_state& handle, const Parameter& given) {
  if constexpr (std::is_same_v<Parameter, blas::scalar>) {
    if (const input_pointer at = given.address(); at.address != nullptr) {
      void* const copy = handle.pinned(bytes_of(at.type, 1));
      check(hipMemcpyAsync(copy, at.address, bytes_of(at.type, 1), hipMemcpyDeviceToHost, handle.stream),
            "reading a scalar");
      stream_ref(handle.stream).wait();
      return scalar_on_host({copy, at.type});
    }
  }
  return given;
}

/// hipBLAS returns at once where one of the first two sizes is 0, or where alpha is 0 and any beta is 1.
template <class... Parameters>
bool is_quick_return(const Parameters&... given) {
  int sizes = 0, scalars = 0;
  bool is_empty = false, changes_nothing = true;
  const auto take = [&]<class Parameter>(const Parameter& each) {
    if constexpr (std::is_same_v<Parameter, std::int64_t>) is_empty |= scalars == 0 && sizes++ < 2 && each == 0;
    if constexpr (std::is_same_v<Parameter, blas::scalar>) {
      const double idle = scalars++ == 0 ? 0 : 1;
      changes_nothing &= !each.is_on_device() && each.value() == idle && each.imaginary_part() == 0;
    }
  };
  (take(given), ...);
  return is_empty || (scalars > 0 && changes_nothing);
}

template <class Parameter>
bool is_null(const Parameter& given) {
  if constexpr (std::is_base_of_v<batched_pointer, Parameter>) return given.address == nullptr;
  return false;
}

/// A call that lacks an operand is valid if its sizes or its scalars leave that operand unread, however large it is.
/// So scalars that are on the device are waited for, where the call would otherwise be refused.
template <class On, class... Parameters>
void call_converted(const call_site& at, void (*routine)(const On&, Parameters...), Parameters... given) {
  if (!(is_null(given) || ...)) return routine(at, given...);
  const auto attempt = [&](Parameters... own) {
    try {
      routine(at, own...);
    } catch (const limit_error&) {
      if (at.count() != 0 && !is_quick_return(own...)) throw;
    }
  };
  try {
    attempt(given...);
  } catch (const error& failure) {
    const bool may_fetch = !at.handle.takes_host_pointers() && !at.stream().is_capturing();
    if (failure.code() != errc::invalid_argument || !may_fetch) throw;
    attempt(fetched(at.handle, given)...);
  }
}

template <class On, class... Parameters, class... Arguments>
void call(const call_site& at, void (*routine)(const On&, Parameters...), Arguments... arguments) {
  call_converted<On, Parameters...>(at, routine, convert(as<Parameters>(), at.handle, arguments)...);
}

/// Level 1 takes a negative count of batches as 0, as it does a negative length.
template <class Routine, class... Arguments>
[[gnu::noinline]] hipblasStatus_t enter(hipblasHandle_t handle, given_batches batches, Routine routine,
                                        Arguments... arguments) {
  return guarded([&] {
    handle_state& state = state_of(handle);
    const std::int64_t count =
        (std::is_same_v<Arguments, vector_length> || ...) && batches.count < 0 ? 0 : batches.count;
    const auto call_with = [&](buffer_view<std::byte> workspace) {
      call({blas::in_batches({state.stream, workspace}, count), state, batches.has_strides}, routine, arguments...);
    };
    try {
      call_with(state.workspace);
    } catch (const workspace_error&) {
      call_with({});
    }
  });
}

/// Calls `enqueue(address)` to produce a result for each batch. In the host pointer mode, it then waits for them and
/// copies them out.
template <class Enqueue>
void deliver(const call_site& at, const void* results, std::size_t bytes_each, Enqueue enqueue) {
  void* const to = const_cast<void*>(results);
  if (!at.handle.takes_host_pointers() || to == nullptr || at.count() == 0) return enqueue(to);
  if (at.stream().is_capturing()) {
    throw refusal(HIPBLAS_STATUS_NOT_SUPPORTED,
                  "result is on the host, which a captured call cannot wait for; use HIPBLAS_POINTER_MODE_DEVICE");
  }
  static_cast<void>(blas_checks("hipBLAS").has_batches({at.count()}, {}, false));
  void* const staged = at.handle.pinned(bytes_each * at.count());
  enqueue(staged);
  at.stream().wait();
  std::memcpy(to, staged, bytes_each * at.count());
}

}  // namespace gantry::detail::hipblas
