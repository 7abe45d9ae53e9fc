// Random numbers and signals.
#include <chrono>
#include <fstream>
#include <sstream>
#include <thread>

#include "tests/bindings/backend/test_graph.hpp"

namespace gantry::test {
namespace {

std::vector<double> drawn(data_type type, std::int64_t count, gantryRngDistribution_t distribution, settings given,
                          std::optional<double> step = {}) {
  test_graph g;
  given.emplace_back(RNG_DISTRIBUTION, distribution);
  if (step) given.emplace_back(STEP, g.input({data_type::s32, {1}}, {*step}));
  return g.result(g.into(g.stated(g.output(type), {count}), GANTRY_OPERATION_RNG, given));
}

std::vector<double> words(std::int64_t count, const settings& given, std::optional<double> step = {}) {
  return drawn(data_type::s32, count, GANTRY_RNG_DISTRIBUTION_UNIFORM, given, step);
}

TEST(rng, gives_the_published_vectors_of_philox) {
  std::ifstream file(GANTRY_PHILOX_VECTORS);
  if (!file) GTEST_SKIP() << "it needs Random123's kat_vectors (Debian's librandom123-doc)";
  int checked = 0;
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    std::string generator, rounds;
    if (fields >> generator >> rounds; generator != "philox4x32" || rounds != "10") continue;
    std::array<std::uint64_t, 10> n{};  // The counter, the key, and the answer.
    for (std::uint64_t& word : n) fields >> std::hex >> word;
    const auto pair = [&](int low) { return static_cast<std::int64_t>(n.at(low) | n.at(low + 1) << 32); };
    const std::vector<double> found = words(4, {{OFFSET, pair(0)}, {SUBSEQUENCE, pair(2)}, {SEED, pair(4)}});
    for (int i = 0; i < 4; ++i) EXPECT_EQ(found[i], static_cast<std::int32_t>(n.at(6 + i))) << line;
    ++checked;
  }
  EXPECT_GE(checked, 3);
}

TEST(rng, counts_on_from_the_offset_and_the_step) {
  const std::vector<double> all = words(1031, {{SEED, 5}});
  EXPECT_EQ(words(3, {{SEED, 5}, {OFFSET, 257}}), std::vector(all.end() - 3, all.end()));
  EXPECT_EQ(words(8, {{SEED, 5}, {SUBSEQUENCE, 2}}, 3), words(8, {{SEED, 5}, {SUBSEQUENCE, 5}}));
  EXPECT_NE(words(8, {{SEED, 5}}, 1), words(8, {{SEED, 5}}));
}

TEST(rng, follows_each_distribution) {
  constexpr std::int64_t count = 20'000;  // The bounds are five standard errors.
  const std::vector<double> uniform =
      drawn(data_type::f32, count, GANTRY_RNG_DISTRIBUTION_UNIFORM, {{SEED, 1}, {LOWER, -1}, {UPPER, 5}});
  EXPECT_NEAR(moments(uniform).mean, 2, 0.061);
  EXPECT_NEAR(moments(uniform).variance, 3, 0.095);
  EXPECT_TRUE(std::ranges::min(uniform) >= -1 && std::ranges::max(uniform) <= 5);

  const std::vector<double> normal =
      drawn(data_type::f32, count, GANTRY_RNG_DISTRIBUTION_NORMAL, {{SEED, 2}, {ALPHA, 2}, {BETA, 7}});
  EXPECT_NEAR(moments(normal).mean, 7, 0.071);
  EXPECT_NEAR(moments(normal).variance, 4, 0.2);
  EXPECT_NEAR(std::ranges::count_if(normal, [](double x) { return std::abs(x - 7) < 2; }), 0.6827 * count, 330);

  const auto successes = [&](double probability) {
    return std::ranges::count(
        drawn(data_type::u8, count, GANTRY_RNG_DISTRIBUTION_BERNOULLI, {{SEED, 3}, {PROBABILITY, probability}}), 1);
  };
  EXPECT_NEAR(successes(0.25), 5000, 306);
  EXPECT_EQ(successes(0), 0);
  EXPECT_EQ(successes(1), count);
  EXPECT_TRUE(fails_with(GANTRY_STATUS_BAD_PARAM, [&] { successes(1.5); }, {"1.5", "0 to 1"}));
}

TEST(signal, holds_one_stream_until_another_sets_the_flag) {
  const tensor_layout one(data_type::s32, {1});
  test_graph producer, consumer;
  const tensor_id flag = producer.input(one, {0}), made = producer.output();
  producer.pointwise(made, GANTRY_POINTWISE_NEG, producer.input({3}, {1, 2, 3}));
  producer.add(GANTRY_OPERATION_SIGNAL, {{SIGNAL_MODE, GANTRY_SIGNAL_SET}, {FLAG, flag}, {VALUE, 42}});
  const tensor_id awaited = consumer.input(one, {0}), taken = consumer.input({3});
  consumer.add(GANTRY_OPERATION_SIGNAL, {{SIGNAL_MODE, GANTRY_SIGNAL_WAIT}, {FLAG, awaited}, {VALUE, 42}});
  const tensor_id y = consumer.pointwise(consumer.output(), GANTRY_POINTWISE_SQUARE_EXT, taken);

  const backend::execution_plan setting_plan = producer.plan(), waiting_plan = consumer.plan();
  const backend::variant_pack setting_pack = producer.pack_for(setting_plan);
  const backend::variant_pack waiting_pack =
      consumer.pack_for(waiting_plan, {{awaited, producer[flag].data()}, {taken, producer[made].data()}});
  backend::execute(consumer.handle, waiting_plan, waiting_pack);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_FALSE(consumer.stream.is_idle());
  backend::execute(producer.handle, setting_plan, setting_pack);
  consumer.stream.wait();
  EXPECT_EQ(consumer[y].read(), (std::vector<double>{1, 4, 9}));
  EXPECT_EQ(producer[flag].read(), std::vector<double>{42});
}

/// There are more streams here than AMD has hardware queues, so some setter shares the queue in which the WAIT spins.
TEST(signal, reaches_a_wait_from_any_stream) {
  test_graph waiter, setter;
  const tensor_id awaited = waiter.input({data_type::s32, {1}}, {0}), flag = setter.input({data_type::s32, {1}}, {0});
  waiter.add(GANTRY_OPERATION_SIGNAL, {{SIGNAL_MODE, GANTRY_SIGNAL_WAIT}, {FLAG, awaited}, {VALUE, 1}});
  setter.add(GANTRY_OPERATION_SIGNAL, {{SIGNAL_MODE, GANTRY_SIGNAL_SET}, {FLAG, flag}, {VALUE, 1}});
  const backend::execution_plan waiting = waiter.plan(), setting_plan = setter.plan();
  for (const stream& each : std::array<stream, 6>()) {
    const backend::handle on(each.get());
    const backend::variant_pack setting_pack = setter.pack_for(setting_plan);
    backend::execute(waiter.handle, waiting, waiter.pack_for(waiting, {{awaited, setter[flag].data()}}));
    backend::execute(on, setting_plan, setting_pack);
    waiter.stream.wait();
    each.wait();
    EXPECT_EQ(setter[flag].read(), std::vector<double>{1});
  }
}

TEST(signal, is_never_crossed_by_a_fusion) {
  test_graph g;
  const tensor_id product = g.into(g.between(), GANTRY_OPERATION_MATMUL, {{X, g.input({2, 2})}, {W, g.input({2, 2})}});
  g.add(GANTRY_OPERATION_SIGNAL,
        {{SIGNAL_MODE, GANTRY_SIGNAL_SET}, {FLAG, g.input({data_type::s32, {1}}, {0})}, {VALUE, 1}});
  g.pointwise(g.output(), GANTRY_POINTWISE_RELU_FWD, product);
  const std::string text = description_of(g.plan());
  EXPECT_LT(text.find("operation 0"), text.find("set_flag"));
  EXPECT_LT(text.find("set_flag"), text.find("operation 2"));
}

}  // namespace
}  // namespace gantry::test
