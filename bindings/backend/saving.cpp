
#include "bindings/backend/saving.hpp"

#include <saved_plan_generated.h>

#include <cstring>

#include "bindings/backend/descriptors.hpp"

namespace gantry::detail::backend {
namespace {

static_assert(std::endian::native == std::endian::little, "structs and the hash are copied as they lie");

constexpr std::uint32_t format_version = 2;
struct saved_plan {
  std::uint32_t version = format_version;
  std::vector<saved::Descriptor> descriptors;
  std::vector<saved::Attribute> attributes;
  std::vector<std::int64_t> integers;
  std::vector<double> reals;
  std::vector<std::uint8_t> text;
};

std::uint64_t hash_of(std::string_view bytes) {
  std::uint64_t hash = 0xCBF2'9CE4'8422'2325;
  for (const char byte : bytes) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 0x100'0000'01B3;
  return hash;
}

template <class... Parts>
[[noreturn]] void damaged(const Parts&... parts) {
  bad_param("the saved plan is damaged: ", parts...);
}

// From descriptors to lists, and back.

std::int64_t add_to(saved_plan& plan, const descriptor& added, std::map<const descriptor*, std::int64_t>& indices) {
  if (const auto known = indices.find(&added); known != indices.end()) return known->second;
  for (const auto& [name, value] : added.attributes()) {
    for (const auto& child : value.children) add_to(plan, *child, indices);
  }
  std::uint32_t attributes = 0;
  for (const auto& [name, value] : added.attributes()) {
    const attribute_type type = row_of(name).type;
    if (type == GANTRY_TYPE_HANDLE) continue;
    ++attributes;
    plan.attributes.emplace_back(name, static_cast<std::uint32_t>(count_of(type, value)));
    plan.integers.insert(plan.integers.end(), value.integers.begin(), value.integers.end());
    plan.reals.insert(plan.reals.end(), value.reals.begin(), value.reals.end());
    plan.text.insert(plan.text.end(), value.bytes.begin(), value.bytes.end());
    for (const auto& child : value.children) plan.integers.push_back(indices.at(child.get()));
  }
  plan.descriptors.emplace_back(added.type(), attributes);
  return indices[&added] = std::ssize(plan.descriptors) - 1;
}

class replay {
 public:
  replay(const saved_plan& plan, const attribute_value& handle)
      : attributes_(plan.attributes), integers_(plan.integers), reals_(plan.reals), text_(plan.text) {
    std::bitset<GANTRY_BACKEND_VARIANT_PACK_DESCRIPTOR + 1> seen;
    for (const saved::Descriptor& each : plan.descriptors) {
      const std::int32_t what = each.type();
      const auto type = static_cast<descriptor_type>(what);
      const bool may_repeat = type == GANTRY_BACKEND_TENSOR_DESCRIPTOR || type == GANTRY_BACKEND_OPERATION_DESCRIPTOR ||
                              type == GANTRY_BACKEND_KNOB_DESCRIPTOR;
      const bool is_config = type == GANTRY_BACKEND_ENGINECFG_DESCRIPTOR,
                 is_graph = type == GANTRY_BACKEND_OPERATIONGRAPH_DESCRIPTOR;
      const bool is_single = is_config || is_graph || type == GANTRY_BACKEND_ENGINE_DESCRIPTOR;
      if (!may_repeat && (!is_single || seen[type])) damaged("descriptor ", made_.size(), " may not be of type ", what);
      seen.set(type);

      const auto next = is_config ? std::make_shared<config_descriptor>(config_descriptor::origin{.was_saved = true})
                                  : descriptor::create(type);
      if (is_graph) next->set(next->row(GANTRY_ATTR_OPERATIONGRAPH_HANDLE), handle);
      attribute_map given;
      for (const saved::Attribute& attribute : take(attributes_, each.attributes())) {
        const attribute_row row = next->row(static_cast<attribute_name>(attribute.name()));
        given[row.name] = take_value(row, attribute.count());
      }
      if (plan.version == 1) migrate_from_version_1(given);
      for (auto& [name, value] : given) next->set(next->row(name), std::move(value));
      next->finalize();
      made_.push_back(next);
    }
    if (made_.empty() || made_.back()->type() != GANTRY_BACKEND_ENGINECFG_DESCRIPTOR)
      damaged("it does not end with an engine config");
  }

  [[nodiscard]] const std::shared_ptr<descriptor>& config() const { return made_.back(); }

 private:
  template <class T>
  static std::span<const T> take(std::span<const T>& left, std::size_t count) {
    if (count > left.size()) damaged("a list ends early");
    return std::exchange(left, left.subspan(count)).first(count);
  }

  attribute_value take_value(const attribute_row& row, std::size_t count) {
    attribute_value value;
    if (row.type == GANTRY_TYPE_HANDLE) damaged("it holds a handle");
    if (row.type == GANTRY_TYPE_CHAR) {
      const std::span<const std::uint8_t> text = take(text_, count);
      value.bytes.assign(text.begin(), std::ranges::find(text, '\0'));
    } else if (row.type == GANTRY_TYPE_FLOAT || row.type == GANTRY_TYPE_DOUBLE) {
      std::ranges::copy(take(reals_, count), std::back_inserter(value.reals));
    } else if (row.type != GANTRY_TYPE_BACKEND_DESCRIPTOR) {
      std::ranges::copy(take(integers_, row.type == GANTRY_TYPE_FRACTION ? 2 * count : count),
                        std::back_inserter(value.integers));
    } else {
      for (const std::int64_t index : take(integers_, count)) {
        if (index < 0 || index >= std::ssize(made_)) damaged("descriptor ", made_.size(), " refers to ", index);
        value.children.push_back(made_[index]);
      }
    }
    return value;
  }

  std::span<const saved::Attribute> attributes_;
  std::span<const std::int64_t> integers_;
  std::span<const double> reals_;
  std::span<const std::uint8_t> text_;
  descriptor_list made_;
};

// From lists to bytes, and back.

std::string encoded(const saved_plan& plan) {
  flatbuffers::FlatBufferBuilder builder;
  saved::FinishSavedPlanBuffer(
      builder, saved::CreateSavedPlanDirect(builder, plan.version, &plan.descriptors, &plan.attributes, &plan.integers,
                                            &plan.reals, &plan.text));

  std::string bytes(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
  const auto hash = std::bit_cast<std::array<char, 8>>(hash_of(bytes));
  return bytes.append(hash.data(), hash.size());
}

/// The verifier does not check that a list's elements are aligned, so they are copied as bytes.
template <class T, class Stored>
std::vector<T> copied(const Stored* list) {
  std::vector<T> elements(list->size());
  if (!elements.empty()) std::memcpy(static_cast<void*>(elements.data()), list->Data(), elements.size() * sizeof(T));
  return elements;
}

saved_plan decoded(const std::string& bytes) {
  constexpr std::size_t shortest = 24;
  if (bytes.size() < shortest || !saved::SavedPlanBufferHasIdentifier(bytes.data()))
    bad_param("these ", bytes.size(), " bytes are not a saved plan");
  std::uint64_t hash = 0;
  const std::size_t size = bytes.size() - sizeof hash;
  std::memcpy(&hash, bytes.data() + size, sizeof hash);
  if (hash != hash_of({bytes.data(), size})) damaged("its hash does not match, so it has been cut or altered");

  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()), size);
  if (!verifier.VerifyBuffer<saved::AnyVersion>(nullptr)) damaged("FlatBuffers' verifier refuses it");
  const std::uint32_t version = flatbuffers::GetRoot<saved::AnyVersion>(bytes.data())->version();
  if (version < 1 || version > format_version)
    refuse_as(GANTRY_STATUS_VERSION_MISMATCH, "the saved plan is of version ", version,
              ", and this Gantry reads versions 1 to ", format_version);

  if (!saved::VerifySavedPlanBuffer(verifier)) damaged("FlatBuffers' verifier refuses a list");
  const saved::SavedPlan& table = *saved::GetSavedPlan(bytes.data());
  return {version,
          copied<saved::Descriptor>(table.descriptors()),
          copied<saved::Attribute>(table.attributes()),
          copied<std::int64_t>(table.integers()),
          copied<double>(table.reals()),
          copied<std::uint8_t>(table.text())};
}

}  // namespace

const bool can_save = true;

std::string save(const descriptor& config) {
  saved_plan plan;
  std::map<const descriptor*, std::int64_t> indices;
  add_to(plan, config, indices);
  std::string bytes = encoded(plan);
  if (bytes.size() > most_saved_bytes)
    refuse_as(GANTRY_STATUS_NOT_SUPPORTED, "the plan takes ", bytes.size(), " bytes, past the limit of 256 MiB");
  return bytes;
}

std::shared_ptr<descriptor> load(const std::string& bytes, const attribute_value& handle) {
  return replay(decoded(bytes), handle).config();
}

}  // namespace gantry::detail::backend
