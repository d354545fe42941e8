#pragma once

#include <cmath>

#include "markovrep/agents/action_mask.hpp"
#include "markovrep/errors/errors.hpp"
#include "markovrep/processes/mdp.hpp"
#include "markovrep/support/buffer.hpp"

namespace markovrep {

// A table of Q-values that caches the greedy actions of each state. Most updates leave them unchanged and avoid a scan.
class QTable {
 public:
  QTable(const ActionMask& action_mask, double initial_value)
      : n_actions_(action_mask.n_actions),
        values_(action_mask.size()),
        greedy_actions_(action_mask.size()),
        caches_(action_mask.n_states) {
    for (int64_t row = 0; row < action_mask.size(); ++row) {
      values_[row] = action_mask.is_available(row) ? initial_value : -kInfinity;
    }
    for (int32_t state = 0; state < action_mask.n_states; ++state) rebuild_cache(state);
  }

  double get_value(int32_t state, int32_t action) const { return values_[state * n_actions_ + action]; }
  double get_max_value(int32_t state) const { return caches_[state].max_value; }
  int32_t get_first_greedy_action(int32_t state) const { return caches_[state].first_action; }
  // Breaks ties uniformly at random.
  int32_t draw_greedy_action(int32_t state, uint64_t random_bits) const {
    const GreedyCache& cache = caches_[state];
    return cache.n_greedy == 1 ? cache.first_action
                               : greedy_actions_[state * n_actions_ + scale_to_index(cache.n_greedy, random_bits)];
  }

  void set_value(int32_t state, int32_t action, double value) {
    GreedyCache& cache = caches_[state];
    const double old_value = std::exchange(values_[state * n_actions_ + action], value);
    if (action == cache.first_action && cache.n_greedy == 1 && value > cache.non_greedy_bound) {
      cache.max_value = value;
    } else if (old_value < cache.max_value && value < cache.max_value) {
      cache.non_greedy_bound = std::max(cache.non_greedy_bound, value);
    } else if (value != old_value) {
      rebuild_cache(state);
    }
  }

  // Inverts potential-based shaping: Q(s, a) = shaped_table(s, a) + get_potential(s).
  template <class PotentialFunction>
  void assign_unshaped_values(const QTable& shaped_table, const PotentialFunction& get_potential) {
    for (int32_t state = 0; state < length(caches_); ++state) {
      for (int32_t action = 0; action < n_actions_; ++action) {
        values_[state * n_actions_ + action] = shaped_table.get_value(state, action) + get_potential(state);
      }
      rebuild_cache(state);
    }
  }

  const Buffer<double>& get_values() const { return values_; }

 private:
  struct GreedyCache {
    double max_value;
    double non_greedy_bound;  // an upper bound on the values of the non-greedy actions
    int32_t first_action;
    int32_t n_greedy;
  };

  void rebuild_cache(int32_t state) {
    const double* q_values = &values_[state * n_actions_];
    int32_t* greedy_actions = &greedy_actions_[state * n_actions_];
    double max_value = -kInfinity;
    double second_max_value = -kInfinity;
    for (int32_t action = 0; action < n_actions_; ++action) {
      second_max_value = std::max(second_max_value, std::min(max_value, q_values[action]));
      max_value = std::max(max_value, q_values[action]);
    }
    int32_t n_greedy = 0;
    for (int32_t action = 0; action < n_actions_; ++action) {
      greedy_actions[n_greedy] = action;
      n_greedy += q_values[action] == max_value;
    }
    if (!(std::abs(max_value) < kInfinity)) throw LimitError("the Q-values overflowed the floating point range");
    caches_[state] = {.max_value = max_value,
                      .non_greedy_bound = second_max_value,
                      .first_action = greedy_actions[0],
                      .n_greedy = n_greedy};
  }

  int64_t n_actions_;
  Buffer<double> values_;
  Buffer<int32_t> greedy_actions_;  // packed at the start of each state's rows
  Buffer<GreedyCache> caches_;
};

}  // namespace markovrep
