// Random numbers and signals, which follow from no other tensor.
#include "bindings/backend/kernels/operations.hpp"
#include "bindings/backend/operations/lowering.hpp"

namespace gantry::detail::backend {
namespace {

using namespace attribute;

void lower_rng(lowering& op) {
  const descriptor& given = op.given;
  using enum generate_attributes::pattern;
  const std::int64_t distribution = given.integer(RNG_DISTRIBUTION);
  generate_attributes pattern{.makes = normal,
                              .seed = static_cast<std::uint64_t>(given.integer(SEED)),
                              .offset = static_cast<std::uint64_t>(given.integer(OFFSET)),
                              .subsequence = static_cast<std::uint64_t>(given.integer(SUBSEQUENCE))};
  if (distribution == GANTRY_RNG_DISTRIBUTION_BERNOULLI) {
    pattern.makes = bernoulli;
    pattern.probability = given[PROBABILITY].reals.at(0);
  } else if (distribution == GANTRY_RNG_DISTRIBUTION_UNIFORM) {
    pattern.makes = uniform;
    pattern.shift = given.real(LOWER).value_or(0);
    pattern.scale = given.real(UPPER).value_or(1) - pattern.shift;
  } else {
    pattern.shift = given.real(BETA).value_or(0);
    pattern.scale = given.real(ALPHA).value_or(1);
  }
  op.add<plan<generate_op>>(pattern, op.output(Y, op.stated_shape(Y)), op.optional_input(STEP));
}

void lower_signal(lowering& op) {
  const bool waits = op.given.integer(SIGNAL_MODE) == GANTRY_SIGNAL_WAIT;
  (waits ? op.notes().waits_for_flag : op.notes().sets_flag) = true;
  op.add<plan<signal_op>>({waits, static_cast<std::int32_t>(op.given.integer(VALUE))}, op.input(FLAG));
}

}  // namespace

operation_kinds source_kinds() {
  // clang-format off
  return {
      {.type = GANTRY_OPERATION_RNG, .name = "Bernoulli numbers", .lower = lower_rng,
       .may_read = {STEP}, .writes = {Y}, .needs = {RNG_DISTRIBUTION, SEED, PROBABILITY},
       .takes = {OFFSET, SUBSEQUENCE},
       .applies = is_set_to<RNG_DISTRIBUTION, GANTRY_RNG_DISTRIBUTION_BERNOULLI>},
      {.type = GANTRY_OPERATION_RNG, .name = "normal numbers", .lower = lower_rng,
       .may_read = {STEP}, .writes = {Y}, .needs = {RNG_DISTRIBUTION, SEED},
       .takes = {OFFSET, SUBSEQUENCE, ALPHA, BETA},
       .applies = is_set_to<RNG_DISTRIBUTION, GANTRY_RNG_DISTRIBUTION_NORMAL>},
      {.type = GANTRY_OPERATION_RNG, .name = "uniform numbers", .lower = lower_rng,
       .may_read = {STEP}, .writes = {Y}, .needs = {RNG_DISTRIBUTION, SEED},
       .takes = {OFFSET, SUBSEQUENCE, LOWER, UPPER}},
      {.type = GANTRY_OPERATION_SIGNAL, .name = "signal", .lower = lower_signal,
       .updates = {FLAG}, .needs = {SIGNAL_MODE, VALUE}}};
  // clang-format on
}

}  // namespace gantry::detail::backend
