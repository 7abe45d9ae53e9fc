// Runs a program. Nothing here allocates, except to report a failure or to describe the launches.

#include <set>

#include "bindings/backend/planning/program.hpp"
#include "kernels/planning/overlap.hpp"
#include "launch/core/hints.hpp"
#include "launch/core/reporting.hpp"

namespace gantry::detail::backend {
namespace {

std::uintptr_t bytes_in(const graph_tensor& tensor) { return tensor.inferred().layout.size_bytes(); }

}  // namespace

class program::memory final : public run_memory {
 public:
  memory(const program& of, const stage& running, const variant_pack& pack) : of_(of), running_(running), pack_(pack) {}

  void* operator[](const std::optional<place>& at) const override {
    if (!at) return nullptr;
    // An empty tensor may have no address, but a plan refuses a null pointer.
    constexpr std::uintptr_t never_read = 256;
    const std::uintptr_t start = start_of(at->tensor);
    return std::bit_cast<void*>(start == 0 ? never_read : start + at->first_byte);
  }

 private:
  [[nodiscard]] std::uintptr_t start_of(int index) const {
    if (index == place::own_memory) return pack_.workspace + running_.own_offset;
    const graph_tensor& tensor = of_.graph_->tensors[index];
    if (bytes_in(tensor) == 0) return 0;
    return tensor.is_virtual ? pack_.workspace + of_.lifetimes_.at(index).offset : pack_.find(tensor.id)->address;
  }

  const program& of_;
  const stage& running_;
  const variant_pack& pack_;
};

void program::run(stream_ref stream, const variant_pack& pack) const {
  for (const stage& each : stages_) {
    const memory addresses(*this, each, pack);
    config hints = each.hints;
    if (each.window) hints = hints.with(window_on(*each.window, addresses[place{*each.window}]));
    auto* workspace = static_cast<std::byte*>(addresses[place{place::own_memory, each.temporary_bytes}]);
    const context on(stream, hints, {workspace, static_cast<std::size_t>(each.workspace_bytes)});
    for (const step& one : each.steps) one.run(on, addresses);
  }
}

void program::check(const variant_pack& pack) const {
  if (workspace_bytes_ > 0) {
    if (pack.workspace == 0) {
      refuse_as(GANTRY_STATUS_BAD_PARAM_NULL_POINTER, "the plan needs ", workspace_bytes_,
                " bytes of workspace, and GANTRY_ATTR_VARIANT_PACK_WORKSPACE is null");
    }
    if (const std::int64_t given = pack.workspace_bytes.value_or(workspace_bytes_); given < workspace_bytes_)
      refuse_as(GANTRY_STATUS_BAD_PARAM_SIZE_INSUFFICIENT, "the workspace has ", given, " bytes, and the plan needs ",
                workspace_bytes_);
    if (pack.workspace % 16 != 0) bad_param("the workspace is not aligned to 16 bytes");
  }
  for (const graph_tensor& tensor : graph_->tensors) {
    if (tensor.is_virtual) continue;
    const variant_pack::binding* bound = pack.find(tensor.id);
    if (bound == nullptr) bad_param("the variant pack lacks ", tensor.label());
    if (bytes_in(tensor) == 0) continue;
    const std::uintptr_t start = bound->address, element_bytes = std::max(bits_of(tensor.type) / 8, 1);
    if (start == 0) refuse_as(GANTRY_STATUS_BAD_PARAM_NULL_POINTER, "the pointer to ", tensor.label(), " is null");
    if (start % element_bytes != 0)
      bad_param("the pointer to ", tensor.label(), " is not aligned to the ", element_bytes, " bytes of an element");
    if (workspace_bytes_ > 0 && start < pack.workspace + workspace_bytes_ && pack.workspace < start + bytes_in(tensor))
      bad_param(tensor.label(), " overlaps the ", workspace_bytes_, " bytes of workspace");
  }
  for (const stage& each : stages_) {
    if (!each.window) continue;
    const graph_tensor& tensor = graph_->tensors[*each.window];
    if (!platform::is_known_memory(std::bit_cast<void*>(pack.find(tensor.id)->address)))
      bad_param("the pointer to ", tensor.label(), " is not device memory");
  }
  check_overlaps(pack);
}

/// Sweeps over the tensors by address, and looks closer only where two spans meet. An output may overlap nothing,
/// except an input that it is allowed to replace.
void program::check_overlaps(const variant_pack& pack) const {
  const std::vector<variant_pack::binding>& all = pack.by_address();
  const auto tensor_of = [&](const variant_pack::binding& bound) {
    const graph_tensor* tensor = graph_->find(bound.id);
    return tensor != nullptr && !tensor->is_virtual ? tensor : nullptr;
  };
  const auto is_written = [&](const variant_pack::binding& bound) {
    return tensor_of(bound) != nullptr && tensor_of(bound)->is_written();
  };
  const auto memory_of = [](const graph_tensor& tensor, std::uintptr_t address) {
    return operand_memory("", tensor.inferred().layout).at(std::bit_cast<void*>(address));
  };

  auto next_written = all.begin();
  for (auto own = all.begin(); own != all.end(); ++own) {
    if (next_written <= own) next_written = std::find_if(own + 1, all.end(), is_written);
    const graph_tensor* const a = tensor_of(*own);
    if (a == nullptr) continue;
    const std::uintptr_t end = own->address + bytes_in(*a);
    for (auto later = a->is_written() ? own + 1 : next_written; later != all.end() && later->address < end; ++later) {
      const graph_tensor* const b = tensor_of(*later);
      if (b == nullptr || (!a->is_written() && !b->is_written())) continue;
      if (later->address == own->address && (can_replace(*a, *b) || can_replace(*b, *a))) continue;
      if (!overlap(memory_of(*a, own->address), memory_of(*b, later->address))) continue;
      bad_param(b->label(), " and ", a->label(), " overlap, and the graph writes to ",
                (b->is_written() ? b : a)->label(), "; give it memory of its own");
    }
  }
}

bool program::can_replace(const graph_tensor& output, const graph_tensor& input) const {
  const auto index_of = [&](const graph_tensor& tensor) { return static_cast<int>(&tensor - graph_->tensors.data()); };
  const auto written = lifetimes_.find(index_of(output)), read = lifetimes_.find(index_of(input));
  if (written == lifetimes_.end() || read == lifetimes_.end() || input.is_written() || input.has_views) return false;
  if (output.producer == graph_tensor::none) return false;
  if (written->second.first != read->second.last) return written->second.first > read->second.last;

  const node& origin = stages_[written->second.first].origin;
  const tensor_layout &to = output.inferred().layout, &from = input.inferred().layout;
  const auto is_one_of = [&](const graph_tensor& tensor, std::initializer_list<attribute_name> names) {
    return std::ranges::any_of(names, [&](attribute_name name) { return origin.tensor(name) == index_of(tensor); });
  };
  using namespace attribute;
  return origin.kind->works_in_place && is_one_of(output, {Y, DX, SUM}) && is_one_of(input, {X, B, DY}) &&
         bits_of(to.type()) == bits_of(from.type()) && to.shape() == from.shape() && to.strides() == from.strides();
}

access_window program::window_on(int tensor, const void* address) const {
  const device_capabilities& device = capabilities(graph_->device);
  const std::int64_t bytes = std::min<std::int64_t>(
      bytes_in(graph_->tensors[tensor]), device.max_window_bytes > 0 ? device.max_window_bytes : largest_window_bytes);
  // A window that is larger than the reservation would make persisting lines evict one another.
  return {address, bytes,
          std::min(1.0f, static_cast<float>(device.max_persisting_l2_bytes) / static_cast<float>(bytes))};
}

std::int64_t program::window_bytes() const {
  std::set<int> tensors;
  std::int64_t bytes = 0;
  for (const stage& each : stages_) {
    if (each.window && tensors.insert(*each.window).second) bytes += window_on(*each.window, nullptr).bytes;
  }
  return bytes;
}

std::vector<launch_report> program::launches_of(const stage& one) const {
  const config hints = one.window ? one.hints.with(window_on(*one.window, nullptr)) : one.hints;
  const std::vector<launch_report::entry> entries = report_options(hints, named_subject("the plan", graph_->device));
  std::vector<launch_report> reports;
  for (const step& each : one.steps) {
    for (launch_report& report : each.launches()) {
      report.entries.insert(report.entries.end(), entries.begin(), entries.end());
      reports.push_back(std::move(report));
    }
  }
  return reports;
}

}  // namespace gantry::detail::backend
