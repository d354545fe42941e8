#pragma once

#include "markovrep/processes/mdp.hpp"
#include "markovrep/support/buffer.hpp"
#include "markovrep/support/monitor.hpp"

// Qualitative analysis of the transition graph of an MDP. Sets of rows and of states are masks.

namespace markovrep {

using Mask = Buffer<uint8_t>;
inline constexpr int32_t kNoAction = -1;

// Returns, for each state from which `allowed_rows` can reach one of `exit_rows`, an action that makes progress toward
// it. Other states get kNoAction.
Buffer<int32_t> compute_attractor_policy(const MdpView& mdp, View<uint8_t> allowed_rows, View<uint8_t> exit_rows);

// Returns the allowed rows after which some policy almost surely takes `exit_rows` infinitely often or until
// termination.
Mask find_almost_sure_rows(const MdpView& mdp, View<uint8_t> allowed_rows, View<uint8_t> exit_rows, Monitor& monitor);

// Returns the allowed rows after which some policy can take only `allowed_rows`, indefinitely or until termination.
Mask find_safe_rows(const MdpView& mdp, View<uint8_t> allowed_rows);

// The maximal sets of states in which a policy can remain indefinitely on allowed rows while visiting every member.
struct EndComponents {
  Mask internal_rows;               // the rows that stay inside their component
  Buffer<int32_t> representatives;  // one member of each state's component; a state in no component represents itself
};
EndComponents find_maximal_end_components(const MdpView& mdp, View<uint8_t> allowed_rows, Monitor& monitor);

// Returns, for each state, the maximum of `scores` over the states reachable from it, including itself.
Buffer<double> compute_max_reachable_scores(const MdpView& mdp, View<double> scores);

}  // namespace markovrep
