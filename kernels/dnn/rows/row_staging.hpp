// A long row whose elements lie far apart would cost a sector for each of them. Such an operand goes through a dense
// copy in the workspace, which a transposition makes at the speed of memory.
#pragma once

#include <gantry/core/cast.hpp>

#include "kernels/dnn/rows/row_problem.hpp"
#include "kernels/planning/planner.hpp"

namespace gantry::detail {

class row_staging {
 public:
  row_staging() = default;

  /// Turns the operands that need it into their copies, if the workspace's limit allows. The outputs come first. A
  /// kernel that `sums_columns` is slow with a thread for each long row, whose sums would not stay in its registers.
  row_staging(planner& plan, std::int64_t rows, std::int64_t columns, std::span<row_operand* const> operands,
              int outputs, bool sums_columns = false);

  /// Copies the inputs, calls `launch` with the operands pointing to the copies, and copies the outputs back.
  template <class Launch>
  void around(const context& on, std::span<row_operand* const> operands, std::byte* workspace, Launch launch) const {
    if (copies_.empty()) return launch(on);
    std::array<void*, 2> destinations{};
    context next = on;
    for (const auto& [operand, is_output, first_byte, cast] : copies_) {
      void* const given = std::exchange(operands[operand]->data, workspace + first_byte);
      if (is_output) {
        destinations.at(operand) = given;
      } else {
        cast.run(std::exchange(next, chained(on)), given, operands[operand]->data);
      }
    }
    launch(next);
    for (const auto& [operand, is_output, first_byte, cast] : copies_) {
      if (is_output) cast.run(chained(on), operands[operand]->data, destinations.at(operand));
    }
  }

  [[nodiscard]] std::size_t workspace_bytes() const noexcept { return workspace_bytes_; }
  [[nodiscard]] std::vector<launch_report> launches_around(const std::vector<launch_report>& between) const;

 private:
  struct copy {
    std::size_t operand;
    bool is_output;
    std::size_t first_byte;
    cast_plan cast;
  };

  std::vector<copy> copies_;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace gantry::detail
