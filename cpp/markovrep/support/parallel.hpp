#pragma once

#include <functional>

#include "markovrep/support/monitor.hpp"
#include "markovrep/support/types.hpp"

namespace markovrep {

// Calls run_task(0) ... run_task(n_tasks - 1) on up to `n_threads` threads, and rethrows the first exception.
// Tasks must not depend on the order in which they run.
void parallel_for(int64_t n_tasks, int n_threads, Monitor& monitor, const std::function<void(int64_t)>& run_task);

}  // namespace markovrep
