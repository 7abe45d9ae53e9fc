#include "platform/host/execution/gang.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace gantry::detail::host {
namespace {

struct job {
  void (*work)(const void*, int);
  const void* context;
  int unfinished;
  std::condition_variable finished;
};

struct helper {
  job* assigned = nullptr;
  int member = 0;
  std::condition_variable wake;
};

/// Helpers are never destroyed, so there is no order of destruction to get wrong at exit.
struct helper_pool {
  std::mutex mutex;
  std::vector<helper*> idle;

  [[noreturn]] void serve(helper& self) {
    std::unique_lock lock(mutex);
    for (;;) {
      self.wake.wait(lock, [&] { return self.assigned != nullptr; });
      job& task = *self.assigned;
      lock.unlock();
      task.work(task.context, self.member);
      lock.lock();
      self.assigned = nullptr;
      idle.push_back(&self);
      if (--task.unfinished == 0) task.finished.notify_one();
    }
  }

  void hire() {
    auto* recruit = new helper;
    std::thread([this, recruit] { serve(*recruit); }).detach();
    idle.push_back(recruit);
  }
};

}  // namespace

void run_gang(int size, void (*work)(const void* context, int member), const void* context) {
  static auto& pool = *new helper_pool;
  job task{work, context, size - 1, {}};

  std::unique_lock lock(pool.mutex);
  while (static_cast<int>(pool.idle.size()) < size - 1) pool.hire();  // May throw, so before anyone starts.
  for (int member = 1; member < size; ++member) {
    helper& next = *pool.idle.back();
    pool.idle.pop_back();
    next.assigned = &task;
    next.member = member;
    next.wake.notify_one();
  }
  lock.unlock();

  work(context, 0);

  lock.lock();
  task.finished.wait(lock, [&] { return task.unfinished == 0; });
}

}  // namespace gantry::detail::host
