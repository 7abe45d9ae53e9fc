// The part of a plan that does not depend on its operation, and the key under which the plan cache keeps it.
#pragma once

#include <gantry/core/context.hpp>
#include <gantry/core/detail/fields.hpp>
#include <gantry/core/operands.hpp>
#include <gantry/core/plan_options.hpp>
#include <gantry/launch/report.hpp>

#include <cstring>
#include <functional>
#include <memory>
#include <string_view>

namespace gantry::detail {

class planner;
struct plan_state;

/// The launches that an operation has planned, with the type of its operands erased.
struct plan_body {
  std::size_t workspace_bytes = 0;
  std::function<std::vector<launch_report>()> launches;
  std::function<void(const context&, const void* addresses)> run;
};

/// What an operation's `build` returns. It is made from any object that has `launches()` and, if it needs a workspace,
/// `workspace_bytes()`. A run calls `call(kernels, context, addresses)`. By default that calls the object's `run`, with
/// the addresses in their struct if it takes that, and otherwise one by one.
template <class Addresses>
struct implementation : plan_body {
  template <class Kernels, class Call>
  implementation(Kernels kernels, const Call& call) {
    const auto shared = std::make_shared<const Kernels>(std::move(kernels));
    if constexpr (requires { shared->workspace_bytes(); }) workspace_bytes = shared->workspace_bytes();
    launches = [shared] { return shared->launches(); };
    run = [shared, call](const context& on, const void* at) { call(*shared, on, *static_cast<const Addresses*>(at)); };
  }
  template <class Kernels>
  implementation(Kernels kernels)
      : implementation(std::move(kernels), [](const auto& own, const context& on, const Addresses& at) {
          if constexpr (requires { own.run(on, at); }) {
            own.run(on, at);
          } else {
            std::apply([&](const auto&... each) { own.run(on, each...); }, fields_of(at));
          }
        }) {}
};

/// One operand, as the checks of a run need it. It has no layout if it is absent, or if the operation checks it itself.
struct planned_operand {
  const char* name;
  const tensor_layout* layout;
  bool is_output;
};

/// The bytes of all that a plan depends on. Floats count by their bits, so 0 and -0 give different keys.
class plan_key {
 public:
  template <class... Parts>
  explicit plan_key(std::string_view operation, const Parts&... parts) {
    append(operation.data(), operation.size() + 1);
    (add(parts), ...);
  }

  /// Returns nothing for a key that is too long to keep, such as one with hundreds of scales among its attributes.
  [[nodiscard]] std::string_view bytes() const noexcept { return {bytes_.data(), size_ <= bytes_.size() ? size_ : 0}; }

 private:
  template <class T>
  void add(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      append(&value, sizeof value);
    } else if constexpr (requires { value.has_value(); }) {
      add(value.has_value());
      if (value) add(*value);
    } else if constexpr (requires { value.size(); }) {
      add(value.size());
      for (const auto& each : value) add(each);
    } else if constexpr (std::is_same_v<T, tensor_layout>) {
      add(value.type()), add(value.shape()), add(value.strides());
    } else if constexpr (!std::is_empty_v<T>) {
      std::apply([this](const auto&... each) { (this->add(each), ...); }, fields_of(value));
    }
  }

  void append(const void* from, std::size_t count) noexcept {
    if (size_ + count <= bytes_.size()) std::memcpy(bytes_.data() + size_, from, count);
    size_ += count;
  }

  std::array<char, 2048> bytes_;
  std::size_t size_ = 0;
};

class plan_base {
 public:
  /// The workspace that a run needs. A run whose context has none borrows it from a pool.
  [[nodiscard]] std::size_t workspace_bytes() const noexcept;
  /// The launches of a run whose pointers are aligned to 16 bytes. Other pointers may take a more general kernel.
  [[nodiscard]] std::vector<launch_report> launches() const;
  [[nodiscard]] const plan_notes& notes() const noexcept;
  /// Returns a line that names the kernels, and one for each faster way that was ruled out. GANTRY_TRACE prints this
  /// when a plan is made.
  [[nodiscard]] std::string describe() const;

  // Copies share their state, and so do moves. No plan is ever left empty.
  plan_base(const plan_base&) = default;
  plan_base& operator=(const plan_base&) = default;

 protected:
  plan_base(const char* operation, std::span<const planned_operand> operands, const plan_options& options,
            const std::function<plan_body(planner&)>& build, std::function<plan_base()> plan_again);

  /// Checks the pointers against the planned operands, and then launches.
  void check_and_run(const context& on, std::span<const input_pointer> pointers, const void* addresses) const;

  /// Returns the plan that the cache holds for this key and the stream's device or partition. Otherwise it calls `make`
  /// with that one current, and keeps the result.
  template <class Make>
  static plan_base find_or_make(stream_ref stream, const plan_key& key, const Make& make) {
    return find_or_call(stream, key, std::cref(make));  // A std::function of a reference allocates nothing.
  }
  static support try_to_plan(const std::function<plan_base()>& make);

 private:
  static plan_base find_or_call(stream_ref stream, const plan_key& key, const std::function<plan_base()>& make);

  void run_in_partition(const context& on, std::span<const input_pointer> pointers, const void* addresses) const;

  std::shared_ptr<const plan_state> state_;
};

}  // namespace gantry::detail
