#pragma once

namespace gantry::test {

/// A checked and an unchecked source each compile this, and the linker keeps one of the two.
[[gnu::noinline]] inline void write_seven(int* to) { *to = 7; }

int seven_from_an_unchecked_source();

}  // namespace gantry::test
