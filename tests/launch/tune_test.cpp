#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>

#include "launch/tuning/tuning_file.hpp"
#include "tests/launch/fixture.hpp"

namespace gantry::test {
namespace {

namespace fs = std::filesystem;

class tuner : public launch_fixture {
 protected:
  const fs::path folder = fs::path(testing::TempDir()) / ("gantry-tuning-" + std::to_string(getpid()));
  const std::string path = folder / "results.txt";
  tuning what{.candidates = combinations(config(grid(2)), std::vector{block(32), block(5000), block(64)}),
              .repeats = 3};

  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }

  tuning_result tuned() { return tune(stream, what, count_blocks, counts.data()); }

  void save(const std::string& text) const { std::ofstream(path, std::ios::binary) << text; }

  [[nodiscard]] std::string saved() const {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  [[nodiscard]] std::string entry(const std::string& rest) const {
    return "count_blocks\t\t" + device.name + "\t" + rest;
  }
};

TEST_F(tuner, times_what_would_run_and_returns_the_fastest) {
  const tuning_result result = tuned();
  ASSERT_EQ(result.table.size(), 3u);
  EXPECT_TRUE(mentions(result.table[1].refusal, {"block = 5000"}));
  EXPECT_EQ(result.table[1].microseconds, std::nullopt);
  const bool is_first_faster = result.table[0].microseconds <= result.table[2].microseconds;
  EXPECT_EQ(result.microseconds, result.table[is_first_faster ? 0 : 2].microseconds);
  EXPECT_EQ(result.best.get<block>().value_or(block(0)).x, is_first_faster ? 32 : 64);
  EXPECT_EQ(take_counts()[0], 2 * 2 * (1 + 3));
  EXPECT_TRUE(
      mentions(testing::PrintToString(result), {"*", " us  grid=2 block=32\n", "refused  grid=2 block=5000 ("}));
}

TEST_F(tuner, restores_inputs_and_state) {
  const std::size_t share = persisting_share();
  what.candidates = combinations(plain.with(cluster(1)), std::vector{cluster_scheduling::spread},
                                 std::vector{shared_carveout(0), shared_carveout(100)},
                                 std::vector<std::optional<access_window>>{std::nullopt, access_window(counts.span())});
  what.restore = [&] { EXPECT_LE(take_counts()[0], 8); };
  EXPECT_EQ(tuned().table.size(), 4u);
  EXPECT_EQ(take_counts()[0], 0);
  EXPECT_EQ(persisting_share(), share);
}

TEST_F(tuner, refuses_a_hopeless_request) {
  what.repeats = 0;
  EXPECT_TRUE(is_refused([&] { tuned(); }, {"repeats = 0"}));
  what = {.candidates = {plain.with(grid(0))}};
  EXPECT_TRUE(is_refused([&] { tuned(); }, {"all 1 candidates are refused", "grid.x = 0"}));
  what.candidates.clear();
  EXPECT_TRUE(is_refused([&] { tuned(); }, {"no candidates"}));
}

TEST_F(tuner, keeps_results_by_problem_whatever_its_text) {
  what.file = folder / "new" / "results.txt";
  for (const bool is_second_time : {false, true}) {
    for (const char* problem : {"", "n=8", " n=8 ", "#\ttab\r\nline\\n", "größe"}) {
      what.problem = problem;
      EXPECT_EQ(tuned().is_from_file, is_second_time) << problem;
      EXPECT_EQ(take_counts()[0] == 0, is_second_time);
    }
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / "new"), {}), 1);
}

TEST_F(tuner, reads_version_1_as_people_save_it) {
  what.file = path;
  for (const std::string& text :
       {"gantry-tuning 1\n" + entry("1.500\tgrid=2 block=64\n"),
        "\xEF\xBB\xBF\r\n# mine\r\nGantry-Tuning  1 \r\n\r\n" + entry(" 1.5 \tgrid=2 block=64 \r\n\r\n"),
        "gantry-tuning 1\r" + entry("1.5\tgrid=2 block=64")}) {
    save(text);
    const tuning_result result = tuned();
    EXPECT_TRUE(result.is_from_file);
    EXPECT_EQ(result.microseconds, 1.5);
    EXPECT_EQ(result.best.get<block>().value_or(block(0)).x, 64);
  }
}

TEST_F(tuner, finds_an_entry_after_millions_of_blank_lines) {
  what.file = path;
  save("gantry-tuning 1" + std::string(4 << 20, '\n') + entry("1.5\tgrid=2 block=64\n"));
  EXPECT_TRUE(tuned().is_from_file);
}

TEST_F(tuner, replaces_a_stale_entry_and_nothing_else) {
  what.file = folder / "link.txt";
  const std::string others = "gantry-tuning 1\n# mine\nanother\t\ta card\t2\tgrid=1 block=1\n";
  save(others + entry("1\tgrid=2 block=5000\n"));
  fs::create_symlink(path, what.file);
  EXPECT_FALSE(tuned().is_from_file);
  EXPECT_TRUE(saved().starts_with(others + entry("")));
  EXPECT_EQ(std::ranges::count(saved(), '\n'), 4);
  EXPECT_TRUE(tuned().is_from_file);
}

TEST_F(tuner, leaves_a_damaged_or_newer_file_as_it_is) {
  what.file = path;
  for (const auto& [text, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"gantry-tuning 2\nanything", ":1: its version is 2"},
           {"a shopping list", ":1: this is no tuning file"},
           {"x", ":1: this is no tuning file"},
           {"\xFF\xFEg", "in UTF-8"},
           {"gantry-tuning 1\r\n\r\ncount_blocks\tcut sh", ":3: an entry is 5 fields"},
           {"gantry-tuning 1\n" + entry("1,5\tgrid=2"), ":2: '1,5' is not a time"},
           {"gantry-tuning 1\n" + entry("1\tC:\\x"), ":2: a backslash"}}) {
    save(text);
    EXPECT_TRUE(is_refused([&] { tuned(); }, {path, complaint}, errc::bad_file));
    EXPECT_EQ(saved(), text);
  }
  fs::resize_file(path, 17 << 20);
  EXPECT_TRUE(is_refused([&] { tuned(); }, {"exceed the limit"}, errc::bad_file));
  EXPECT_EQ(take_counts()[0], 0);
}

TEST_F(tuner, loses_no_entry_to_another_writer) {
  std::vector<std::jthread> writers;
  writers.reserve(8);
  for (int id = 0; id < 8; ++id) {
    writers.emplace_back(
        [&, id] { detail::store_tuning(path, {"kernel", std::to_string(id), "card"}, {1, "grid=1"}); });
  }
  writers.clear();
  for (int id = 0; id < 8; ++id) EXPECT_TRUE(detail::look_up_tuning(path, {"kernel", std::to_string(id), "card"}));
}

}  // namespace
}  // namespace gantry::test
