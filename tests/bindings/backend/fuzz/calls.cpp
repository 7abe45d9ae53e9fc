// Single calls with any arguments, between larger moves that get far enough to plan and run. A byte of 0 picks what is
// most likely to be accepted.
#include <algorithm>
#include <utility>

#include "tests/bindings/backend/fuzz/fuzzing.hpp"

namespace gantry::test {
namespace {

using detail::backend::attribute_row, detail::backend::attribute_rows, detail::backend::row_of;

class caller {
 public:
  explicit caller(fuzz_input input) : left_(input) {}

  caller(const caller&) = delete;
  caller& operator=(const caller&) = delete;

  ~caller() {
    for (gantryBackendDescriptor_t each : tokens_) static_cast<void>(gantryBackendDestroyDescriptor(each));
  }

  void run() {
    while (!left_.empty()) {
      switch (next() % 16) {
        case 8: create(static_cast<gantryBackendDescriptorType_t>(next() % 11)); break;
        case 9:
        case 10: set(any_token(), any_row()); break;
        case 11: is_accepted(gantryBackendFinalize(any_token())); break;
        case 12: get(any_token(), any_row()); break;
        case 13: is_accepted(gantryBackendDestroyDescriptor(any_token())); break;
        case 14: shape_ = any_shape(); break;
        case 15: plan(); break;
        default: add_operation();
      }
    }
    plan();
  }

 private:
  std::uint8_t next() { return left_.empty() ? 0 : std::exchange(left_, left_.subspan(1)).front(); }

  std::int64_t any_integer() {
    constexpr std::int64_t rare[] = {-1,      -2,      16,        32,        33,        64,        257,
                                     1 << 15, 1 << 29, INT32_MAX, 1LL << 32, 1LL << 57, INT64_MAX, INT64_MIN};
    const std::uint8_t byte = next();
    return byte < 200 ? (byte + 1) % 10 : rare[byte % std::size(rare)];
  }

  std::vector<std::int64_t> any_shape() {
    std::vector<std::int64_t> shape((next() + 4) % 7);
    std::ranges::generate(shape, [&] { return any_integer(); });
    return shape;
  }

  gantryBackendDescriptor_t any_token() { return tokens_.rbegin()[next() % tokens_.size()]; }
  attribute_row any_row() { return attribute_rows[next() % std::size(attribute_rows)]; }

  gantryBackendDescriptor_t create(gantryBackendDescriptorType_t type) {
    gantryBackendDescriptor_t made = nullptr;
    is_accepted(gantryBackendCreateDescriptor(type, &made));
    return tokens_.emplace_back(made);
  }

  template <class T>
  static void set(gantryBackendDescriptor_t target, gantryBackendAttributeName_t name, const std::vector<T>& elements,
                  int each = 1) {
    is_accepted(
        gantryBackendSetAttribute(target, name, row_of(name).type, std::ssize(elements) / each, elements.data()));
  }

  template <class T, class Make>
  void set_some(gantryBackendDescriptor_t target, const attribute_row& row, Make make, int each = 1) {
    std::vector<T> elements(each * (row.most > 1 ? (next() + 2) % 5 : 1));
    std::ranges::generate(elements, make);
    set(target, row.name, elements, each);
  }

  void set(gantryBackendDescriptor_t target, const attribute_row& row) {
    constexpr double reals[] = {0.5, 0, 1, -3, 1e30, 1e-30, __builtin_inf(), __builtin_nan("")};
    constexpr std::string_view words[] = {"max", "average",    "linear", "nearest", "sum",
                                          "l2",  "same_upper", "valid",  "ceil",    ""};
    switch (row.type) {
      case GANTRY_TYPE_HEUR_MODE:                           // Measuring would allocate whatever the shapes ask for.
      case GANTRY_TYPE_FLATBUFFER_DATA_STRUCT_EXT: return;  // The other fuzzer's.
      case GANTRY_TYPE_HANDLE: return set(target, row.name, std::vector{on_.get()});
      case GANTRY_TYPE_BACKEND_DESCRIPTOR:
        return set_some<gantryBackendDescriptor_t>(target, row, [&] { return any_token(); });
      case GANTRY_TYPE_FLOAT: return set_some<float>(target, row, [&] { return reals[next() % 8]; });
      case GANTRY_TYPE_DOUBLE: return set_some<double>(target, row, [&] { return reals[next() % 8]; });
      case GANTRY_TYPE_FRACTION: return set_some<std::int64_t>(target, row, [&] { return any_integer(); }, 2);
      case GANTRY_TYPE_VOID_PTR:
      case GANTRY_TYPE_INT64: return set_some<std::int64_t>(target, row, [&] { return any_integer(); });
      case GANTRY_TYPE_CHAR: {
        const std::string_view word = words[next() % std::size(words)];
        return set(target, row.name, std::vector(word.begin(), word.end()));
      }
      default: set_some<std::int32_t>(target, row, [&] { return next() % 64; });
    }
  }

  void get(gantryBackendDescriptor_t source, const attribute_row& row) {
    std::array<gantryBackendDescriptor_t, 16> elements{};
    std::int64_t count = 0;
    const bool is_got =
        is_accepted(gantryBackendGetAttribute(source, row.name, row.type, next() % 8, &count, elements.data()));
    if (is_got && row.type == GANTRY_TYPE_BACKEND_DESCRIPTOR)
      tokens_.insert(tokens_.end(), elements.begin(), elements.begin() + 8);
  }

  gantryBackendDescriptor_t tensor_for(gantryBackendAttributeName_t port) {
    const std::uint8_t choice = next();
    const bool is_result = port == GANTRY_ATTR_OPERATION_Y || port == GANTRY_ATTR_OPERATION_DX;
    if (!is_result && choice % 4 == 1) return results_.rbegin()[next() % results_.size()];
    gantryBackendDescriptor_t made = create(GANTRY_BACKEND_TENSOR_DESCRIPTOR);
    set(made, GANTRY_ATTR_TENSOR_UNIQUE_ID, std::vector<std::int64_t>{std::ssize(tokens_)});
    set(made, GANTRY_ATTR_TENSOR_DATA_TYPE, std::vector{(choice & 4) != 0 ? type_ = next() % 16 : type_});
    if (is_result == (choice % 4 == 2)) {
      const std::vector<std::int64_t> shape = (choice & 8) != 0 ? any_shape() : shape_;
      std::vector<std::int64_t> strides(shape.size());
      set(made, GANTRY_ATTR_TENSOR_DIMENSIONS, shape);
      if ((choice & 48) == 48) {
        std::ranges::generate(strides, [&] { return any_integer(); });
        set(made, GANTRY_ATTR_TENSOR_STRIDES, strides);
      }
    }
    set(made, GANTRY_ATTR_TENSOR_IS_VIRTUAL, std::vector{is_result && choice < 128 ? 1 : 0});
    is_accepted(gantryBackendFinalize(made));
    return is_result ? results_.emplace_back(made) : made;
  }

  /// It gets some of what its type takes, and then whatever Finalize asks for.
  void add_operation() {
    backend::operation made;
    constexpr int shared = GANTRY_OPERATION_POOL, own = GANTRY_OPERATION_SIGNAL - GANTRY_OPERATION_ROTARY_EMBEDDING + 1;
    const int choice = next() % (shared + own),
              type = choice < shared ? choice + 1 : GANTRY_OPERATION_ROTARY_EMBEDDING + choice - shared;
    if (!is_accepted(gantryBackendSetAttribute(made.get(), GANTRY_ATTR_OPERATION_TYPE_EXT,
                                               GANTRY_TYPE_OPERATION_TYPE_EXT, 1, &type)))
      return;
    const auto give = [&](const attribute_row& row) {
      if (row.type != GANTRY_TYPE_BACKEND_DESCRIPTOR) return set(made.get(), row);
      set_some<gantryBackendDescriptor_t>(made.get(), row, [&] { return tensor_for(row.name); });
    };
    for (const gantryBackendAttributeName_t name : made.get<GANTRY_ATTR_DESCRIPTOR_ATTRIBUTE_NAMES>()) {
      if (name > GANTRY_ATTR_OPERATION_TYPE_EXT && next() > 200) give(row_of(name));
    }
    for (int attempt = 0; attempt < 12; ++attempt) {
      if (is_accepted(gantryBackendFinalize(made.get()))) return keep_if_it_fits(made);
      std::array<char, 256> message{};
      gantryGetLastErrorString(message.data(), message.size());
      for (const attribute_row& row : attribute_rows) {
        if (std::string_view(message.data()).ends_with(row.text)) give(row);
      }
    }
  }

  void keep_if_it_fits(const backend::operation& operation) {
    if (operations_.size() == 8) plan();
    operations_.push_back(operation);
    backend::operation_graph graph;
    graph.set<GANTRY_ATTR_OPERATIONGRAPH_HANDLE>(on_).set<GANTRY_ATTR_OPERATIONGRAPH_OPS>(operations_);
    if (!is_accepted(gantryBackendFinalize(graph.get()))) operations_.pop_back();
  }

  /// Whatever graph was accepted, every engine must take.
  void plan() {
    if (!operations_.empty()) exercise(on_, backend::best_plan(on_, operations_));
    operations_.clear();
  }

  fuzz_input left_;
  backend::handle on_;
  std::vector<gantryBackendDescriptor_t> tokens_{nullptr}, results_{nullptr};
  std::vector<backend::operation> operations_;
  std::vector<std::int64_t> shape_{2, 2, 4, 4};
  int type_ = GANTRY_DATA_FLOAT;
};

}  // namespace

void fuzz_calls(fuzz_input input) { caller(input).run(); }

}  // namespace gantry::test
