// The life cycle that all descriptors share. The table of attributes drives it.
#pragma once

#include <map>
#include <optional>

#include "bindings/backend/attribute_value.hpp"
#include "bindings/backend/registry.hpp"

namespace gantry::detail::backend {

using attribute_map = std::map<attribute_name, attribute_value>;

/// Returns a name such as "an operation graph".
const char* name_of(descriptor_type type);

class descriptor : public std::enable_shared_from_this<descriptor> {
 public:
  static std::shared_ptr<descriptor> create(descriptor_type type);

  descriptor(const descriptor&) = delete;
  descriptor& operator=(const descriptor&) = delete;
  virtual ~descriptor() = default;

  [[nodiscard]] descriptor_type type() const noexcept { return type_; }
  [[nodiscard]] bool is_finalized() const noexcept { return is_finalized_; }

  // `field` is the name of the parameter that the caller passed it in.
  void require_type(const char* field, descriptor_type wanted) const;
  void require_finalized(const char* field, descriptor_type wanted) const;

  /// Returns the table's row for an attribute that this descriptor has.
  [[nodiscard]] attribute_row row(attribute_name name) const;

  void require_settable(const attribute_row& of) const;
  void set(const attribute_row& of, attribute_value value);
  void finalize();
  void get(const attribute_row& of, std::int64_t requested, std::int64_t* count, void* elements);

  // These return what was set. Other descriptors may call them only after this one is finalized.

  [[nodiscard]] const attribute_map& attributes() const noexcept { return given_; }
  [[nodiscard]] bool has(attribute_name name) const { return given_.contains(name); }

  /// Returns an empty value if the attribute was not set.
  [[nodiscard]] const attribute_value& operator[](attribute_name name) const;

  [[nodiscard]] std::int64_t integer(attribute_name name, std::int64_t otherwise = 0) const;
  [[nodiscard]] bool flag(attribute_name name, bool otherwise = false) const {
    return integer(name, otherwise ? 1 : 0) != 0;
  }
  [[nodiscard]] std::optional<float> real(attribute_name name) const;
  [[nodiscard]] std::shared_ptr<handle_state> handle(attribute_name name) const;

  template <class Child>
  [[nodiscard]] Child& child(attribute_name name) const {
    return static_cast<Child&>(*(*this)[name].children.at(0));
  }

 protected:
  explicit descriptor(descriptor_type type) : type_(type) {}

  /// Checks the attributes together, and works out what follows from them. After a failure it may be called again.
  virtual void build() {}

  /// Computes an attribute that is a result. It is called once, when a caller first asks for that attribute.
  [[nodiscard]] virtual std::optional<attribute_value> result(attribute_name /*name*/) { return std::nullopt; }

  [[nodiscard]] virtual bool lists(attribute_name /*name*/) const { return true; }

 private:
  descriptor_type type_;
  std::atomic<bool> is_finalized_ = false;
  std::mutex mutex_;
  attribute_map given_, results_;
};

/// Makes and finalizes a descriptor on the library's own behalf.
template <class Descriptor, class... Arguments>
std::shared_ptr<Descriptor> finalized(const attribute_map& attributes, const Arguments&... arguments) {
  auto made = std::make_shared<Descriptor>(arguments...);
  for (const auto& [name, value] : attributes) made->set(made->row(name), value);
  made->finalize();
  return made;
}

}  // namespace gantry::detail::backend
