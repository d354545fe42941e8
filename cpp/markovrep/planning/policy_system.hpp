#pragma once

#include "markovrep/processes/mdp.hpp"
#include "markovrep/support/buffer.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// The linear system (I - discount * P) x = b of a stationary policy. Each state is ordered before its most probable
// successor, which makes an incomplete LU factorization exact on paths and trees, and accurate on chains with drift.
class PolicySystem {
 public:
  PolicySystem(const MdpView& mdp, View<int32_t> actions, double discount);
  // A state whose action probabilities are all 0 is terminal.
  PolicySystem(const MdpView& mdp, const PolicyView& policy, double discount);

  PolicySystem build_transpose() const;

  // Refines `solution` until the max norm of the residual is at most `tolerance`, or as small as rounding allows.
  // Returns a bound on that norm that includes rounding error. If the system is singular, returns infinity and leaves
  // `solution` unchanged.
  double refine_solution(View<double> right_hand_side, std::span<double> solution, double tolerance,
                         Monitor& monitor) const;

 private:
  PolicySystem() = default;
  template <class ForEachAction>
  void build_matrix(const MdpView& mdp, double discount, const ForEachAction& for_each_action);

  Buffer<int32_t> state_by_row_;
  Buffer<int32_t> row_offsets_;
  Buffer<int32_t> columns_;
  Buffer<double> entries_;
  double relaxation_ = 0;  // of the incomplete factorization
};

}  // namespace markovrep
