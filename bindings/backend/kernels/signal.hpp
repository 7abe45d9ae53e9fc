// Sets a flag in device memory, or holds a stream until the flag has a value.
#pragma once

#include <gantry/core/tensor.hpp>

#include "bindings/backend/kernels/one_launch.hpp"

namespace gantry::detail::backend {

struct signal_attributes {
  bool waits;
  std::int32_t value;
};

struct signal_problem {
  std::int32_t* flag;
  std::int32_t value;
};

class signal_plan : public one_launch<signal_problem> {
 public:
  signal_plan(const signal_attributes& attributes, const tensor_layout& flag);

  void run(const context& on, void* flag) const { launch(on, {static_cast<std::int32_t*>(flag), problem_.value}); }
};

}  // namespace gantry::detail::backend
