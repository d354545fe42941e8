#include "markovrep/agents/optimistic.hpp"

#include "markovrep/planning/bellman.hpp"

namespace markovrep {

RMax::RMax(const ActionMask& action_mask, const OptimisticSettings& settings, Monitor& monitor)
    : OptimisticLearner(action_mask, settings),
      monitor_(monitor),
      sample_counts_(action_mask.size()),
      row_models_(action_mask.size()),
      incoming_known_rows_(action_mask.n_states),
      propagated_values_(action_mask.n_states, settings.initial_value),
      is_queued_(action_mask.n_states) {}

void RMax::record_sample(int64_t row, const Experience<int32_t>& experience) {
  auto& [reward, successors, weights] = row_models_[row];
  reward += experience.reward / settings_.n_samples;
  if (experience.discount > 0) {
    const auto index = std::ranges::find(successors, experience.next_state) - successors.begin();
    if (index == length(successors)) {
      successors.push_back(experience.next_state);
      weights.push_back(0);
    }
    weights[index] += experience.discount / settings_.n_samples;
  }
  if (++sample_counts_[row] < settings_.n_samples) return;
  for (const int32_t successor : successors) incoming_known_rows_[successor].push_back(row);
  back_up_row(row);
}

void RMax::propagate_changes() {
  for (int64_t n_processed = 1; !queue_.empty() && backup_budget_ > 0; ++n_processed) {
    const int32_t state = queue_.front();
    queue_.pop_front();
    is_queued_[state] = false;
    propagated_values_[state] = q_table.get_max_value(state);
    for (const int64_t row : incoming_known_rows_[state]) back_up_row(row);
    backup_budget_ -= length(incoming_known_rows_[state]);
    if (n_processed % 1024 == 0) monitor_.check_interrupt();
  }
}

void RMax::back_up_row(int64_t row) {
  const auto& [reward, successors, weights] = row_models_[row];
  const auto state = static_cast<int32_t>(row / action_mask_.n_actions);
  const auto action = static_cast<int32_t>(row % action_mask_.n_actions);
  const double next_value =
      compute_sparse_dot(successors.data(), weights.data(), length(weights), propagated_values_.data());
  q_table.set_value(state, action, reward + next_value);
  const double change = std::abs(q_table.get_max_value(state) - propagated_values_[state]);
  const double min_change = std::max(settings_.margin, 1e3 * kMachineEpsilon * std::abs(propagated_values_[state]));
  if (change > min_change && !std::exchange(is_queued_[state], true)) queue_.push_back(state);
}

}  // namespace markovrep
