#include "tests/bindings/backend/fuzz/fuzzing.hpp"

#include <gantry/launch.hpp>

#include <algorithm>

namespace gantry::test {

std::vector<std::uint8_t> with_hash(fuzz_input body) {
  std::uint64_t hash = 14695981039346656037U;
  for (const std::uint8_t byte : body) hash = (hash ^ byte) * 1099511628211;
  std::vector<std::uint8_t> whole(body.begin(), body.end());
  for (int i = 0; i < 8; ++i) whole.push_back(hash >> 8 * i);
  return whole;
}

backend::execution_plan load_plan(const backend::handle& on, fuzz_input saved) {
  return backend::execution_plan()
      .set<GANTRY_ATTR_EXECUTION_PLAN_HANDLE>(on)
      .set<GANTRY_ATTR_EXECUTION_PLAN_SAVED>(gantryBackendFlatbufferData_t{saved.data(), saved.size()})
      .finalize();
}

bool is_accepted(gantryStatus_t status) {
  if (status > GANTRY_STATUS_NOT_SUPPORTED && status != GANTRY_STATUS_VERSION_MISMATCH) backend::check(status);
  return status == GANTRY_STATUS_SUCCESS;
}

void exercise(const backend::handle& on, const backend::execution_plan& plan) {
  constexpr std::int64_t most_bytes = 1 << 14;
  const backend::engine engine =
      plan.get<GANTRY_ATTR_EXECUTION_PLAN_ENGINE_CONFIG>().get<GANTRY_ATTR_ENGINECFG_ENGINE>();
  const std::string description = plan.get<GANTRY_ATTR_EXECUTION_PLAN_DESCRIPTION>();
  if (std::ranges::count(engine.get<GANTRY_ATTR_ENGINE_BEHAVIOR_NOTE>(),
                         GANTRY_BEHAVIOR_NOTE_SUPPORTS_EXECUTION_PLAN_SERIALIZATION) > 0) {
    const auto [start, size] = plan.get<GANTRY_ATTR_EXECUTION_PLAN_SAVED>();
    if (load_plan(on, {start, size}).get<GANTRY_ATTR_EXECUTION_PLAN_DESCRIPTION>() != description)
      throw std::logic_error("saving changed this plan: " + description);
  }

  const std::int64_t workspace_bytes = plan.get<GANTRY_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE>();
  if (workspace_bytes > 8 * most_bytes || description.find("wait_for_flag") != std::string::npos) return;
  std::vector<std::int64_t> ids;
  std::vector<void*> pointers;
  std::vector<buffer<std::byte>> memory;
  for (const backend::tensor& each :
       engine.get<GANTRY_ATTR_ENGINE_OPERATION_GRAPH>().get<GANTRY_ATTR_OPERATIONGRAPH_TENSORS>()) {
    const std::int64_t bytes = each.get<GANTRY_ATTR_TENSOR_SIZE_BYTES>().at(0);
    double elements = 1;
    for (const std::int64_t extent : each.get<GANTRY_ATTR_TENSOR_DIMENSIONS>())
      elements *= static_cast<double>(std::max<std::int64_t>(extent, 1));
    if (bytes > most_bytes || elements > most_bytes / 4.0) return;
    ids.push_back(each.get<GANTRY_ATTR_TENSOR_UNIQUE_ID>());
    pointers.push_back(memory.emplace_back(std::vector<std::byte>(bytes)).data());
  }
  const buffer<std::byte> workspace(workspace_bytes);
  backend::execute(on, plan,
                   backend::variant_pack()
                       .set<GANTRY_ATTR_VARIANT_PACK_UNIQUE_IDS>(ids)
                       .set<GANTRY_ATTR_VARIANT_PACK_DATA_POINTERS>(pointers)
                       .set<GANTRY_ATTR_VARIANT_PACK_WORKSPACE>(workspace.data())
                       .finalize());
  stream_ref().wait();
}

void fuzz_loader(fuzz_input input) {
  const backend::handle on;
  std::optional<backend::execution_plan> plan;
  try {
    plan = load_plan(on, with_hash(input));
  } catch (const backend::error& failure) {
    is_accepted(failure.status());
  }
  if (plan) exercise(on, *plan);
}

}  // namespace gantry::test
