#pragma once

#include "markovrep/agents/training_loop.hpp"
#include "markovrep/processes/dynamics.hpp"

// Environments have Gymnasium's method names, reset and step.

namespace markovrep {

// An environment whose actions are primitive.
struct TabularEnvironment {
  using State = int32_t;

  State reset(Random& random) const { return dynamics.draw_initial_state(random.draw_bits()); }
  StepResult<State> step(State state, int32_t action, int64_t, Random& random) const {
    const Dynamics::Outcome& outcome = dynamics.draw_outcome(state, action, random.draw_bits());
    return {.next_state = outcome.state,
            .reward = outcome.reward,
            .discounted_reward = outcome.reward,
            .discount = discount,
            .n_steps = 1,
            .terminated = outcome.terminated,
            .truncated = false};
  }

  const Dynamics& dynamics;
  double discount;
};

// The options behind a learner's actions. Entry a * n_states + s belongs to the learner's action a in ground state s.
struct OptionTable {
  // `policies` has shape (learner actions, ground states, primitive actions).
  OptionTable(View<int32_t> state_mapping, View<int32_t> option_by_entry, View<double> policies)
      : learner_states(state_mapping), option_ids(option_by_entry) {
    const int64_t n_actions = length(policies) / length(option_ids);
    std::vector<double> probabilities;
    std::vector<int32_t> actions;
    for (int64_t entry = 0; entry < length(option_ids); ++entry) {
      probabilities.clear();
      actions.clear();
      for (int32_t action = 0; action < n_actions; ++action) {
        const double probability = policies[entry * n_actions + action];
        if (probability == 0) continue;
        probabilities.push_back(probability);
        actions.push_back(action);
      }
      action_sampler.add_distribution(probabilities, actions);
    }
  }

  View<int32_t> learner_states;  // indexed by ground state
  View<int32_t> option_ids;      // an option runs while its ID stays the same; a negative ID lasts one step
  AliasSampler<int32_t> action_sampler;
};

// A semi-Markov environment. Each action is an option, which runs until it or the episode terminates.
struct OptionEnvironment {
  using State = int32_t;

  State reset(Random& random) {
    ground_state = dynamics.draw_initial_state(random.draw_bits());
    return options.learner_states[ground_state];
  }

  StepResult<State> step(State, int32_t learner_action, int64_t max_steps, Random& random) {
    const int64_t first_entry = learner_action * length(options.learner_states);
    const int32_t option_id = options.option_ids[first_entry + ground_state];
    StepResult<State> result{};
    result.discount = 1;
    do {
      const int32_t action = options.action_sampler.draw_value(first_entry + ground_state, random.draw_bits());
      const Dynamics::Outcome& outcome = dynamics.draw_outcome(ground_state, action, random.draw_bits());
      result.reward += outcome.reward;
      result.discounted_reward += result.discount * outcome.reward;
      result.discount *= discount;
      result.terminated = outcome.terminated;
      ground_state = outcome.state;
      if (++result.n_steps % 65536 == 0) monitor.check_interrupt();
    } while (!result.terminated && result.n_steps < max_steps && option_id >= 0 &&
             options.option_ids[first_entry + ground_state] == option_id);
    result.next_state = options.learner_states[ground_state];
    return result;
  }

  const Dynamics& dynamics;
  const OptionTable& options;
  double discount;
  Monitor& monitor;
  int32_t ground_state = 0;
};

}  // namespace markovrep
