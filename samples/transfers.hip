// One stream uploads batches while another works on them. They meet through a counter in memory, and the host enqueues
// everything without waiting.
#include <gantry/launch.hpp>

#include <iostream>
#include <numeric>

int main() try {
  constexpr std::size_t batches = 4, n = 256;
  const gantry::stream uploads, work;
  const gantry::pinned_buffer<int> inputs(batches * n), sums(batches);
  const gantry::buffer<int> on_device(batches * n), arrived(std::vector{0});
  std::iota(inputs.begin(), inputs.end(), 1);

  int total = 0;
  for (std::size_t batch = 0; batch < batches; ++batch) {
    const std::span<int> part = on_device.span().subspan(batch * n, n);
    gantry::copy_async(uploads, inputs.span().subspan(batch * n, n), part);
    uploads.write_value(arrived.data(), static_cast<int>(batch) + 1);

    work.wait_for_value(arrived.data(), static_cast<int>(batch) + 1, gantry::comparison::at_least);
    const gantry::stream_buffer<int> sum(work, 1);
    work.write_value(sum.data(), 0);
    gantry::launch(work, {gantry::grid(1), gantry::block(n)},
                   [from = part.data(), to = sum.data()] __device__ { atomicAdd(to, from[threadIdx.x]); });
    gantry::copy_async(work, sum, sums.span().subspan(batch, 1));
    work.call_on_host([&, batch] { total += sums[batch]; });
  }
  work.wait();
  std::cout << "the total is " << total << '\n';
  return total == std::reduce(inputs.begin(), inputs.end()) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
