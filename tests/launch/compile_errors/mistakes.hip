// With no MISTAKE defined this compiles. With each one, it must fail in Gantry's own words.
#include <gantry/launch.hpp>

#include <string>

#ifndef MISTAKE
#define MISTAKE 0
#endif

void takes_pointer_and_count(float* x, std::int64_t n);
void takes_string(std::string text);

void use(gantry::stream_ref stream, [[maybe_unused]] const gantry::buffer<float>& x) {
  const gantry::config config(gantry::grid(1), gantry::block(1));
#if MISTAKE == 0
  gantry::launch(stream, config.with(gantry::grid(2)), takes_pointer_and_count, x.data(), 1);
#elif MISTAKE == 1
  gantry::config(gantry::cluster(2), gantry::grid(4), gantry::cluster(4));
#elif MISTAKE == 2
  (void)config.with(gantry::priority(1), std::optional<gantry::priority>());
#elif MISTAKE == 3
  gantry::config(gantry::grid(4), 256);
#elif MISTAKE == 4
  gantry::launch(stream, config, takes_pointer_and_count, x.data());
#elif MISTAKE == 5
  gantry::prepare(config, takes_pointer_and_count)(stream, x.data(), 1, 2);
#elif MISTAKE == 6
  gantry::launch(stream, config, takes_pointer_and_count, static_cast<const float*>(x.data()), 1);
#elif MISTAKE == 7
  (void)gantry::try_launch(stream, config, takes_pointer_and_count, x, 1);
#elif MISTAKE == 8
  gantry::launch(stream, config, takes_string, "converts, but not to plain bytes");
#elif MISTAKE == 9
  gantry::reads(x.data());
#elif MISTAKE == 10
  gantry::copy_async(stream, x, gantry::buffer<int>(1));
#endif
}
