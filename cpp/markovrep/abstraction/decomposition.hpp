#pragma once

#include <memory>

#include "markovrep/abstraction/block_layout.hpp"
#include "markovrep/abstraction/option_model.hpp"

namespace markovrep {

// A hierarchical decomposition of an MDP. Each block that is not flat (see BlockLayout) has options, with exact models
// from all of its states.
class Decomposition {
 public:
  // The target_block of a task option: one that is optimal for the rewards and for given values of the exit states.
  static constexpr int32_t kNoTarget = -1;

  struct Option {
    int32_t target_block;
    Buffer<int32_t> actions;
    Buffer<double> model;  // see OptionModelSolver::compute_model
  };

  // The CSR arrays of the abstract MDP, which has the same discount as the ground MDP.
  struct AbstractMdp {
    std::vector<int64_t> row_offsets{0};
    std::vector<int32_t> successors;
    std::vector<double> probabilities;
    std::vector<double> rewards;
  };

  // The arrays of `mdp` must outlive the decomposition.
  Decomposition(const MdpView& mdp, View<int32_t> blocks, int32_t n_blocks, double discount, int n_threads,
                Monitor& monitor);

  // Returns a decomposition with the same options for the task of reaching `goal_states`, each of value 1 / discount.
  // Row goal_rows[i] terminates in a goal with probability goal_probabilities[i]. Both index arrays must be sorted.
  Decomposition create_goal_task(View<int32_t> goal_states, View<int64_t> goal_rows, View<double> goal_probabilities,
                                 int n_threads, Monitor& monitor) const;

  // Replaces the task option of each of `blocks` with the optimal one for `ground_values`.
  void update_task_options(View<int32_t> blocks, View<double> ground_values, double tolerance, int n_threads,
                           Monitor& monitor);

  AbstractMdp build_abstract_mdp() const;

  // Writes the value and the first action of each ground state's best option under `abstract_values`.
  void compute_ground_solution(View<double> abstract_values, View<int32_t> abstract_actions,
                               std::span<double> ground_values, std::span<int32_t> ground_actions, int n_threads,
                               Monitor& monitor) const;

  View<int32_t> get_abstract_states() const { return layout_->abstract_states; }
  // A flat block has no options.
  std::vector<const Option*> get_options(int32_t block) const;

 private:
  struct OptionEntry {
    std::shared_ptr<const Option> option;
    bool has_task_rewards;  // whether the rewards in the option's model belong to this task
  };

  bool is_goal(int32_t state) const { return std::ranges::binary_search(goal_states_, state); }
  double get_reward(int64_t row) const;
  Region build_region(int32_t block) const;
  OptionEntry compute_optimal_option(const Region& region, const OptionModelSolver& model_solver, int32_t target_block,
                                     View<double> exit_values, View<double> initial_values, double tolerance,
                                     Monitor& monitor) const;

  MdpView mdp_;
  double discount_;
  std::shared_ptr<const BlockLayout> layout_;
  std::vector<std::vector<OptionEntry>> options_by_block_;
  std::vector<int32_t> goal_states_;  // if not empty, the goal task replaces the rewards of mdp_
  std::vector<int64_t> goal_rows_;
  std::vector<double> goal_probabilities_;
};

}  // namespace markovrep
