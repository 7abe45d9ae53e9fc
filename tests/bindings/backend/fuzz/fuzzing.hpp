// What libFuzzer runs, and the tests run on seeded inputs. Each throws where the library has broken a promise.
#pragma once

#include <gantry/backend.hpp>

#include <span>

namespace gantry::test {

using fuzz_input = std::span<const std::uint8_t>;

/// The input is a saved plan without its hash, which no fuzzer would guess.
void fuzz_loader(fuzz_input input);

/// The input chooses calls and their arguments.
void fuzz_calls(fuzz_input input);

std::vector<std::uint8_t> with_hash(fuzz_input body);
backend::execution_plan load_plan(const backend::handle& on, fuzz_input saved);

/// Whether it succeeded. Only a status that blames the caller may say that it did not.
bool is_accepted(gantryStatus_t status);

/// Describes it and saves it, and runs it if it is small.
void exercise(const backend::handle& on, const backend::execution_plan& plan);

}  // namespace gantry::test
