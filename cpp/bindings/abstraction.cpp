#include "bindings/common.hpp"
#include "markovrep/abstraction/decomposition.hpp"
#include "markovrep/abstraction/lumping.hpp"
#include "markovrep/errors/errors.hpp"

namespace markovrep::bindings {
namespace {

constexpr int64_t kMaxModelElements = int64_t{1} << 28;

// `members` must be sorted.
py::tuple compute_option_model(py::handle python_mdp, const Array<int32_t>& members, const Array<double>& policy,
                               double discount) {
  const MdpView mdp = make_mdp_view(python_mdp);
  const View<int32_t> states = make_view(members);
  const View<double> action_probabilities = make_view(policy);
  const auto find_local_index = [&](int32_t state) {
    const auto position = std::ranges::lower_bound(states, state);
    return position != states.end() && *position == state ? static_cast<int32_t>(position - states.begin()) : -1;
  };
  auto [exit_states, model] = run_with_monitor([&](Monitor& monitor) {
    const Region region(mdp, states, find_local_index, [](int32_t) { return false; });
    if (length(states) * length(region.exit_states) > kMaxModelElements) {
      throw LimitError("the model of an option with " + std::to_string(states.size()) + " states and " +
                       std::to_string(region.exit_states.size()) + " exit states exceeds " +
                       std::to_string(kMaxModelElements) + " elements");
    }
    const OptionModelSolver model_solver(region, discount);
    return std::pair(region.exit_states, model_solver.compute_model(action_probabilities, monitor));
  });
  return to_arrays(exit_states, model);
}

Decomposition create_decomposition(py::handle python_mdp, const Array<int32_t>& blocks, int32_t n_blocks,
                                   double discount, int n_threads) {
  const MdpView mdp = make_mdp_view(python_mdp);
  return run_with_monitor(
      [&](Monitor& monitor) { return Decomposition(mdp, make_view(blocks), n_blocks, discount, n_threads, monitor); });
}

Decomposition create_goal_task(const Decomposition& decomposition, const Array<int32_t>& goal_states,
                               const Array<int64_t>& goal_rows, const Array<double>& goal_probabilities,
                               int n_threads) {
  return run_with_monitor([&](Monitor& monitor) {
    return decomposition.create_goal_task(make_view(goal_states), make_view(goal_rows), make_view(goal_probabilities),
                                          n_threads, monitor);
  });
}

void update_task_options(Decomposition& decomposition, const Array<int32_t>& blocks, const Array<double>& ground_values,
                         double tolerance, int n_threads) {
  run_with_monitor([&](Monitor& monitor) {
    decomposition.update_task_options(make_view(blocks), make_view(ground_values), tolerance, n_threads, monitor);
  });
}

py::tuple build_abstract_mdp(const Decomposition& decomposition) {
  Decomposition::AbstractMdp mdp = run_with_monitor([&](Monitor&) { return decomposition.build_abstract_mdp(); });
  return to_arrays(mdp.row_offsets, mdp.successors, mdp.probabilities, mdp.rewards);
}

py::tuple compute_ground_solution(const Decomposition& decomposition, const Array<double>& abstract_values,
                                  const Array<int32_t>& abstract_actions, int64_t n_states, int n_threads) {
  Buffer<double> ground_values(n_states);
  Buffer<int32_t> ground_actions(n_states);
  run_with_monitor([&](Monitor& monitor) {
    decomposition.compute_ground_solution(make_view(abstract_values), make_view(abstract_actions), ground_values,
                                          ground_actions, n_threads, monitor);
  });
  return to_arrays(ground_values, ground_actions);
}

Array<int32_t> copy_to_array(View<int32_t> values) { return Array<int32_t>(length(values), values.data()); }

py::list list_options(const Decomposition& decomposition, int32_t block) {
  py::list options;
  for (const Decomposition::Option* option : decomposition.get_options(block)) {
    options.append(py::make_tuple(option->target_block, copy_to_array(option->actions)));
  }
  return options;
}

}  // namespace

void bind_abstraction(py::module_& module) {
  py::class_<Decomposition>(module, "BlockDecomposition")
      .def(py::init(&create_decomposition), py::keep_alive<1, 2>())
      .def("specialize_to_goals", &create_goal_task, py::keep_alive<0, 1>())
      .def("optimize_options", &update_task_options)
      .def("build_abstract_model", &build_abstract_mdp)
      .def("compute_ground_solution", &compute_ground_solution)
      .def("get_nodes", [](const Decomposition& self) { return copy_to_array(self.get_abstract_states()); })
      .def("get_block_options", &list_options);
  module.def("compute_option_model", &compute_option_model);
  module.def("aggregate_states", [](py::handle python_mdp, const Array<double>& scores, double score_tolerance,
                                    double probability_tolerance) {
    const MdpView mdp = make_mdp_view(python_mdp);
    return to_array(run_with_monitor([&](Monitor& monitor) {
      return lump_states(mdp, make_view(scores), score_tolerance, probability_tolerance, monitor);
    }));
  });
}

}  // namespace markovrep::bindings
