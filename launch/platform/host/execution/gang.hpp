#pragma once

namespace gantry::detail::host {

/// Calls `work(context, i)` for each i below `size`, all at once, each on an OS thread of its own; then returns.
void run_gang(int size, void (*work)(const void* context, int member), const void* context);

template <class Work>
void run_gang(int size, const Work& work) {
  run_gang(size, [](const void* context, int member) { (*static_cast<const Work*>(context))(member); }, &work);
}

}  // namespace gantry::detail::host
