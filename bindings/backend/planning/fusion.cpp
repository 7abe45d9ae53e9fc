// Fuses neighbouring operations. A fused node is its main operation with more ports. It takes the place of one of its
// parts, and the other parts are removed.

#include "bindings/backend/planning/operation_graph.hpp"

namespace gantry::detail::backend {
namespace {

using namespace attribute;
using dnn::activation_function;

constexpr int none = graph_tensor::none;

bool is_mode(const node& of, gantryPointwiseMode_t mode) { return of.given->integer(POINTWISE_MODE) == mode; }

activation_function activation_of(const node& of) {
  const descriptor& given = *of.given;
  if (is_mode(of, GANTRY_POINTWISE_RELU_FWD) && !given.has(ALPHA) && !given.has(LOWER) && !given.has(UPPER))
    return activation_function::relu;
  if (is_mode(of, GANTRY_POINTWISE_SWISH_FWD) && given.real(given.has(ALPHA) ? ALPHA : BETA).value_or(1) == 1)
    return activation_function::swish;
  if (is_mode(of, GANTRY_POINTWISE_GELU_FWD)) return activation_function::gelu_erf;
  if (is_mode(of, GANTRY_POINTWISE_GELU_APPROX_TANH_FWD)) return activation_function::gelu_tanh;
  return activation_function::none;
}

/// Returns whether the bias broadcasts to the image as one number for each channel.
bool follows_channels(const dimensions& bias, const dimensions& image) {
  const int channel_axis = bias.size() - image.size() + 1;
  for (int axis = 0; axis < bias.size(); ++axis) {
    if (bias[axis] != (axis == channel_axis ? image[1] : 1)) return false;
  }
  return channel_axis >= 0;
}

void connect(node& of, attribute_name name, port_role role, int tensor) {
  std::erase_if(of.ports, [&](const port& each) { return each.name == name; });
  of.ports.push_back({name, role, tensor});
}

class fuser {
 public:
  explicit fuser(const operation_graph& graph)
      : graph_(graph), slots_(graph.nodes.begin(), graph.nodes.end()), last_reader_(graph.tensors.size(), none) {
    int epoch = 0;
    for (int at = 0; at < std::ssize(graph.nodes); ++at) {
      for (const port& each : graph.nodes[at].ports) {
        if (each.role == port_role::reads) last_reader_[each.tensor] = at;
        if (each.role == port_role::updates) ++epoch;
      }
      epochs_.push_back(epoch);
    }
  }

  std::vector<node> run() && {
    // A residual could also become a GEMM's bias, but fusing it into the norm is cheaper.
    for (int at = 0; at < std::ssize(slots_); ++at) try_residual(at);
    for (int at = 0; at < std::ssize(slots_); ++at) try_epilogue(at);
    std::vector<node> nodes;
    for (std::optional<node>& slot : slots_) {
      if (slot) nodes.push_back(std::move(*slot));
    }
    return nodes;
  }

 private:
  [[nodiscard]] const dimensions& shape_of(int tensor) const { return graph_.tensors[tensor].inferred().shape(); }

  /// Nothing moves past a signal, or past any other update in place.
  [[nodiscard]] bool can_join(int at, int other) const {
    if (other == none || epochs_[at] != epochs_[other]) return false;
    const std::optional<node>& slot = slots_[other];
    return slot && slot->parts.empty();
  }

  /// Returns the only operation that reads this result of the node at `at`, if there is exactly one.
  [[nodiscard]] int sole_reader(int at, int tensor) const {
    const graph_tensor& result = graph_.tensors[tensor];
    return result.is_virtual && result.readers == 1 && can_join(at, last_reader_[tensor]) ? last_reader_[tensor] : none;
  }

  void replace(int at, node fused) {
    for (const int part : fused.parts) slots_[part].reset();
    slots_[at] = std::move(fused);
  }

  /// The fused norm takes the place of the addition, because other operations may read the sum before the norm would
  /// have run.
  void try_residual(int at) {
    const node& norm = graph_.nodes[at];
    if (norm.kind->type != GANTRY_OPERATION_RMS_NORM) return;
    const int sum = norm.tensor(X), gamma = norm.tensor(SCALE), add_at = graph_.tensors[sum].producer;
    if (!can_join(at, add_at) || (gamma != none && graph_.tensors[gamma].producer >= add_at)) return;
    const node& add = graph_.nodes[add_at];
    if (!is_mode(add, GANTRY_POINTWISE_ADD) || graph_.tensors[add.tensor(X)].type != graph_.tensors[sum].type ||
        shape_of(add.tensor(X)) != shape_of(add.tensor(B))) {
      return;
    }
    node fused = norm;
    fused.parts = {add_at, at};
    connect(fused, X, port_role::reads, add.tensor(X));
    connect(fused, B, port_role::reads, add.tensor(B));
    if (sole_reader(add_at, sum) == none) connect(fused, SUM, port_role::writes, sum);
    replace(add_at, std::move(fused));
  }

  /// Returns the tensor that `next` adds to the result, if the GEMM can take it as its bias.
  [[nodiscard]] int bias_in(const node& next, const node& product) const {
    const int result = product.tensor(Y);
    const bool is_matmul = product.kind->type == GANTRY_OPERATION_MATMUL;
    if (product.tensor(BIAS) != none) return none;
    if (next.kind->type == GANTRY_OPERATION_BIAS_ADD) {
      const bool fits = !is_matmul || (shape_of(result).size() == 2 && shape_of(next.tensor(BIAS)).size() == 1);
      return fits && next.tensor(X) == result ? next.tensor(BIAS) : none;
    }
    if (!is_mode(next, GANTRY_POINTWISE_ADD) || shape_of(next.tensor(Y)) != shape_of(result)) return none;
    const int bias = next.tensor(next.tensor(X) == result ? B : X);
    return is_matmul || follows_channels(shape_of(bias), shape_of(result)) ? bias : none;
  }

  /// The fused node takes the place of its last part, where the bias is certain to be ready.
  void try_epilogue(int at) {
    node fused = graph_.nodes[at];
    const gantryOperationType_t type = fused.kind->type;
    if (type != GANTRY_OPERATION_MATMUL && type != GANTRY_OPERATION_CONVOLUTION_FORWARD) return;
    if (fused.given->has(Y_SCALE)) return;  // That scale would be applied after the bias and the activation.
    fused.parts = {at};
    const auto absorb = [&](int next) {
      fused.parts.push_back(next);
      connect(fused, Y, port_role::writes, graph_.nodes[next].tensor(Y));
      return sole_reader(next, fused.tensor(Y));
    };

    int next = sole_reader(at, fused.tensor(Y));
    if (const int bias = next == none ? none : bias_in(graph_.nodes[next], fused); bias != none) {
      connect(fused, BIAS, port_role::reads, bias);
      next = absorb(next);
    }
    if (next != none) fused.activation = activation_of(graph_.nodes[next]);
    if (fused.activation != activation_function::none) absorb(next);
    if (const int last = fused.parts.back(); last != at) replace(last, std::move(fused));
  }

  const operation_graph& graph_;
  std::vector<std::optional<node>> slots_;  ///< One for each of the graph's nodes.
  std::vector<int> last_reader_, epochs_;
};

}  // namespace

std::vector<node> fused_nodes(const operation_graph& graph) { return fuser(graph).run(); }

}  // namespace gantry::detail::backend
