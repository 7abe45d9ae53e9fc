#include <set>

#include "tests/bindings/backend/test_graph.hpp"

namespace gantry::test {
namespace {

constexpr gantryStatus_t bad_param = GANTRY_STATUS_BAD_PARAM, null_pointer = GANTRY_STATUS_BAD_PARAM_NULL_POINTER,
                         not_finalized = GANTRY_STATUS_BAD_PARAM_NOT_FINALIZED;

testing::AssertionResult is(gantryStatus_t expected, gantryStatus_t found, const fragments& wanted) {
  return fails_with(expected, [&] { backend::check(found); }, wanted);
}

backend::tensor small_tensor(tensor_id id = 1) {
  return backend::tensor()
      .set<GANTRY_ATTR_TENSOR_UNIQUE_ID>(id)
      .set<GANTRY_ATTR_TENSOR_DATA_TYPE>(GANTRY_DATA_HALF)
      .set<GANTRY_ATTR_TENSOR_DIMENSIONS>({2, 3});
}

TEST(life_cycle, every_type_is_carried_by_an_attribute) {
  std::set<int> carried;
  for (const auto& row : detail::backend::attribute_rows) carried.insert(row.type);
  EXPECT_EQ(carried.size(), 30);
  EXPECT_EQ(GANTRY_TYPE_OPERATION_TYPE_EXT, 29);
  EXPECT_EQ(GANTRY_POINTWISE_TANH_FWD, 47);
  EXPECT_STREQ(gantryGetErrorString(static_cast<gantryStatus_t>(8)), "GANTRY_STATUS_NOT_SUPPORTED");
}

TEST(life_cycle, set_refuses_each_mistake) {
  backend::tensor tensor = small_tensor();
  const std::int64_t nine[9] = {};
  const auto set = [&](gantryBackendAttributeName_t name, gantryBackendAttributeType_t type, std::int64_t count,
                       const void* elements) {
    return gantryBackendSetAttribute(tensor.get(), name, type, count, elements);
  };
  constexpr auto shape = GANTRY_ATTR_TENSOR_DIMENSIONS;
  EXPECT_TRUE(is(bad_param, set(shape, GANTRY_TYPE_INT32, 2, nine), {"TENSOR_DIMENSIONS", "TYPE_INT64", "TYPE_INT32"}));
  EXPECT_TRUE(is(bad_param, set(shape, static_cast<gantryBackendAttributeType_t>(-7), 2, nine), {"type -7"}));
  for (const std::int64_t count : {std::int64_t{9}, std::int64_t{-1}, INT64_MAX})
    EXPECT_TRUE(is(bad_param, set(shape, GANTRY_TYPE_INT64, count, nine), {"0 to 8", std::to_string(count)}));
  EXPECT_TRUE(is(null_pointer, set(shape, GANTRY_TYPE_INT64, 2, nullptr), {"elements is null"}));
  EXPECT_TRUE(is(GANTRY_STATUS_NOT_SUPPORTED, set(AXIS, GANTRY_TYPE_INT64, 1, nine), {"OPERATION_AXIS", "a tensor"}));
  EXPECT_TRUE(is(GANTRY_STATUS_NOT_SUPPORTED,
                 set(static_cast<gantryBackendAttributeName_t>(77777), GANTRY_TYPE_INT64, 1, nine), {"77777"}));
  EXPECT_TRUE(
      is(GANTRY_STATUS_NOT_SUPPORTED, set(GANTRY_ATTR_TENSOR_SIZE_BYTES, GANTRY_TYPE_INT64, 1, nine), {"result"}));
  const int no_type = 99;
  EXPECT_TRUE(is(bad_param, set(GANTRY_ATTR_TENSOR_DATA_TYPE, GANTRY_TYPE_DATA_TYPE, 1, &no_type), {"99"}));

  EXPECT_TRUE(fails_with(not_finalized, [&] { backend::operation().set<X>(tensor); }, {"OPERATION_X", "finalize it"}));
  EXPECT_EQ(tensor.finalize().get<shape>(), (std::vector<std::int64_t>{2, 3}));
  EXPECT_TRUE(is(GANTRY_STATUS_NOT_INITIALIZED, set(shape, GANTRY_TYPE_INT64, 2, nine), {"finalized"}));
  EXPECT_TRUE(fails_with(bad_param,
                         [&] { backend::operation_graph().set<GANTRY_ATTR_OPERATIONGRAPH_OPS>(tensor.get()); },
                         {"must be an operation", "is a tensor"}));
}

TEST(life_cycle, get_counts_first_and_never_cuts_a_list) {
  backend::tensor tensor = small_tensor().set<GANTRY_ATTR_TENSOR_NAME>("gain");
  std::int64_t count = -1, strides[3] = {-1, -1, -1};
  const auto get = [&](std::int64_t requested, std::int64_t* counted, void* elements) {
    return gantryBackendGetAttribute(tensor.get(), GANTRY_ATTR_TENSOR_STRIDES, GANTRY_TYPE_INT64, requested, counted,
                                     elements);
  };
  EXPECT_TRUE(is(GANTRY_STATUS_NOT_INITIALIZED, get(0, &count, nullptr), {"not finalized"}));
  tensor.finalize().finalize();
  EXPECT_TRUE(is(GANTRY_STATUS_BAD_PARAM_SIZE_INSUFFICIENT, get(1, &count, strides), {"2 elements", "requested = 1"}));
  EXPECT_EQ(count, 2);
  EXPECT_EQ(strides[0], -1);
  EXPECT_TRUE(is(null_pointer, get(0, nullptr, nullptr), {"count"}));
  EXPECT_TRUE(is(null_pointer, get(3, &count, nullptr), {"elements"}));
  EXPECT_EQ(get(3, nullptr, strides), GANTRY_STATUS_SUCCESS);
  EXPECT_EQ(std::vector(strides, strides + 3), (std::vector<std::int64_t>{3, 1, -1}));
  EXPECT_EQ(tensor.get<GANTRY_ATTR_TENSOR_NAME>(), "gain");
  EXPECT_EQ(tensor.get<GANTRY_ATTR_TENSOR_SIZE_BYTES>().at(0), 12);
}

TEST(life_cycle, finalize_names_what_is_missing_and_can_be_tried_again) {
  backend::operation operation;
  EXPECT_TRUE(fails_with(bad_param, [&] { operation.finalize(); }, {"needs GANTRY_ATTR_OPERATION_TYPE_EXT"}));
  operation.set<TYPE_EXT>(GANTRY_OPERATION_SOFTMAX).set<X>(small_tensor().finalize());
  EXPECT_TRUE(fails_with(bad_param, [&] { operation.finalize(); }, {"softmax needs GANTRY_ATTR_OPERATION_Y"}));
  EXPECT_EQ(operation.set<Y>(small_tensor(2).finalize()).finalize().get<TYPE_EXT>(), GANTRY_OPERATION_SOFTMAX);
  EXPECT_EQ(operation.get<Y>().get<GANTRY_ATTR_TENSOR_UNIQUE_ID>(), 2);

  test_graph graph;
  EXPECT_TRUE(fails_with(
      bad_param, [&] { graph.into(graph.output(), GANTRY_OPERATION_SOFTMAX, {{X, graph.input({2})}, {GROUPS, 2}}); },
      {"OPERATION_GROUPS", "softmax takes none"}));
  EXPECT_TRUE(
      fails_with(bad_param, [] { small_tensor().set<GANTRY_ATTR_TENSOR_STRIDES>({1}).finalize(); }, {"[2, 3]", "[1]"}));
  EXPECT_TRUE(
      fails_with(bad_param, [] { small_tensor().set<GANTRY_ATTR_TENSOR_STRIDES>({-3, 1}).finalize(); }, {"negative"}));
}

TEST(life_cycle, a_heuristic_and_a_plan_are_finalized_once) {
  test_graph graph;
  graph.pointwise(graph.output(), GANTRY_POINTWISE_ABS, graph.input({4}));
  backend::heuristic search;
  search.set<GANTRY_ATTR_ENGINEHEUR_OPERATION_GRAPH>(graph.finalized());
  EXPECT_TRUE(fails_with(not_finalized, [&] { static_cast<void>(search.get<GANTRY_ATTR_ENGINEHEUR_RESULTS>()); },
                         {"a heuristic"}));
  EXPECT_TRUE(fails_with(bad_param, [&] { search.finalize().finalize(); }, {"only once"}));
  EXPECT_TRUE(fails_with(bad_param, [&] { graph.plan().finalize(); }, {"only once"}));
  EXPECT_TRUE(
      fails_with(GANTRY_STATUS_BAD_PARAM_OUT_OF_BOUND, [&] { static_cast<void>(graph.engine(4)); }, {"= 4", "0 to 3"}));
  EXPECT_TRUE(fails_with(not_finalized, [&] { backend::execute(graph.handle, graph.plan(), {}); }, {"variant_pack"}));

  gantryBackendDescriptor_t made[2] = {};
  std::int64_t count = 0;
  ASSERT_EQ(gantryBackendGetAttribute(search.get(), GANTRY_ATTR_ENGINEHEUR_RESULTS, GANTRY_TYPE_BACKEND_DESCRIPTOR, 2,
                                      &count, made),
            GANTRY_STATUS_SUCCESS);
  EXPECT_EQ(count, 1);
  EXPECT_EQ(made[1], nullptr);
  EXPECT_EQ(gantryBackendFinalize(made[0]), GANTRY_STATUS_SUCCESS);
  EXPECT_EQ(gantryBackendDestroyDescriptor(made[0]), GANTRY_STATUS_SUCCESS);
}

TEST(life_cycle, a_stale_or_foreign_token_is_refused) {
  gantryBackendDescriptor_t stale = small_tensor().get();
  const backend::handle handle;
  EXPECT_TRUE(is(bad_param, gantryBackendDestroyDescriptor(stale), {"has been destroyed"}));
  EXPECT_TRUE(is(bad_param, gantryBackendFinalize(reinterpret_cast<gantryBackendDescriptor_t>(handle.get())),
                 {"something else"}));
  EXPECT_TRUE(is(null_pointer, gantryBackendFinalize(nullptr), {"gantryBackendFinalize: descriptor is null"}));
  EXPECT_TRUE(is(null_pointer, gantryCreate(nullptr), {"handle"}));
  EXPECT_TRUE(is(GANTRY_STATUS_NOT_SUPPORTED, gantryBackendCreateDescriptor({}, &stale), {"type = 0"}));
  char cut[8];
  gantryGetLastErrorString(cut, sizeof cut);
  EXPECT_STREQ(cut, "gantryB");
}

TEST(life_cycle, a_descriptor_lists_its_attributes) {
  using names = std::vector<gantryBackendAttributeName_t>;
  constexpr auto all = GANTRY_ATTR_DESCRIPTOR_ATTRIBUTE_NAMES;
  EXPECT_EQ(backend::knob().get<all>(), (names{all, GANTRY_ATTR_KNOB_TYPE, GANTRY_ATTR_KNOB_VALUE,
                                               GANTRY_ATTR_KNOB_OPERATION, GANTRY_ATTR_KNOB_CHOICES}));
  EXPECT_EQ(backend::operation().set<TYPE_EXT>(GANTRY_OPERATION_RMS_NORM).get<all>(),
            (names{all, TYPE_EXT, NAME, X, Y, SCALE, AXIS, EPSILON}));
}

TEST(life_cycle, a_plan_keeps_to_its_device) {
  SKIP_UNLESS(device_count() > 1);
  test_graph graph;
  graph.pointwise(graph.output(), GANTRY_POINTWISE_ABS, graph.input({4}));
  const backend::execution_plan plan = graph.plan();
  const backend::variant_pack pack = graph.pack_for(plan);
  const scoped_device other(1);
  const backend::handle elsewhere;
  constexpr gantryStatus_t mismatch = GANTRY_STATUS_BAD_PARAM_STREAM_MISMATCH;
  EXPECT_TRUE(fails_with(mismatch, [&] { backend::execute(elsewhere, plan, pack); }, {"device 0", "device 1"}));
  EXPECT_TRUE(is(mismatch, gantrySetStream(elsewhere.get(), graph.stream.get()), {"device 0", "device 1"}));
  backend::execute(graph.handle, plan, pack);
  graph.stream.wait();
}

TEST(bad_graph, is_refused_with_the_operation_and_the_tensor_named) {
  const auto is_refused_graph = [](const std::function<void(test_graph&)>& build, const fragments& wanted) {
    test_graph graph;
    build(graph);
    return fails_with(bad_param, [&] { static_cast<void>(graph.finalized()); }, wanted);
  };
  constexpr gantryPointwiseMode_t negate = GANTRY_POINTWISE_NEG;
  EXPECT_TRUE(is_refused_graph(
      [](test_graph& g) {
        const tensor_id a = g.between();
        g.pointwise(a, negate, g.pointwise(g.between(), negate, a));
      },
      {"cycle", "operation 0"}));
  EXPECT_TRUE(is_refused_graph(
      [](test_graph& g) {
        const tensor_id y = g.output(), x = g.input({2});
        g.pointwise(g.pointwise(y, negate, x), negate, x);
      },
      {"tensor 1 is written twice"}));
  EXPECT_TRUE(is_refused_graph([](test_graph& g) { g.pointwise(g.output(), negate, g.between()); },
                               {"is virtual", "no operation writes"}));
  EXPECT_TRUE(
      is_refused_graph([](test_graph& g) { g.pointwise(g.output(), negate, g.output()); }, {"TENSOR_DIMENSIONS"}));
  EXPECT_TRUE(is_refused_graph([](test_graph& g) { g.pointwise(g.stated(g.output(), {3}), negate, g.input({2})); },
                               {"OPERATION_Y", "[3]", "[2]"}));
  EXPECT_TRUE(is_refused_graph(
      [](test_graph& g) {
        const tensor_id y = g.output();
        g.tensors[y].set<GANTRY_ATTR_TENSOR_UNIQUE_ID>(2);
        g.pointwise(y, negate, g.input({2}));
      },
      {"the id 2"}));
  EXPECT_TRUE(is_refused_graph(
      [](test_graph& g) {
        g.into(g.output(), GANTRY_OPERATION_MATMUL, {{NAME, "head"}, {X, g.input({2, 3})}, {W, g.input({4, 5})}});
      },
      {"operation 0 (head)", "K = 3", "K = 4"}));
  EXPECT_TRUE(is_refused_graph(
      [](test_graph& g) {
        g.into(g.output(), GANTRY_OPERATION_REDUCTION, {{X, g.input({2})}, {FUNCTION, "median"}, {AXES, 0}});
      },
      {"\"median\"", "sum, mean"}));
}

}  // namespace
}  // namespace gantry::test
