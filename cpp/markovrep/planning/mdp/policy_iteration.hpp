#pragma once

#include "markovrep/planning/mdp/solver_state.hpp"

namespace markovrep {

class PolicyIteration {
 public:
  enum class Evaluation { kExact, kInexact };

  // If the discount is 1, `proper_policy` must terminate with probability 1.
  PolicyIteration(SolverState& solver, View<int32_t> proper_policy)
      : solver_(solver), proper_policy_(proper_policy.begin(), proper_policy.end()) {}

  // Continues from the last sweep until the solver converges or the policy stops improving. Evaluation::kInexact
  // evaluates early policies approximately. Unless `sweep_order` is empty, each iteration begins with a symmetric
  // Gauss-Seidel sweep in that order, which propagates improvements over long distances.
  void run_iterations(View<int32_t> sweep_order, int64_t max_iterations, Evaluation evaluation);

  // Returns a state from which the greedy policy of the last iteration never terminates, or -1.
  int32_t get_improper_state() const { return improper_state_; }

 private:
  void enforce_proper_policy();
  // Returns false if the linear system is singular.
  bool evaluate_policy(double tolerance);

  SolverState& solver_;
  Buffer<int32_t> proper_policy_;
  int32_t improper_state_ = -1;
};

}  // namespace markovrep
