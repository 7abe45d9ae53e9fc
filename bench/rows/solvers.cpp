#include <gantry/blas.hpp>

#include <algorithm>
#include <numeric>
#include <random>

#include "bench/cases.hpp"
#include "bench/kernel_row.hpp"

namespace gantry::bench {
namespace {

/// Factors that are known, and whose product costs one step an element: off the diagonal, each has rank one. L is so
/// small that pivoting finds these very factors, in whatever order the rows are.
class known_factors {
 public:
  known_factors(std::int64_t n, std::uint64_t seed) : lines_(n) {
    std::mt19937_64 random(seed);
    const double bound = 0.8 / std::pow(n, 0.25);
    std::uniform_real_distribution<double> small(-bound, bound), large(1, 2);
    double sum = 0;
    for (line& each : lines_) {
      each = {small(random), small(random), small(random), small(random), large(random), sum};
      sum += each.l_column * each.u_row;
    }
  }

  /// As getrf leaves it.
  [[nodiscard]] double factor(std::int64_t i, std::int64_t j) const {
    return i == j  ? lines_[i].diagonal
           : i > j ? lines_[i].l_row * lines_[j].l_column
                   : lines_[i].u_row * lines_[j].u_column;
  }

  [[nodiscard]] double product(std::int64_t i, std::int64_t j) const {
    const double before = lines_[i].l_row * lines_[j].u_column * lines_[std::min(i, j)].sum_before;
    return before + factor(i, j) * (i > j ? lines_[j].diagonal : 1);
  }

 private:
  struct line {
    double l_row, l_column, u_row, u_column, diagonal, sum_before;
  };

  std::vector<line> lines_;
};

template <class T>
void upload_products(const random_array& to, std::int64_t count, std::int64_t n) {
  std::vector<T> values(count * n * n);
  std::vector<std::int64_t> rows(n);
  std::iota(rows.begin(), rows.end(), 0);
  std::mt19937_64 random(n);
  for (std::int64_t batch = 0; batch < count; ++batch) {
    const known_factors known(n, batch);
    std::ranges::shuffle(rows, random);
    for (std::int64_t j = 0; j < n; ++j) {
      for (std::int64_t i = 0; i < n; ++i) values[(batch * n + j) * n + rows[i]] = static_cast<T>(known.product(i, j));
    }
  }
  check(hipDeviceSynchronize(), "filling the matrices");
  check(hipMemcpy(to.data(), values.data(), to.bytes().size(), hipMemcpyHostToDevice), "copying the matrices");
}

}  // namespace

row make_getrf_row(const bench_case& spec, stopwatch& clock) {
  const stream_ref stream = clock.stream();
  const std::int64_t n = spec.shape.back(), count = spec.shape.size() > 1 ? spec.shape[0] : 1;
  const random_array a(stream, spec.type, count * n * n, 1), first_a(stream, spec.type, count * n * n, 1);
  const random_array pivots(stream, data_type::s32, count * n, 2), info(stream, data_type::s32, count, 3);
  (spec.type == data_type::f64 ? upload_products<double> : upload_products<float>)(first_a, count, n);

  std::vector<sample> expected;
  for (const std::int64_t index : sample_indices(count * n * n, 512))
    expected.push_back({index, known_factors(n, index / n / n).factor(index % n, index / n % n), 1 / std::sqrt(n)});

  const lu_call call{spec.type, count, n, a.data(), static_cast<int*>(pivots.data()), static_cast<int*>(info.data())};
  const blas::getrf_plan plan({.type = spec.type, .n = n, .lda = n, .batches = {count, n * n}, .stride_pivots = n});
  row made = make_kernel_row({run_of(stream, plan, call.a, call.pivots, call.info),
                              getrf_peers(stream, call),
                              a,
                              expected,
                              n,
                              {pivots, info},
                              first_a},
                             clock);
  made.flops = static_cast<double>(count) * 2 * std::pow(n, 3) / 3;
  return made;
}

}  // namespace gantry::bench
