#include "bindings/backend/planning/operation_graph.hpp"

#include <algorithm>

#include "bindings/backend/descriptors.hpp"

namespace gantry::detail::backend {
namespace {

constexpr std::size_t most_operands = 1'000'000;

const tensor_facts& facts_of(const std::shared_ptr<descriptor>& tensor) {
  return static_cast<const tensor_descriptor&>(*tensor).facts();
}

bool agree(const tensor_facts& a, const tensor_facts& b) {
  const bool have_one_layout =
      a.layout && b.layout ? a.layout->shape() == b.layout->shape() && a.layout->strides() == b.layout->strides()
                           : a.layout.has_value() == b.layout.has_value();
  return have_one_layout && a.type == b.type && a.is_virtual == b.is_virtual;
}

std::vector<graph_tensor> tensors_of(const descriptor_list& operations) {
  std::map<std::int64_t, const tensor_facts*> by_id;
  std::size_t operands = 0;
  for (const auto& operation : operations) {
    for (const auto& [name, value] : operation->attributes()) {
      operands += value.children.size();
      if (operands > most_operands) bad_param("the operations exceed the limit of ", most_operands, " operands in all");
      for (const auto& tensor : value.children) {
        const tensor_facts& facts = facts_of(tensor);
        if (!agree(facts, *by_id.try_emplace(facts.id, &facts).first->second))
          bad_param("two different tensors have the id ", facts.id, "; give each its own");
      }
    }
  }
  std::vector<graph_tensor> tensors;
  tensors.reserve(by_id.size());
  for (const auto& [id, facts] : by_id) tensors.push_back({*facts});
  return tensors;
}

/// Finds each tensor's producer, and returns for each node those that it must follow.
std::vector<std::vector<int>> connect(const std::vector<node>& nodes, std::vector<graph_tensor>& tensors) {
  for (const node& each : nodes) {
    for (const auto& [name, role, index] : each.ports) {
      graph_tensor& tensor = tensors[index];
      if (role == port_role::reads) ++tensor.readers;
      if (role == port_role::updates) tensor.is_updated = true;
      if (role != port_role::writes) continue;
      if (tensor.producer != graph_tensor::none)
        bad_param(tensor.label(), " is written twice, by ", nodes[tensor.producer].label(), " and by ", each.label());
      tensor.producer = each.index;
    }
  }

  std::vector<std::vector<int>> earlier(nodes.size());
  std::vector<int> last_user(tensors.size(), graph_tensor::none);
  for (const node& each : nodes) {
    for (const auto& [name, role, index] : each.ports) {
      const graph_tensor& tensor = tensors[index];
      if (role == port_role::writes) continue;
      if (tensor.producer != graph_tensor::none) earlier[each.index].push_back(tensor.producer);
      if (!tensor.is_updated) continue;
      if (last_user[index] == each.index)
        bad_param(each.label(), " takes ", tensor.label(), " twice, which is updated in place");
      if (last_user[index] != graph_tensor::none) earlier[each.index].push_back(last_user[index]);
      last_user[index] = each.index;
    }
  }
  return earlier;
}

/// A variance is a small difference of large sums. So virtual sums that only batch norm's two steps see are kept in
/// f64.
void widen_private_sums(const std::vector<node>& nodes, std::vector<graph_tensor>& tensors) {
  std::vector<bool> is_seen(tensors.size());
  for (const node& each : nodes) {
    for (const auto& [name, role, index] : each.ports) {
      if (name != attribute::SUM && name != attribute::SQUARE_SUM) is_seen[index] = true;
    }
  }
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    graph_tensor& tensor = tensors[index];
    if (is_seen[index] || !tensor.is_virtual) continue;
    tensor.type = data_type::f64;
    if (tensor.layout) tensor.layout = {tensor.type, tensor.layout->shape(), tensor.layout->strides()};
  }
}

/// This sorts depth first, on a stack of its own, because a chain may be 100,000 operations long.
std::vector<int> sorted(const std::vector<node>& nodes, const std::vector<std::vector<int>>& earlier) {
  enum class progress : char { unseen, open, done };
  std::vector<progress> state(nodes.size());
  std::vector<int> order;
  std::vector<std::pair<int, std::size_t>> path;
  const auto visit = [&](int index) {
    if (state[index] == progress::open)
      bad_param("the graph has a cycle: ", nodes[index].label(), " needs its own result");
    if (state[index] == progress::done) return;
    state[index] = progress::open;
    path.emplace_back(index, 0);
  };
  for (const node& listed : nodes) {
    for (visit(listed.index); !path.empty();) {
      auto& [index, next] = path.back();
      if (next < earlier[index].size()) {
        visit(earlier[index][next++]);
        continue;
      }
      state[index] = progress::done;
      order.push_back(index);
      path.pop_back();
    }
  }
  return order;
}

}  // namespace

std::string tensor_facts::label() const { return concatenate("tensor ", id, name.empty() ? "" : " (" + name + ")"); }

int node::tensor(attribute_name name) const {
  const auto found = std::ranges::find(ports, name, &port::name);
  return found != ports.end() ? found->tensor : graph_tensor::none;
}

std::string node::label() const {
  return concatenate("operation ", index, " (",
                     given->has(attribute::NAME) ? (*given)[attribute::NAME].bytes : kind->name, ')');
}

const graph_tensor* operation_graph::find(std::int64_t id) const {
  const auto found = std::ranges::lower_bound(tensors, id, {}, &graph_tensor::id);
  return found != tensors.end() && found->id == id ? &*found : nullptr;
}

operation_graph::operation_graph(int ordinal, const descriptor_list& operations)
    : device(ordinal), tensors(tensors_of(operations)) {
  std::vector<node> listed;
  for (const auto& operation : operations) {
    node made{static_cast<int>(listed.size()), operation.get(), &static_cast<operation_descriptor&>(*operation).kind()};
    for (const auto& [name, value] : operation->attributes()) {
      for (const auto& tensor : value.children)
        made.ports.push_back(
            {name, made.kind->role_of(name), static_cast<int>(find(facts_of(tensor).id) - tensors.data())});
    }
    listed.push_back(std::move(made));
  }

  widen_private_sums(listed, tensors);

  std::vector<int> position(listed.size());
  for (const int index : sorted(listed, connect(listed, tensors))) {
    position[index] = static_cast<int>(nodes.size());
    nodes.push_back(listed[index]);
  }

  for (int index = 0; index < std::ssize(tensors); ++index) {
    graph_tensor& tensor = tensors[index];
    if (tensor.producer != graph_tensor::none) {
      tensor.producer = position[tensor.producer];
    } else if (tensor.is_virtual) {
      bad_param(tensor.label(), " is virtual, and no operation writes it");
    } else if (tensor.layout) {
      tensor.placed = operand{{index}, *tensor.layout};
    } else {
      bad_param(tensor.label(), " is an input, and needs GANTRY_ATTR_TENSOR_DIMENSIONS");
    }
  }
}

}  // namespace gantry::detail::backend
