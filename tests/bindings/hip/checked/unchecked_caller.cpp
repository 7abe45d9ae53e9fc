#include "tests/bindings/hip/checked/shared_function.hpp"

int gantry::test::seven_from_an_unchecked_source() {
  int value = 0;
  write_seven(&value);
  return value;
}
