// The schema is one table, so it is read and written through FlatBuffers' own classes, and the build needs no flatc.
#include "kernels/backend/saving.hpp"

#include <flatbuffers/flatbuffers.h>

#include <cstring>

#include "kernels/backend/descriptors.hpp"
#include "kernels/backend/migration.hpp"

namespace gantry::detail::backend {
namespace {

static_assert(std::endian::native == std::endian::little, "structs and the hash are copied as they lie");

constexpr std::uint32_t format_version = 2;
constexpr const char* file_identifier = "GNTP";

/// The schema's Descriptor and its Attribute.
struct counted {
  std::int32_t what;
  std::uint32_t count;
};

struct saved_plan {
  std::uint32_t version = format_version;
  std::vector<counted> descriptors, attributes;
  std::vector<std::int64_t> integers;
  std::vector<double> reals;
  std::vector<char> text;

  /// With each list's place in the table.
  template <class Visit>
  void for_each_list(Visit visit) {
    visit(flatbuffers::FieldIndexToOffset(1), descriptors);
    visit(flatbuffers::FieldIndexToOffset(2), attributes);
    visit(flatbuffers::FieldIndexToOffset(3), integers);
    visit(flatbuffers::FieldIndexToOffset(4), reals);
    visit(flatbuffers::FieldIndexToOffset(5), text);
  }
};

const flatbuffers::voffset_t version_field = flatbuffers::FieldIndexToOffset(0);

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
  counted entry{added.type(), 0};
  for (const auto& [name, value] : added.attributes()) {
    const attribute_type type = row_of(name).type;
    if (type == GANTRY_TYPE_HANDLE) continue;
    ++entry.count;
    plan.attributes.push_back({name, static_cast<std::uint32_t>(count_of(type, value))});
    plan.integers.insert(plan.integers.end(), value.integers.begin(), value.integers.end());
    plan.reals.insert(plan.reals.end(), value.reals.begin(), value.reals.end());
    plan.text.insert(plan.text.end(), value.bytes.begin(), value.bytes.end());
    for (const auto& child : value.children) plan.integers.push_back(indices.at(child.get()));
  }
  plan.descriptors.push_back(entry);
  return indices[&added] = std::ssize(plan.descriptors) - 1;
}

class replay {
 public:
  replay(const saved_plan& plan, const attribute_value& handle)
      : attributes_(plan.attributes), integers_(plan.integers), reals_(plan.reals), text_(plan.text) {
    std::bitset<GANTRY_BACKEND_VARIANT_PACK_DESCRIPTOR + 1> seen;
    for (const auto [what, count] : plan.descriptors) {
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
      for (const counted& attribute : take(attributes_, count)) {
        const attribute_row row = next->row(static_cast<attribute_name>(attribute.what));
        given[row.name] = take_value(row, attribute.count);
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
      const std::span<const char> text = take(text_, count);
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

  std::span<const counted> attributes_;
  std::span<const std::int64_t> integers_;
  std::span<const double> reals_;
  std::span<const char> text_;
  descriptor_list made_;
};

// From lists to bytes, and back.

std::string encoded(saved_plan plan) {
  flatbuffers::FlatBufferBuilder builder;
  std::vector<std::pair<flatbuffers::voffset_t, flatbuffers::Offset<void>>> lists;
  plan.for_each_list([&]<class T>(flatbuffers::voffset_t field, const std::vector<T>& list) {
    builder.ForceVectorAlignment(list.size(), sizeof(T), alignof(T));
    if constexpr (std::is_class_v<T>) {
      lists.emplace_back(field, builder.CreateVectorOfStructs(list).Union());
    } else {
      lists.emplace_back(field, builder.CreateVector(list).Union());
    }
  });
  const flatbuffers::uoffset_t start = builder.StartTable();
  builder.AddElement<std::uint32_t>(version_field, format_version, 0);
  for (const auto& [field, offset] : lists) builder.AddOffset(field, offset);
  builder.Finish(flatbuffers::Offset<void>(builder.EndTable(start)), file_identifier);

  std::string bytes(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
  const auto hash = std::bit_cast<std::array<char, 8>>(hash_of(bytes));
  return bytes.append(hash.data(), hash.size());
}

/// What every version has.
struct versioned_table : flatbuffers::Table {
  bool Verify(flatbuffers::Verifier& verifier) const {
    return VerifyTableStart(verifier) && VerifyField<std::uint32_t>(verifier, version_field, 4) && verifier.EndTable();
  }
};

saved_plan decoded(const std::string& bytes) {
  constexpr std::size_t shortest = 24;
  if (bytes.size() < shortest || !flatbuffers::BufferHasIdentifier(bytes.data(), file_identifier))
    bad_param("these ", bytes.size(), " bytes are not a saved plan");
  std::uint64_t hash = 0;
  const std::size_t size = bytes.size() - sizeof hash;
  std::memcpy(&hash, bytes.data() + size, sizeof hash);
  if (hash != hash_of({bytes.data(), size})) damaged("its hash does not match, so it has been cut or altered");

  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()), size);
  if (!verifier.VerifyBuffer<versioned_table>(file_identifier)) damaged("FlatBuffers' verifier refuses it");
  const auto* table = flatbuffers::GetRoot<versioned_table>(bytes.data());
  saved_plan plan{.version = table->GetField<std::uint32_t>(version_field, 0)};
  if (plan.version < 1 || plan.version > format_version)
    refuse_as(GANTRY_STATUS_VERSION_MISMATCH, "the saved plan is of version ", plan.version,
              ", and this Gantry reads versions 1 to ", format_version);
  plan.for_each_list([&]<class T>(flatbuffers::voffset_t field, std::vector<T>& list) {
    if (!table->VerifyOffsetRequired(verifier, field)) damaged("FlatBuffers' verifier refuses a field");
    const auto* stored = table->GetPointer<const flatbuffers::Vector<T>*>(field);
    if (stored == nullptr || !verifier.VerifyVector(stored)) damaged("FlatBuffers' verifier refuses a list");
    list.resize(stored->size());
    if (!list.empty()) std::memcpy(list.data(), stored->Data(), list.size() * sizeof(T));  // It may not be aligned.
  });
  return plan;
}

}  // namespace

const bool can_save = true;

std::string save(const descriptor& config) {
  saved_plan plan;
  std::map<const descriptor*, std::int64_t> indices;
  add_to(plan, config, indices);
  std::string bytes = encoded(std::move(plan));
  if (bytes.size() > most_saved_bytes)
    refuse_as(GANTRY_STATUS_NOT_SUPPORTED, "the plan takes ", bytes.size(), " bytes, past the limit of 256 MiB");
  return bytes;
}

std::shared_ptr<descriptor> load(const std::string& bytes, const attribute_value& handle) {
  return replay(decoded(bytes), handle).config();
}

}  // namespace gantry::detail::backend
