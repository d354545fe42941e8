#pragma once

#include <deque>

#include "markovrep/agents/experience.hpp"
#include "markovrep/agents/q_table.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

struct OptimisticSettings {
  int32_t n_samples;     // per estimate of a state-action pair
  double margin;         // the smallest change of value that triggers an update
  double initial_value;  // an upper bound on every optimal Q-value
};

// The base of the learners that explore by optimistic initialization.
class OptimisticLearner {
 public:
  OptimisticLearner(const ActionMask& action_mask, const OptimisticSettings& settings)
      : q_table(action_mask, settings.initial_value), action_mask_(action_mask), settings_(settings) {}

  int32_t select_action(int32_t state, int64_t, Random& random) const {
    return q_table.draw_greedy_action(state, random.draw_bits());
  }

  QTable q_table;

 protected:
  const ActionMask& action_mask_;
  OptimisticSettings settings_;
};

// Delayed Q-learning (Strehl et al., 2006). A Q-value is set to the mean of a batch of targets plus the margin, if that
// lowers it by at least the margin.
class DelayedQ : public OptimisticLearner {
 public:
  DelayedQ(const ActionMask& action_mask, const OptimisticSettings& settings)
      : OptimisticLearner(action_mask, settings), batches_(action_mask.size()) {}

  void update_values(const Experience<int32_t>& experience, Random&) {
    Batch& batch = batches_[action_mask_.get_row(experience.state, experience.action)];
    ++n_steps_;
    if (!batch.is_learning) {
      batch.is_learning = batch.last_attempt_step < last_update_step_;
      return;
    }
    batch.target_sum += experience.reward + experience.discount * q_table.get_max_value(experience.next_state);
    if (++batch.size < settings_.n_samples) return;
    const double mean_target = batch.target_sum / batch.size;
    const bool should_update =
        q_table.get_value(experience.state, experience.action) - mean_target >= 2 * settings_.margin;
    if (should_update) {
      q_table.set_value(experience.state, experience.action, mean_target + settings_.margin);
      last_update_step_ = n_steps_;
    }
    const bool is_learning = should_update || batch.last_attempt_step < last_update_step_;
    batch = {.last_attempt_step = n_steps_, .is_learning = is_learning};
  }

 private:
  struct Batch {
    double target_sum = 0;
    int64_t last_attempt_step = 0;
    int32_t size = 0;
    bool is_learning = true;  // the LEARN flag of the paper
  };

  std::vector<Batch> batches_;
  int64_t n_steps_ = 0;
  int64_t last_update_step_ = 0;
};

// R-max. It plans in the empirical model of the first n_samples transitions of each state-action pair. A pair with
// fewer samples is unknown, and keeps its optimistic value.
class RMax : public OptimisticLearner {
 public:
  RMax(const ActionMask& action_mask, const OptimisticSettings& settings, Monitor& monitor);

  void update_values(const Experience<int32_t>& experience, Random&) {
    const int64_t row = action_mask_.get_row(experience.state, experience.action);
    if (sample_counts_[row] < settings_.n_samples) record_sample(row, experience);
    backup_budget_ += kBackupsPerStep;
    if (!queue_.empty()) propagate_changes();
  }

 private:
  // Backups are budgeted, because solving a large model for each newly known pair would take quadratic time.
  // Stale values are still optimistic.
  static constexpr int64_t kInitialBackupBudget = 5'000'000;
  static constexpr int64_t kBackupsPerStep = 16;

  struct RowModel {
    double reward = 0;
    std::vector<int32_t> successors;
    std::vector<double> weights;  // discounted transition probabilities
  };

  void record_sample(int64_t row, const Experience<int32_t>& experience);
  void propagate_changes();
  void back_up_row(int64_t row);

  Monitor& monitor_;
  int64_t backup_budget_ = kInitialBackupBudget;
  std::vector<int32_t> sample_counts_;
  std::vector<RowModel> row_models_;
  std::vector<std::vector<int64_t>> incoming_known_rows_;
  std::vector<double> propagated_values_;  // the value of each state when its incoming rows were last backed up
  std::vector<uint8_t> is_queued_;
  std::deque<int32_t> queue_;
};

}  // namespace markovrep
