// The solvers that also report a refused argument by its place, as LAPACK does.
#include "bindings/hipblas/entries.hpp"

namespace gantry::detail::hipblas::entries {
namespace {

/// `fields` are the strided form's arguments after the handle, by the names that the refusals start with.
template <class Solve>
void with_info(const call_site& at, int* info, std::vector<std::string_view> fields, Solve solve) {
  required("info", info) = 0;
  try {
    solve();
  } catch (const error& failure) {
    if (!at.has_strides) std::erase_if(fields, [](std::string_view field) { return field.starts_with("stride"); });
    std::string_view reason = failure.what();
    reason.remove_prefix(reason.find(' ') + 1);
    const auto found = std::ranges::find(fields, reason.substr(0, reason.find(' ')));
    if (found != fields.end()) *info = static_cast<int>(fields.begin() - found) - 1;
    throw;
  }
}

}  // namespace

void getrs(const call_site& at, op transpose, int64_t n, int64_t nrhs, input a, int64_t lda, input pivots, output b,
           int64_t ldb, int* info) {
  with_info(at, info,
            {"transpose", "n", "nrhs", "a", "lda", "stride_a", "pivots", "stride_pivots", "b", "ldb", "stride_b", "",
             "batch_count"},
            [&] {
              // Unlike blas::getrs, it does not take null pivots for none.
              getrs_plan(at, {a.type, n, lda, transpose, nrhs, ldb, batches_of(at, a, b), true, pivots.stride})
                  .run_batched(at, a, pivots, b);
            });
}

void geqrf(const call_site& at, int64_t m, int64_t n, output a, int64_t lda, output tau, int* info) {
  with_info(at, info, {"m", "n", "a", "lda", "stride_a", "tau", "stride_tau", "", "batch_count"},
            [&] { blas::geqrf(at, m, n, a, lda, tau); });
}

void gels(const call_site& at, op transpose, int64_t m, int64_t n, int64_t nrhs, output a, int64_t lda, output b,
          int64_t ldb, int* info, output_pointer device_info) {
  with_info(at, info,
            {"transpose", "m", "n", "nrhs", "a", "lda", "stride_a", "b", "ldb", "stride_b", "", "info", "batch_count"},
            [&] {
              if (transpose == op::conjugate_transpose && !is_complex(a.type))
                checks{"gels"}.refuse("transpose = conjugate_transpose is for complex numbers; use none or transpose");
              blas::gels(at, transpose, m, n, nrhs, a, lda, b, ldb, device_info);
            });
}

}  // namespace gantry::detail::hipblas::entries
