#pragma once

#include "markovrep/support/portable_math.hpp"
#include "markovrep/support/types.hpp"

namespace markovrep {

// A rate that changes linearly or geometrically from `initial_value` at time 0 to `final_value` at time `duration`, and
// is constant afterwards.
struct RateSchedule {
  double initial_value;
  double final_value;
  int64_t duration = 0;
  bool is_geometric = false;
  double visit_exponent = 0;  // a step size is also divided by the update count of its row to this power

  double compute_value(int64_t time) const {
    if (time >= duration) return final_value;
    const double fraction = static_cast<double>(time) / static_cast<double>(duration);
    return is_geometric ? initial_value * portable::exp(fraction * portable::log(final_value / initial_value))
                        : initial_value + fraction * (final_value - initial_value);
  }
};

// The step size for each update of a Q-table.
class StepSizeSchedule {
 public:
  StepSizeSchedule(const RateSchedule& schedule, int64_t n_rows)
      : schedule_(schedule), update_counts_(schedule.visit_exponent > 0 ? n_rows : 0) {}

  // Also counts one update of `row`.
  double compute_next_step_size(int64_t row, int64_t time) {
    const double rate = schedule_.compute_value(time);
    if (update_counts_.empty()) return rate;
    return rate * portable::exp(-schedule_.visit_exponent * portable::log(++update_counts_[row]));
  }

 private:
  RateSchedule schedule_;
  std::vector<double> update_counts_;
};

}  // namespace markovrep
