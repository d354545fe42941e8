#include "bindings/common.hpp"
#include "markovrep/planning/evaluation.hpp"
#include "markovrep/planning/mdp/advantages.hpp"
#include "markovrep/planning/mdp/backward_induction.hpp"
#include "markovrep/planning/mdp/graph.hpp"
#include "markovrep/planning/mdp/infinite_horizon.hpp"
#include "markovrep/planning/pomdp/search.hpp"

namespace markovrep::bindings {
namespace {

using RowMask = Array<bool>;

// Calls function(mdp, monitor) with the GIL released.
template <class Function>
auto run_on_mdp(py::handle python_mdp, const Function& function) {
  const MdpView mdp = make_mdp_view(python_mdp);
  return run_with_monitor([&](Monitor& monitor) { return function(mdp, monitor); });
}

// Returns evaluate_row(mdp, row) for each available row, and 0 for the others.
template <class RowEvaluator>
Array<double> map_rows(py::handle python_mdp, const RowEvaluator& evaluate_row) {
  return to_array(run_on_mdp(python_mdp, [&](const MdpView& mdp, Monitor&) {
    Buffer<double> result(mdp.rewards.size());
    for (int64_t row = 0; row < length(result); ++row) result[row] = mdp.is_available(row) ? evaluate_row(mdp, row) : 0;
    return result;
  }));
}

py::tuple convert_evaluation(EvaluationResult&& result) {
  return py::make_tuple(to_array(std::move(result.values)), result.error_bound);
}

py::tuple call_backward_induction(py::handle python_mdp, int64_t horizon, double discount,
                                  const Array<int64_t>& layer_offsets, const Array<double>& counts,
                                  double penalty_scale, int n_threads) {
  const PessimismPenalty penalty{.counts = make_view(counts), .scale = penalty_scale};
  FiniteHorizonSolution solution = run_on_mdp(python_mdp, [&](const MdpView& mdp, Monitor& monitor) {
    return run_backward_induction(mdp, horizon, discount, make_view(layer_offsets), penalty, n_threads, monitor);
  });
  return py::make_tuple(to_array(std::move(solution.values)), to_array(std::move(solution.first_actions)),
                        solution.error_bound, solution.n_sweeps,
                        to_arrays(solution.run_states, solution.run_last_steps, solution.run_actions));
}

py::tuple call_infinite_horizon_solver(py::handle python_mdp, double discount, double tolerance, int64_t max_sweeps,
                                       int n_threads, const std::string& method, const Array<double>& initial_values,
                                       const Array<int32_t>& proper_policy) {
  const SolverOptions options{
      .discount = discount, .tolerance = tolerance, .max_sweeps = max_sweeps, .n_threads = n_threads};
  InfiniteHorizonSolution solution = run_on_mdp(python_mdp, [&](const MdpView& mdp, Monitor& monitor) {
    return solve_infinite_horizon(mdp, options, method, make_view(initial_values), make_view(proper_policy), monitor);
  });
  return py::make_tuple(to_array(std::move(solution.values)), to_array(std::move(solution.actions)),
                        solution.error_bound, solution.n_sweeps, solution.method, solution.improper_state);
}

py::tuple call_pomdp_solver(py::handle python_pomdp, double discount, double relative_gap, int64_t max_beliefs,
                            int64_t operation_budget) {
  const PomdpView pomdp = make_pomdp_view(python_pomdp);
  const PomdpSolverOptions options{
      .relative_gap = relative_gap, .max_beliefs = max_beliefs, .operation_budget = operation_budget};
  PomdpSolution solution =
      run_with_monitor([&](Monitor& monitor) { return solve_pomdp(pomdp, discount, options, monitor); });
  return py::make_tuple(to_arrays(solution.initial_nodes, solution.controller.actions, solution.controller.successors),
                        solution.value, solution.upper_bound);
}

void bind_solvers(py::module_& module) {
  module.def("run_backward_induction", &call_backward_induction);
  module.def("solve_infinite_horizon", &call_infinite_horizon_solver);
  module.def("search_controller", &call_pomdp_solver);
  module.def("compute_advantages", [](py::handle python_mdp, const Array<double>& values, double discount) {
    return to_array(run_on_mdp(python_mdp, [&](const MdpView& mdp, Monitor&) {
      return compute_advantages(mdp, make_view(values), discount);
    }));
  });
}

void bind_evaluation(py::module_& module) {
  module.def("evaluate_finite_horizon",
             [](py::handle python_mdp, const Array<double>& policy, int64_t horizon, double discount) {
               return convert_evaluation(run_on_mdp(python_mdp, [&](const MdpView& mdp, Monitor& monitor) {
                 return evaluate_finite_horizon(mdp, make_policy_view(policy), horizon, discount, monitor);
               }));
             });
  module.def("evaluate_infinite_horizon", [](py::handle python_mdp, const Array<double>& policy, double discount) {
    return convert_evaluation(run_on_mdp(python_mdp, [&](const MdpView& mdp, Monitor& monitor) {
      return evaluate_infinite_horizon(mdp, make_policy_view(policy), discount, monitor);
    }));
  });
  module.def("compute_finite_horizon_occupancy", [](py::handle python_mdp, const Array<double>& policy,
                                                    const Array<double>& initial_distribution, int64_t horizon) {
    return to_array(run_on_mdp(python_mdp, [&](const MdpView& mdp, Monitor& monitor) {
      return compute_finite_horizon_occupancy(mdp, make_policy_view(policy), make_view(initial_distribution), horizon,
                                              monitor);
    }));
  });
  module.def("compute_infinite_horizon_occupancy", [](py::handle python_mdp, const Array<double>& policy,
                                                      const Array<double>& initial_distribution, double discount) {
    return to_array(run_on_mdp(python_mdp, [&](const MdpView& mdp, Monitor& monitor) {
      return compute_discounted_occupancy(mdp, make_policy_view(policy), make_view(initial_distribution), discount,
                                          monitor);
    }));
  });
  module.def("compute_expected_values", [](py::handle python_mdp, const Array<double>& values) {
    return map_rows(python_mdp,
                    [&](const MdpView& mdp, int64_t row) { return compute_expected_value(mdp, row, values.data()); });
  });
  module.def("compute_termination_probabilities", [](py::handle python_mdp) {
    return map_rows(python_mdp,
                    [](const MdpView& mdp, int64_t row) { return mdp.compute_termination_probability(row); });
  });
}

void bind_graph_analysis(py::module_& module) {
  module.def("compute_attractor_actions",
             [](py::handle python_mdp, const RowMask& allowed_rows, const RowMask& exit_rows) {
               return to_array(run_on_mdp(python_mdp, [&](const MdpView& mdp, Monitor&) {
                 return compute_attractor_policy(mdp, make_mask_view(allowed_rows), make_mask_view(exit_rows));
               }));
             });
  module.def("find_almost_sure_rows", [](py::handle python_mdp, const RowMask& allowed_rows, const RowMask& exit_rows) {
    return to_array(run_on_mdp(python_mdp, [&](const MdpView& mdp, Monitor& monitor) {
      return find_almost_sure_rows(mdp, make_mask_view(allowed_rows), make_mask_view(exit_rows), monitor);
    }));
  });
  module.def("find_invariant_rows", [](py::handle python_mdp, const RowMask& allowed_rows) {
    return to_array(run_on_mdp(
        python_mdp, [&](const MdpView& mdp, Monitor&) { return find_safe_rows(mdp, make_mask_view(allowed_rows)); }));
  });
  module.def("find_end_components", [](py::handle python_mdp, const RowMask& allowed_rows) {
    EndComponents components = run_on_mdp(python_mdp, [&](const MdpView& mdp, Monitor& monitor) {
      return find_maximal_end_components(mdp, make_mask_view(allowed_rows), monitor);
    });
    return to_arrays(components.internal_rows, components.representatives);
  });
  module.def("compute_max_reachable_scores", [](py::handle python_mdp, const Array<double>& scores) {
    return to_array(run_on_mdp(python_mdp, [&](const MdpView& mdp, Monitor&) {
      return compute_max_reachable_scores(mdp, make_view(scores));
    }));
  });
}

}  // namespace

void bind_planning(py::module_& module) {
  bind_solvers(module);
  bind_evaluation(module);
  bind_graph_analysis(module);
}

}  // namespace markovrep::bindings
