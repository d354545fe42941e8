#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>
#include <utility>

namespace markovrep {

// Thrown in a worker thread after another thread has failed or the user has interrupted the computation.
struct Cancelled {};

// Reports the progress of a long loop to its caller, and delivers interrupts to the loop as exceptions.
class Monitor {
 public:
  Monitor() = default;
  // `callback` receives the completed fraction. It runs only on the constructing thread, at most once per
  // kCallbackInterval, and interrupts the computation by throwing.
  explicit Monitor(std::function<void(double)> callback) : callback_(std::move(callback)) {}

  void report_progress(double completed_fraction) {
    completed_fraction_.store(completed_fraction, std::memory_order_relaxed);
    check_interrupt();
  }

  void check_interrupt() {
    if (is_cancelled_.load(std::memory_order_relaxed)) throw Cancelled{};
    if (!callback_ || std::this_thread::get_id() != owner_thread_) return;
    const auto now = std::chrono::steady_clock::now();
    if (now - last_callback_time_ < kCallbackInterval) return;
    last_callback_time_ = now;
    callback_(completed_fraction_.load(std::memory_order_relaxed));
  }

  void request_cancellation() { is_cancelled_ = true; }

 private:
  static constexpr std::chrono::milliseconds kCallbackInterval{50};

  std::function<void(double)> callback_;
  std::thread::id owner_thread_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point last_callback_time_ = std::chrono::steady_clock::now();
  std::atomic<double> completed_fraction_ = 0.0;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace markovrep
