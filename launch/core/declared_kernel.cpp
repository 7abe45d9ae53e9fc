#include "launch/core/declared_kernel.hpp"

#include "launch/core/geometry.hpp"

namespace gantry::detail {
namespace {

template <class Extent>
void require_same(const subject& kernel, const char* field, const config& declared, const config& options) {
  const auto &required = declared.get<Extent>(), &given = options.get<Extent>();
  if (!required || !given || (given->x == required->x && given->y == required->y && given->z == required->z)) return;
  kernel.refuse(errc::invalid_argument, field, " = ", *given, " conflicts with the kernel's declared ", field, " of ",
                *required, "; leave the option out");
}

}  // namespace

[[gnu::noinline]] config with_declared(const subject& kernel, const config* declared, const config& options) {
  if (declared == nullptr) return options;
  require_same<block>(kernel, "block", *declared, options);
  require_same<cluster>(kernel, "cluster", *declared, options);
  const auto &required = declared->get<dynamic_shared>(), &given = options.get<dynamic_shared>();
  if (required && given && given->bytes < required->bytes) {
    kernel.refuse(errc::invalid_argument, "dynamic_shared = ", given->bytes, " is less than the ", required->bytes,
                  " bytes that the kernel declares; leave the option out");
  }
  const config merged = declared->with(options);
  if (is_on<cooperative>(*declared) && !is_on<cooperative>(merged))
    kernel.refuse(errc::invalid_argument, "cooperative is off, and the kernel declares it; leave the option out");
  return merged;
}

}  // namespace gantry::detail
