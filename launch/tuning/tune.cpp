#include <gantry/launch/tune.hpp>

#include <gantry/launch/event.hpp>
#include <gantry/launch/scopes.hpp>

#include <algorithm>
#include <iomanip>
#include <limits>

#include "launch/core/declared_kernel.hpp"
#include "launch/core/geometry.hpp"
#include "launch/core/kernel_record.hpp"
#include "launch/core/reporting.hpp"
#include "launch/tuning/timing.hpp"
#include "launch/tuning/tuning_file.hpp"

namespace gantry {
namespace detail {
namespace {

constexpr int most_repeats = 1'000'000;

std::string refusal_of(stream_ref stream, const config& candidate, kernel_record& kernel, const config* declared) {
  try {
    const route checked(with_declared(kernel, declared, candidate), kernel);
    if (const partition_record* partition = partition_of(stream)) check_fits_partition(checked, *partition);
    return {};
  } catch (const error& refusal) {
    if (refusal.native_code() != hipSuccess) throw;  // The runtime has failed, which says nothing of the candidate.
    return refusal.what();
  }
}

}  // namespace

double median_microseconds(stream_ref stream, const tuning& what, const config& candidate,
                           const std::function<void(const config&)>& run) {
  std::optional<scoped_l2_reservation> reservation;  // Its end also clears this candidate's lines for the next.
  if (const auto& window = candidate.get<access_window>()) reservation.emplace(*window);

  std::vector<double> times(what.repeats + 1);
  for (double& time : times) {
    if (what.restore) what.restore();
    time = 1e3 * time_milliseconds(stream, [&] { run(candidate); });
  }
  std::sort(times.begin() + 1, times.end());  // The first was to warm up.
  return times[1 + what.repeats / 2];
}

tuning_result tune(stream_ref stream, const tuning& what, const kernel_ref& kernel,
                   const std::function<void(const config&)>& run) {
  const int device = stream.device();
  const scoped_device on_device(device);
  kernel_record& record = kernel_record::of(kernel, device);
  if (what.candidates.empty()) record.refuse(errc::invalid_argument, "tune has no candidates; give at least one");
  if (what.repeats < 1 || what.repeats > most_repeats) {
    record.refuse(errc::invalid_argument, "tune's repeats = ", what.repeats, " is outside the limits of 1 to ",
                  most_repeats);
  }

  tuning_result result;
  for (const config& candidate : what.candidates)
    result.table.push_back({candidate, {}, refusal_of(stream, candidate, record, kernel.declared)});
  const auto is_accepted = [](const tuning_result::row& row) { return row.refusal.empty(); };
  if (std::ranges::none_of(result.table, is_accepted)) {
    refuse(errc::invalid_argument, "tune: all ", result.table.size(),
           " candidates are refused; the first: ", result.table[0].refusal);
  }

  // A stored result counts only if it names a candidate that may still run.
  const tuning_key key{record.name(), what.problem, capabilities(stream).name};
  const std::optional<tuning_entry> stored = what.file.empty() ? std::nullopt : look_up_tuning(what.file, key);
  for (tuning_result::row& row : result.table) {
    if (!stored || !is_accepted(row) || describe(row.candidate) != stored->config) continue;
    row.microseconds = result.microseconds = stored->microseconds;
    result.best = row.candidate;
    result.is_from_file = true;
    return result;
  }

  if (stream.is_capturing())
    record.refuse(errc::capture, "tune waits, which a stream that is being captured cannot; tune first");
  result.microseconds = std::numeric_limits<double>::infinity();
  for (tuning_result::row& row : result.table) {
    if (!is_accepted(row)) continue;
    const double time = row.microseconds.emplace(median_microseconds(stream, what, row.candidate, run));
    if (time >= result.microseconds) continue;
    result.best = row.candidate;
    result.microseconds = time;
  }
  if (what.restore) what.restore();
  if (!what.file.empty()) store_tuning(what.file, key, {result.microseconds, describe(result.best)});
  return result;
}

}  // namespace detail

std::ostream& operator<<(std::ostream& out, const tuning_result& result) {
  for (const auto& [candidate, microseconds, refusal] : result.table) {
    const std::string time = microseconds ? detail::concatenate(std::fixed, std::setprecision(2), *microseconds, " us")
                                          : (refusal.empty() ? "not run" : "refused");
    out << detail::concatenate(microseconds == result.microseconds ? '*' : ' ', std::setw(13), time, "  ",
                               detail::describe(candidate), refusal.empty() ? "" : " (" + refusal + ")", '\n');
  }
  return out;
}

}  // namespace gantry
