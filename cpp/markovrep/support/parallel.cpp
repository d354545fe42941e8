#include "markovrep/support/parallel.hpp"

#include <algorithm>
#include <exception>
#include <future>
#include <mutex>

namespace markovrep {

void parallel_for(int64_t n_tasks, int n_threads, Monitor& monitor, const std::function<void(int64_t)>& run_task) {
  std::atomic<int64_t> next_task = 0;
  std::exception_ptr first_error;
  std::once_flag error_flag;
  const auto run_guarded = [&](const auto& function) {
    try {
      function();
    } catch (...) {
      std::call_once(error_flag, [&] { first_error = std::current_exception(); });
      monitor.request_cancellation();
    }
  };
  const auto run_tasks = [&] {
    for (int64_t i = next_task++; i < n_tasks; i = next_task++) {
      monitor.check_interrupt();
      run_task(i);
    }
  };

  std::vector<std::future<void>> workers;
  for (int64_t i = 1; i < std::min<int64_t>(n_threads, n_tasks); ++i) {
    workers.push_back(std::async(std::launch::async, [&] { run_guarded(run_tasks); }));
  }
  run_guarded(run_tasks);
  for (auto& worker : workers) {
    // Only the calling thread receives interrupts, so it polls for them while it waits.
    while (worker.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      run_guarded([&] { monitor.check_interrupt(); });
    }
  }
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace markovrep
