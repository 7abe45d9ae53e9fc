// A window keeps a table in L2 while other data streams past. It needs a reservation to keep it in.
#include <gantry/launch.hpp>

#include <iostream>
#include <optional>
#include <vector>

/// Each look-up needs the one before it, so the time is that of memory's latency.
__global__ void follow(const unsigned* next, unsigned* ends) {
  const std::int64_t own = gantry::this_grid().thread_rank();
  auto at = static_cast<unsigned>(own * 61);
  for (int step = 0; step < 64; ++step) at = next[at];
  ends[own] = at;
}

int main() try {
  const gantry::device_capabilities& device = gantry::capabilities();
  if (device.max_window_bytes == 0) {
    std::cout << device.name << " has no access windows.\n";
    return 0;
  }
  const gantry::stream stream;
  std::vector<unsigned> next(1 << 21);  // 8 MiB
  for (unsigned i = 0; i < next.size(); ++i) next[i] = (i * 1'664'525 + 1'013'904'223) % next.size();
  const gantry::buffer table(next);
  const gantry::buffer<unsigned> ends(32 * device.multiprocessors);
  const gantry::buffer<char> other_data(device.is_emulated ? 1 << 20 : 1 << 28);

  const auto time = [&](std::optional<gantry::access_window> window) {
    const gantry::config config(gantry::grid(device.multiprocessors), gantry::block(32), window);
    const auto look_up = [&] { gantry::launch(stream, config, follow, table.data(), ends.data()); };
    look_up();
    gantry::check(hipMemsetAsync(other_data.data(), 0, other_data.size(), stream.get()), "streaming");
    return 1000 * gantry::time_milliseconds(stream, look_up);
  };
  std::cout << "off: " << time(std::nullopt) << " us\n";
  {
    const gantry::access_window window(table.span());
    const gantry::scoped_l2_reservation reservation(window);
    std::cout << "on:  " << time(reservation.fit(window)) << " us\n";
  }  // L2 is as it was.

  unsigned expected = 0;
  for (int step = 0; step < 64; ++step) expected = next[expected];
  return ends.to_host()[0] == expected ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
