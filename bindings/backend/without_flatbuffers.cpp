#include "bindings/backend/saving.hpp"

namespace gantry::detail::backend {

const bool can_save = false;

std::string save(const descriptor& /*config*/) {
  require_saving();
  return {};
}

std::shared_ptr<descriptor> load(const std::string& /*bytes*/, const attribute_value& /*handle*/) {
  require_saving();
  return nullptr;
}

}  // namespace gantry::detail::backend
