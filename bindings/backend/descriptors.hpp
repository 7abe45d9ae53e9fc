// The nine descriptors, in the order in which a caller builds them.
#pragma once

#include <gantry/launch/scopes.hpp>

#include "bindings/backend/planning/program.hpp"
#include "bindings/backend/saving.hpp"

namespace gantry::detail::backend {

class tensor_descriptor final : public descriptor {
 public:
  tensor_descriptor() : descriptor(GANTRY_BACKEND_TENSOR_DESCRIPTOR) {}

  /// Makes a tensor descriptor that states what the graph has inferred.
  static std::shared_ptr<descriptor> describing(const graph_tensor& tensor);

  [[nodiscard]] const tensor_facts& facts() const noexcept { return facts_; }

 private:
  void build() override;
  std::optional<attribute_value> result(attribute_name name) override;

  tensor_facts facts_;
};

class operation_descriptor final : public descriptor {
 public:
  operation_descriptor() : descriptor(GANTRY_BACKEND_OPERATION_DESCRIPTOR) {}

  [[nodiscard]] const operation_kind& kind() const { return *kind_of(*this); }

 private:
  void build() override { check_attributes(kind(), *this); }
  [[nodiscard]] bool lists(attribute_name name) const override { return kind_of(*this) == nullptr || kind().has(name); }
};

class graph_descriptor final : public descriptor {
 public:
  graph_descriptor() : descriptor(GANTRY_BACKEND_OPERATIONGRAPH_DESCRIPTOR) {}

  [[nodiscard]] const operation_graph& graph() const noexcept { return *graph_; }
  [[nodiscard]] std::span<const node> nodes_of(int engine) const;

  /// Returns the engine's program with no knob set. Engines that come to the same launches share one.
  [[nodiscard]] std::shared_ptr<const program> program_of(int engine);

 private:
  void build() override;
  std::optional<attribute_value> result(attribute_name name) override;

  std::unique_ptr<operation_graph> graph_;
  std::vector<node> fused_;
  std::recursive_mutex programs_mutex_;
  std::array<std::shared_ptr<const program>, engine_styles.size()> programs_;
};

class heuristic_descriptor final : public descriptor {
 public:
  heuristic_descriptor() : descriptor(GANTRY_BACKEND_ENGINEHEUR_DESCRIPTOR) {}

 private:
  void build() override;
  std::optional<attribute_value> result(attribute_name name) override;

  descriptor_list results_;
};

class engine_descriptor final : public descriptor {
 public:
  engine_descriptor() : descriptor(GANTRY_BACKEND_ENGINE_DESCRIPTOR) {}

  [[nodiscard]] graph_descriptor& graph() const { return child<graph_descriptor>(GANTRY_ATTR_ENGINE_OPERATION_GRAPH); }
  [[nodiscard]] int index() const { return static_cast<int>(integer(GANTRY_ATTR_ENGINE_GLOBAL_INDEX)); }

 private:
  void build() override;
  std::optional<attribute_value> result(attribute_name name) override;
};

/// Returns the notes of an engine that runs this program.
traits notes_of(const program& planned);

class knob_descriptor final : public descriptor {
 public:
  explicit knob_descriptor(std::vector<std::int64_t> choices = {})
      : descriptor(GANTRY_BACKEND_KNOB_DESCRIPTOR), choices_(std::move(choices)) {}

  static std::shared_ptr<descriptor> make(const knob_choice& knob, std::int64_t value,
                                          const std::vector<std::int64_t>& choices = {});

  [[nodiscard]] knob_choice choice() const;

 private:
  void build() override;
  std::optional<attribute_value> result(attribute_name name) override;

  std::vector<std::int64_t> choices_;
};

class config_descriptor final : public descriptor {
 public:
  struct origin {
    std::optional<double> microseconds;
    /// A saved config may come from another device, so a knob that no kernel takes is skipped instead of refused.
    bool was_saved;
  };

  explicit config_descriptor(const origin& from = {})
      : descriptor(GANTRY_BACKEND_ENGINECFG_DESCRIPTOR), origin_(from) {}

  [[nodiscard]] engine_descriptor& engine() const { return child<engine_descriptor>(GANTRY_ATTR_ENGINECFG_ENGINE); }
  [[nodiscard]] const program& planned() const noexcept { return *program_; }

 private:
  void build() override;
  std::optional<attribute_value> result(attribute_name name) override;

  origin origin_;
  std::shared_ptr<const program> program_;
};

class plan_descriptor final : public descriptor {
 public:
  plan_descriptor() : descriptor(GANTRY_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {}

  void execute(const handle_state& on, const variant_pack& pack) const;

 private:
  void build() override;
  std::optional<attribute_value> result(attribute_name name) override;
  [[nodiscard]] std::string description() const;

  std::shared_ptr<config_descriptor> config_;
  int device_ = 0;
  std::optional<scoped_l2_reservation> reservation_;
};

class pack_descriptor final : public descriptor {
 public:
  pack_descriptor() : descriptor(GANTRY_BACKEND_VARIANT_PACK_DESCRIPTOR) {}

  [[nodiscard]] const variant_pack& pack() const noexcept { return pack_; }

 private:
  void build() override;

  variant_pack pack_;
};

}  // namespace gantry::detail::backend
