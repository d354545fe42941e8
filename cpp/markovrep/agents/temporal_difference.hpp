#pragma once

#include "markovrep/agents/experience.hpp"
#include "markovrep/agents/q_table.hpp"
#include "markovrep/agents/schedule.hpp"

namespace markovrep {

struct TemporalDifferenceSettings {
  RateSchedule alpha;
  RateSchedule epsilon;
  double initial_value;
};

// The base of the temporal-difference learners.
class EpsilonGreedyLearner {
 public:
  EpsilonGreedyLearner(const ActionMask& action_mask, const TemporalDifferenceSettings& settings)
      : q_table(action_mask, settings.initial_value),
        action_mask_(action_mask),
        epsilon_(settings.epsilon),
        alpha_(settings.alpha, action_mask.size()) {}

  int32_t select_action(int32_t state, int64_t time, Random& random) const {
    const uint64_t random_bits = random.draw_bits();
    const bool should_explore = static_cast<uint32_t>(random_bits) < epsilon_.compute_value(time) * 0x1p32;
    return should_explore ? action_mask_.draw_action(state, random_bits)
                          : q_table.draw_greedy_action(state, random_bits);
  }

  QTable q_table;

 protected:
  void apply_td_update(QTable& table, const Experience<int32_t>& experience, double next_value) {
    const int64_t row = action_mask_.get_row(experience.state, experience.action);
    const double step_size = alpha_.compute_next_step_size(row, experience.time);
    const double value = table.get_value(experience.state, experience.action);
    const double td_error = experience.reward + experience.discount * next_value - value;
    table.set_value(experience.state, experience.action, value + step_size * td_error);
  }

 private:
  const ActionMask& action_mask_;
  RateSchedule epsilon_;
  StepSizeSchedule alpha_;
};

class QLearning : public EpsilonGreedyLearner {
 public:
  using EpsilonGreedyLearner::EpsilonGreedyLearner;

  void update_values(const Experience<int32_t>& experience, Random&) {
    apply_td_update(q_table, experience, q_table.get_max_value(experience.next_state));
  }
  void assign_unshaped_values(const QLearning& shaped_learner, const auto& get_potential) {
    q_table.assign_unshaped_values(shaped_learner.q_table, get_potential);
  }
};

// Double Q-learning. A randomly chosen estimator selects the next action, and the other evaluates it.
// `q_table` is their mean.
class DoubleQ : public EpsilonGreedyLearner {
 public:
  DoubleQ(const ActionMask& action_mask, const TemporalDifferenceSettings& settings)
      : EpsilonGreedyLearner(action_mask, settings), estimators_{q_table, q_table} {}

  void update_values(const Experience<int32_t>& experience, Random& random) {
    const uint64_t random_bits = random.draw_bits();
    QTable& selector = estimators_[random_bits & 1];
    const QTable& evaluator = estimators_[~random_bits & 1];
    const int32_t next_action = selector.draw_greedy_action(experience.next_state, random_bits);
    apply_td_update(selector, experience, evaluator.get_value(experience.next_state, next_action));
    const int32_t state = experience.state;
    const int32_t action = experience.action;
    q_table.set_value(state, action, (selector.get_value(state, action) + evaluator.get_value(state, action)) / 2);
  }

  void assign_unshaped_values(const DoubleQ& shaped_learner, const auto& get_potential) {
    q_table.assign_unshaped_values(shaped_learner.q_table, get_potential);
    for (const int i : {0, 1}) estimators_[i].assign_unshaped_values(shaped_learner.estimators_[i], get_potential);
  }

 private:
  QTable estimators_[2];
};

// SARSA. The next action is drawn during the update, and select_action then returns it.
class Sarsa : public EpsilonGreedyLearner {
 public:
  using EpsilonGreedyLearner::EpsilonGreedyLearner;

  int32_t select_action(int32_t state, int64_t time, Random& random) const {
    return next_action_ >= 0 ? next_action_ : EpsilonGreedyLearner::select_action(state, time, random);
  }

  void update_values(const Experience<int32_t>& experience, Random& random) {
    const int32_t next_action = EpsilonGreedyLearner::select_action(experience.next_state, experience.time, random);
    apply_td_update(q_table, experience, q_table.get_value(experience.next_state, next_action));
    next_action_ = experience.is_last ? -1 : next_action;
  }

 private:
  int32_t next_action_ = -1;
};

}  // namespace markovrep
