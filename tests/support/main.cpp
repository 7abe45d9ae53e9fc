#include <gtest/gtest.h>

int main(int argc, char** argv) {
  // A forked child has none of the runtime's threads, so death tests start the program afresh.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
