#include "bindings/backend/descriptor.hpp"

#include <array>

namespace gantry::detail::backend {

const char* name_of(descriptor_type type) {
  constexpr std::array names{"a tensor", "an operation",     "an operation graph", "a heuristic",   "an engine",
                             "a knob",   "an engine config", "an execution plan",  "a variant pack"};
  return names.at(type - 1);
}

void descriptor::require_type(const char* field, descriptor_type wanted) const {
  if (type_ != wanted) bad_param(field, " must be ", name_of(wanted), ", and is ", name_of(type_));
}

void descriptor::require_finalized(const char* field, descriptor_type wanted) const {
  require_type(field, wanted);
  if (!is_finalized_)
    refuse_as(GANTRY_STATUS_BAD_PARAM_NOT_FINALIZED, field, " is ", name_of(type_),
              " that is not finalized; finalize it first");
}

attribute_row descriptor::row(attribute_name name) const {
  const attribute_row found = row_of(name);
  if (found.text == nullptr || !found.belongs_to(type_)) {
    refuse_as(GANTRY_STATUS_NOT_SUPPORTED, found.text != nullptr ? found.text : std::to_string(name),
              " is no attribute of ", name_of(type_));
  }
  return found;
}

void descriptor::require_settable(const attribute_row& of) const {
  if (is_finalized_)
    refuse_as(GANTRY_STATUS_NOT_INITIALIZED, of.text, " cannot be set on ", name_of(type_), " that is finalized");
  if (of.use == attribute_use::is_RESULT)
    refuse_as(GANTRY_STATUS_NOT_SUPPORTED, of.text, " is a result, and cannot be set");
}

void descriptor::set(const attribute_row& of, attribute_value value) {
  const std::scoped_lock lock(mutex_);
  require_settable(of);
  check_value(of, value);
  given_[of.name] = std::move(value);
}

void descriptor::finalize() {
  const std::scoped_lock lock(mutex_);
  if (is_finalized_) {
    if (type_ == GANTRY_BACKEND_ENGINEHEUR_DESCRIPTOR || type_ == GANTRY_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
      bad_param(name_of(type_), " is finalized only once");
    return;
  }
  for (const attribute_row& each : attribute_rows) {
    if (each.owner == type_ && each.use == attribute_use::is_REQUIRED && !has(each.name))
      bad_param(name_of(type_), " needs ", each.text);
  }
  build();
  is_finalized_ = true;
}

void descriptor::get(const attribute_row& of, std::int64_t requested, std::int64_t* count, void* elements) {
  const std::scoped_lock lock(mutex_);
  if (of.name == GANTRY_ATTR_DESCRIPTOR_ATTRIBUTE_NAMES) {
    attribute_value names;
    for (const attribute_row& each : attribute_rows) {
      if (each.name == of.name || (each.owner == type_ && lists(each.name))) names.integers.push_back(each.name);
    }
    return write_elements(of, names, requested, count, elements);
  }
  if (!is_finalized_) {
    refuse_as(type_ == GANTRY_BACKEND_ENGINEHEUR_DESCRIPTOR ? GANTRY_STATUS_BAD_PARAM_NOT_FINALIZED
                                                            : GANTRY_STATUS_NOT_INITIALIZED,
              of.text, " cannot be got from ", name_of(type_), " that is not finalized");
  }
  if (!has(of.name) && !results_.contains(of.name)) results_[of.name] = result(of.name).value_or(attribute_value{});
  write_elements(of, (has(of.name) ? given_ : results_).at(of.name), requested, count, elements);
}

const attribute_value& descriptor::operator[](attribute_name name) const {
  static const auto& nothing = *new attribute_value;
  const auto found = given_.find(name);
  return found != given_.end() ? found->second : nothing;
}

std::int64_t descriptor::integer(attribute_name name, std::int64_t otherwise) const {
  return has(name) ? (*this)[name].integers.at(0) : otherwise;
}

std::optional<float> descriptor::real(attribute_name name) const {
  return has(name) ? std::optional(static_cast<float>((*this)[name].reals.at(0))) : std::nullopt;
}

std::shared_ptr<handle_state> descriptor::handle(attribute_name name) const {
  return handles().find(row_of(name).text, std::bit_cast<gantryHandle_t>(integer(name)));
}

}  // namespace gantry::detail::backend
