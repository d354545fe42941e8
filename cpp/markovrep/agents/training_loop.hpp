#pragma once

#include <algorithm>

#include "markovrep/agents/experience.hpp"
#include "markovrep/support/monitor.hpp"
#include "markovrep/support/random.hpp"

namespace markovrep {

// The result of one action or option in an environment.
template <class State>
struct StepResult {
  State next_state;
  double reward;
  double discounted_reward;
  double discount;  // compounded over n_steps
  int64_t n_steps;
  bool terminated;
  bool truncated;
};

// `budget` and `checkpoint_interval` are in episodes if `counts_episodes`, and otherwise in steps.
struct TrainingConfig {
  int64_t budget;
  int64_t checkpoint_interval;
  int64_t max_episode_length;
  bool counts_episodes;
  bool is_shaping_invariant;  // whether the potential after a truncation is 0
};

// Sums since the last checkpoint. All except n_steps and total_reward are over completed episodes.
struct IntervalStatistics {
  double n_steps = 0;
  double total_reward = 0;
  double n_episodes = 0;
  double total_length = 0;
  double total_return = 0;
  double total_shaped_return = 0;
  double n_terminations = 0;
};

// Potential-based reward shaping (Equation 3.2). `discount` is 0 on termination.
inline double compute_shaped_reward(double reward, double potential, double next_potential, double discount,
                                    bool ignores_next_potential) {
  return reward + (ignores_next_potential ? 0 : discount * next_potential) - potential;
}

// The training loop of every online learner. If `shaped_learner` is not null, this is one level of Algorithm 3.1:
// `shaped_learner` selects the actions and learns from shaped rewards, and `learner` learns off-policy from the same
// transitions with the true rewards.
template <class Environment, class Learner, class PotentialFunction, class CheckpointCallback>
void run_training_loop(Environment& environment, Learner& learner, Learner* shaped_learner,
                       const PotentialFunction& get_potential, const TrainingConfig config, Random random,
                       Monitor& monitor, const CheckpointCallback& record_checkpoint) {
  using State = typename Environment::State;
  constexpr int64_t kStepsPerInterruptCheck = 4096;
  constexpr double kMinCumulativeDiscount = 1e-100;  // smaller values would become denormal, which is slow
  Learner& behavior_learner = shaped_learner ? *shaped_learner : learner;
  IntervalStatistics statistics;
  [[maybe_unused]] bool has_negative_rewards = false;
  int64_t time = 0;
  int64_t n_steps = 0;
  int64_t n_steps_at_checkpoint = 0;

  State state{};
  int64_t episode_length = 0;
  double episode_return = 0;
  double shaped_return = 0;
  double cumulative_discount = 1;
  double potential = 0;

  for (int64_t checkpoint_time = 0; checkpoint_time < config.budget;) {
    checkpoint_time = std::min(config.budget, checkpoint_time + config.checkpoint_interval);
    while (time < checkpoint_time) {
      monitor.check_interrupt();
      const int64_t next_interrupt_check = n_steps + kStepsPerInterruptCheck;
      while (time < checkpoint_time && n_steps < next_interrupt_check) {
        if (episode_length == 0) {
          state = environment.reset(random);
          episode_return = 0;
          shaped_return = 0;
          cumulative_discount = 1;
          if (shaped_learner) potential = get_potential(state);
        }
        const int32_t action = behavior_learner.select_action(state, time, random);
        const int64_t remaining_budget = config.counts_episodes ? config.max_episode_length : config.budget - n_steps;
        const int64_t max_steps = std::min(config.max_episode_length - episode_length, remaining_budget);
        StepResult<State> result = environment.step(state, action, max_steps, random);
        episode_length += result.n_steps;
        n_steps += result.n_steps;
        const bool is_last = result.terminated | result.truncated | (episode_length >= config.max_episode_length);
        const double discount = result.terminated ? 0 : result.discount;

        if constexpr (requires { learner.assign_unshaped_values(learner, get_potential); }) {
          // With negative rewards the initial values are optimistic, and a learner that never acts cannot correct them.
          if (shaped_learner && result.discounted_reward < 0 && !std::exchange(has_negative_rewards, true)) {
            learner.assign_unshaped_values(*shaped_learner, get_potential);
          }
        }
        const auto make_experience = [&](double reward) {
          return Experience<State>{.state = state,
                                   .action = action,
                                   .reward = reward,
                                   .next_state = result.next_state,
                                   .discount = discount,
                                   .is_last = is_last,
                                   .time = time};
        };
        Random shaped_random = random;  // both learners draw the same numbers, so that their updates correspond
        learner.update_values(make_experience(result.discounted_reward), random);
        if (shaped_learner) {
          const double next_potential = result.terminated ? 0 : get_potential(result.next_state);
          const double shaped_reward = compute_shaped_reward(result.discounted_reward, potential, next_potential,
                                                             discount, is_last & config.is_shaping_invariant);
          shaped_learner->update_values(make_experience(shaped_reward), shaped_random);
          shaped_return += cumulative_discount * shaped_reward;
          potential = next_potential;
          cumulative_discount = cumulative_discount > kMinCumulativeDiscount ? cumulative_discount * discount : 0;
        }

        state = std::move(result.next_state);
        episode_return += result.reward;
        statistics.total_reward += result.reward;
        if (is_last) {
          statistics.n_episodes += 1;
          statistics.total_length += static_cast<double>(episode_length);
          statistics.total_return += episode_return;
          statistics.total_shaped_return += shaped_return;
          statistics.n_terminations += result.terminated;
          episode_length = 0;
        }
        time = config.counts_episodes ? time + is_last : n_steps;
      }
    }
    statistics.n_steps = static_cast<double>(n_steps - n_steps_at_checkpoint);
    n_steps_at_checkpoint = n_steps;
    record_checkpoint(std::exchange(statistics, {}));
  }
}

}  // namespace markovrep
