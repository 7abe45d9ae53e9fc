#pragma once

#include <gantry/launch/options.hpp>

#include <optional>
#include <type_traits>

namespace gantry {

namespace detail {

template <class T, class... Among>
inline constexpr int count_of = (0 + ... + int{std::is_same_v<T, Among>});

template <class Option>
struct option_slot {
  std::optional<Option> held;
};

/// Bases, since a std::tuple of so many takes far longer to compile.
template <class... Options>
struct option_slots : option_slot<Options>... {
  template <class T>
  static constexpr bool contains = count_of<T, Options...> == 1;
};

using all_options = option_slots<grid, block, cluster, cooperative, dynamic_shared, priority, cluster_scheduling,
                                 mem_sync_domain, mem_sync_domain_map, access_window, dependent_launch, shared_carveout,
                                 preferred_cluster, completion_event, programmatic_event, sync_policy, strict>;

template <class T>
struct without_optional : std::type_identity<T> {};

template <class T>
struct without_optional<std::optional<T>> : std::type_identity<T> {};

}  // namespace detail

/// A set of options, at most one of each kind, in any order. It is a plain value that owns its storage.
/// An option may also come as a std::optional, which counts where it holds a value.
class config {
 public:
  constexpr config() = default;

  /// A lone grid converts, since it is all that a gantry::declared_kernel lacks.
  template <class... Options>
    requires(!std::is_pointer_v<Options> && ...)  // Or `{pointer, size}` would be ambiguous with a view.
  constexpr explicit(sizeof...(Options) == 1 && detail::count_of<grid, Options...> == 0)
      config(const Options&... options) {
    set<typename detail::without_optional<Options>::type...>(options...);
  }

  /// A copy with these options added, each in place of any of its kind.
  template <class... Options>
  [[nodiscard]] constexpr config with(const Options&... options) const {
    config changed = *this;
    changed.set<typename detail::without_optional<Options>::type...>(options...);
    return changed;
  }

  /// The same, with every option of another config.
  [[nodiscard]] constexpr config with(const config& other) const { return with_all_of(other.options_); }

  template <class Option>
  [[nodiscard]] constexpr const std::optional<Option>& get() const noexcept {
    return static_cast<const detail::option_slot<Option>&>(options_).held;
  }

 private:
  template <class... Options>
  [[nodiscard]] constexpr config with_all_of(const detail::option_slots<Options...>& others) const {
    return with(static_cast<const detail::option_slot<Options>&>(others).held...);
  }

  template <class... Options>
  constexpr void set(const std::optional<Options>&... given) {
    constexpr bool are_options = (detail::all_options::contains<Options> && ...);
    static_assert(are_options, "gantry: a config takes launch options only, such as gantry::grid(n)");
    static_assert(((detail::count_of<Options, Options...> == 1) && ...),
                  "gantry: an option is given twice; to replace one, use config.with(...)");
    if constexpr (are_options) (keep(given), ...);
  }

  template <class Option>
  constexpr void keep(const std::optional<Option>& given) {
    if (given) static_cast<detail::option_slot<Option>&>(options_).held = given;
  }

  detail::all_options options_;
};

}  // namespace gantry
