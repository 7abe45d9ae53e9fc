#include <algorithm>
#include <bitset>
#include <numeric>
#include <random>

#include "launch/graph/step_order.hpp"
#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

using words = std::span<unsigned>;

/// No two orders of conflicting steps give the same result.
__host__ __device__ void mix(const unsigned* from, std::size_t reads, unsigned* to, std::size_t writes, unsigned salt) {
  for (std::size_t i = 0; i < reads; ++i) salt = salt * 31 + from[i];
  for (std::size_t i = 0; i < writes; ++i) to[i] = to[i] * 2654435761u + salt;
}

__global__ void mix_plainly(const unsigned* from, std::size_t reads, unsigned* to, std::size_t writes, unsigned salt) {
  allow_next_launch();
  wait_for_previous_launch();
  for (const long long start = clock64(); clock64() - start < salt % 4 * 2000;) {
  }
  mix(from, reads, to, writes, salt);
}
constexpr declared_kernel mix_early(mix_plainly, grid(1), block(1), dependent_launch());

class task_graphs : public launch_fixture {
 protected:
  task_graph tasks;

  void add_mix(words from, words to, unsigned salt, bool is_dependent = false) {
    tasks.add("mix", reads(from), writes(to), [=](stream_ref on) {
      launch(on, config(dependent_launch(is_dependent)), mix_early, from.data(), from.size(), to.data(), to.size(),
             salt);
    });
  }
};

TEST_F(task_graphs, give_the_result_of_their_steps_in_order) {
  for (unsigned seed = 0; seed < 24; ++seed) {
    std::mt19937 random(seed);
    std::vector<unsigned> expected(seed % 3 == 0 ? 400 : 40);
    std::iota(expected.begin(), expected.end(), 0);
    const buffer memory(expected);
    const auto range = [&] {
      const std::size_t size = random() % 40 == 0 ? expected.size() : random() % 4;
      return std::pair(random() % (expected.size() - size + 1), size);
    };
    tasks = {};
    for (std::size_t step = 0; step < expected.size(); ++step) {
      const auto [from, read] = range();
      const auto [to, written] = range();
      const auto salt = static_cast<unsigned>(random());
      const words source = memory.span().subspan(from, read), target = memory.span().subspan(to, written);
      if (salt % 7 == 0 && read == written && (from + read <= to || to + written <= from)) {
        tasks.add("copy", reads(source), writes(target), [=](stream_ref on) { copy_async(on, source, target); });
        std::copy_n(expected.data() + from, read, expected.data() + to);
      } else if (salt % 7 == 1) {
        tasks.add("nothing", reads(source), writes(target), [](stream_ref) {});
      } else {
        add_mix(source, target, salt, salt % 7 > 3);
        mix(expected.data() + from, read, expected.data() + to, written, salt);
      }
    }
    tasks.launch(stream).wait();
    ASSERT_EQ(memory.to_host(), expected) << "seed " << seed;
  }
}

// Small graphs get exactly the edges that they need. Wide ones, and buffers in many pieces, may get more.
TEST(step_order, follows_every_conflict) {
  static const std::array<std::byte, 600> memory{};
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const bool is_small = seed % 4 != 0;
    const std::size_t size = is_small ? 60 : memory.size();
    const auto range = [&](bool may_be_long) {
      const std::size_t count = may_be_long && random() % 100 == 0 ? size / 2 : random() % 4;
      return std::span(memory).subspan(random() % (size - count), count);
    };
    const auto meet = [](auto a, auto b) {
      return std::max(a.data(), b.data()) < std::min(a.data() + a.size(), b.data() + b.size());
    };
    detail::step_order order;
    std::vector<std::span<const std::byte>> read, written;
    std::vector<std::bitset<memory.size()>> needed(size);
    for (int step = 0; std::cmp_less(step, size); ++step) {
      order.add({&read.emplace_back(range(true)), 1}, {&written.emplace_back(range(false)), 1});
      for (int earlier = 0; earlier < step; ++earlier) {
        if (meet(read[step], written[earlier]) || meet(written[step], read[earlier]) ||
            meet(written[step], written[earlier]))
          (needed[step] |= needed[earlier]).set(earlier);
      }
      for (int earlier = 0; earlier < step; ++earlier) {
        const bool has_path =
            std::ranges::any_of(order.predecessors(step), [&](int direct) { return order.follows(direct, earlier); });
        ASSERT_EQ(order.follows(step, earlier), has_path);
        ASSERT_TRUE(has_path == needed[step][earlier] || (has_path && !is_small))
            << "seed " << seed << ", " << earlier << " -> " << step;
      }
    }
  }
}

TEST_F(task_graphs, keep_the_edges_of_many_steps_few) {
  constexpr int half = 5000;
  const buffer parts(std::vector(half, 0u)), sums(std::vector(half, 0u));
  for (int i = 0; i < half; ++i) tasks.add("write a part", writes(parts.span().subspan(i, 1)), [](stream_ref) {});
  for (int i = 0; i < half; ++i)
    tasks.add("read all", reads(parts), writes(sums.span().subspan(i, 1)), [](stream_ref) {});
  tasks.launch(stream).wait();
  EXPECT_LT(std::ranges::count(tasks.to_dot(), '>'), 4 * half);
}

TEST_F(task_graphs, run_independent_steps_at_the_same_time) {
  const buffer flag(std::vector{0}), one(std::vector{1});
  tasks.add("wait", reads(), [&](stream_ref on) { launch(on, {grid(1), block(1)}, wait_for_flag, flag.data()); });
  tasks.add("set", reads(), [&](stream_ref on) { copy_async(on, one, flag); });
  SKIP_UNLESS(is_host_platform());  // A GPU promises no such thing.
  tasks.launch(stream).wait();
  EXPECT_EQ(tasks.report().find("side_by_side")->value, "up to 2 steps");
}

TEST_F(task_graphs, draw_their_edges_and_keep_names_as_text) {
  const buffer x(std::vector(3, 1u));
  const words a = x.span().first(1), b = x.span().subspan(1, 1), c = x.span().last(1);
  add_mix({}, a, 0);
  add_mix(a, b, 0, true);
  add_mix(a, c, 0);
  tasks.add("\"] \\N &lt;\n", reads(x), [](stream_ref) {});
  tasks.launch(stream).wait();
  const std::string first_edge = device.has_dependent_launch ? "0 -> 1 [style=bold];" : "0 -> 1;";
  EXPECT_TRUE(mentions(tasks.to_dot(),
                       {"digraph", first_edge, "0 -> 2;", "1 -> 3;", "2 -> 3;", R"([label="\"] \\N &amp;lt;\n"];)"}));
  EXPECT_EQ(tasks.to_dot().find("0 -> 3"), std::string::npos);
  EXPECT_EQ(tasks.report().find("dependent_launch")->value,
            device.has_dependent_launch ? "1 of 4 edges" : "0 of 4 edges");
}

TEST_F(task_graphs, call_each_step_once_and_take_more_later) {
  int calls = 0;
  const auto count = [&](stream_ref on) {
    ++calls;
    launch(on, plain, count_blocks, counts.data());
  };
  tasks.launch(stream).wait();
  tasks.add("count", writes(counts), count);
  tasks.launch(stream);
  tasks.launch({}).wait();
  EXPECT_EQ(calls, 1);
  tasks.add("count again", writes(counts), count);
  tasks.launch(stream).wait();
  EXPECT_EQ(take_counts()[0], 4 * 8);
}

TEST_F(task_graphs, take_new_pointers_in_place) {
  const buffer x(std::vector(4, 0u)), y(std::vector(4, 0u));
  const auto add_steps = [&](words memory) {
    add_mix({}, memory.first(1), 4);
    add_mix(memory.first(1), memory.last(1), 0);
  };
  add_steps(x.span());
  tasks.launch(stream);
  EXPECT_TRUE(tasks.update(stream, [&] { add_steps(y.span()); }));
  EXPECT_THROW(
      tasks.update(stream, [&] { tasks.add("fails", reads(), [](stream_ref) { throw std::logic_error("no"); }); }),
      std::logic_error);
  tasks.launch(stream).wait();
  EXPECT_EQ(x.to_host(), (std::vector{4u, 0u, 0u, 4u}));
  EXPECT_EQ(y.to_host(), x.to_host());
  EXPECT_FALSE(tasks.update(stream, [&] { add_mix({}, x.span(), 0); }));
}

TEST_F(task_graphs, nest_in_a_capture_and_hold_a_loop) {
  const buffer flag(std::vector{1});
  const auto count = [&](stream_ref on) { launch(on, plain, count_blocks, counts.data()); };
  tasks.add("first", writes(counts),
            [&](stream_ref on) { device.has_conditional_nodes ? void(run_if(on, flag.data(), count)) : count(on); });
  tasks.add("beside it", reads(), [](stream_ref on) { launch(on, {grid(1), block(1)}, do_nothing); });
  const graph twice = capture(stream, [&] {
    tasks.launch(stream);
    tasks.launch(stream);
    copy_async(stream, counts.span().first(1), counts.span().last(1));
  });
  twice.launch(stream).wait();
  EXPECT_EQ(take_counts(), (std::vector{16, 16}));
}

TEST_F(task_graphs, enqueue_nothing_if_a_step_fails) {
  const auto count = [&](stream_ref on) { launch(on, plain, count_blocks, counts.data()); };
  const auto refuses = [&](const task_graph::step& step, const fragments& wanted, errc code) {
    tasks = {};
    tasks.add("left", reads(), count);
    tasks.add("right", reads(), count);
    tasks.add("bad", reads(), step);
    return is_refused([&] { tasks.launch(stream); }, wanted, code);
  };
  EXPECT_TRUE(refuses([](stream_ref on) { launch(on, {grid(0), block(1)}, do_nothing); },
                      {"step 'bad': do_nothing: grid.x = 0"}, errc::invalid_argument));
  EXPECT_TRUE(refuses([](stream_ref on) { on.wait(); }, {"step 'bad'", "being captured"}, errc::capture));
  EXPECT_TRUE(refuses([&](stream_ref) { tasks.add("more", reads(), count); }, {"may not use its own graph"},
                      errc::invalid_argument));
  EXPECT_TRUE(is_refused([&] { tasks.add("empty", reads(), nullptr); }, {"step 'empty' has no function"}));
  launch({}, plain, count_blocks, counts.data());
  EXPECT_EQ(blocks_run(plain), 16);
}

}  // namespace
}  // namespace gantry::test
