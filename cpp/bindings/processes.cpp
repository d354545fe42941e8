#include "bindings/common.hpp"
#include "markovrep/errors/errors.hpp"
#include "markovrep/processes/belief_rdp.hpp"
#include "markovrep/processes/simulator.hpp"
#include "markovrep/processes/task_product.hpp"
#include "markovrep/processes/validation.hpp"

namespace markovrep::bindings {
namespace {

py::tuple simulate_episodes(py::handle python_rdp, const Array<uint32_t>& emissions,
                            const Array<double>& action_probabilities, int64_t n_episodes, int64_t horizon,
                            uint64_t seed, int64_t max_steps, int n_threads) {
  const PolicyView policy = make_policy_view(action_probabilities);
  const py::object outcomes = python_rdp.attr("outcomes");
  const RdpView rdp{.n_states = static_cast<int32_t>(policy.n_states),
                    .n_actions = static_cast<int32_t>(policy.n_actions),
                    .row_offsets = get_field<int64_t>(outcomes, "row_offsets"),
                    .probabilities = get_field<double>(outcomes, "probabilities"),
                    .targets = get_field<int32_t>(outcomes, "targets"),
                    .emissions = make_view(emissions)};
  const Simulator simulator =
      run_with_monitor([&](Monitor& monitor) { return Simulator(rdp, policy, horizon, seed, monitor); });
  Array<int64_t> offsets(n_episodes + 1);
  const std::span<int64_t> offsets_view = make_mutable_view(offsets);
  run_with_monitor([&](Monitor& monitor) { simulator.compute_offsets(offsets_view, n_threads, monitor); });
  const int64_t n_steps = offsets_view.back();
  if (n_steps > max_steps) {
    throw LimitError("the episodes would have " + std::to_string(n_steps) + " steps; the limit is " +
                     std::to_string(max_steps));
  }

  Array<int32_t> first_observations(n_episodes);
  Array<bool> terminated(n_episodes);
  Array<uint32_t> steps(n_steps);
  const auto first_observations_view = make_mutable_view(first_observations);
  const auto terminated_view = make_mutable_view(terminated);
  const auto steps_view = make_mutable_view(steps);
  run_with_monitor([&](Monitor& monitor) {
    simulator.record_episodes(offsets_view, first_observations_view, terminated_view, steps_view, n_threads, monitor);
  });
  return py::make_tuple(offsets, first_observations, terminated, steps);
}

py::tuple validate_mdp_arrays(const Array<int64_t>& row_offsets, const Array<int32_t>& successors,
                              const Array<double>& probabilities, const Array<double>& rewards, bool should_copy,
                              int n_threads) {
  const MdpView mdp{.n_states = static_cast<int32_t>(rewards.shape(0)),
                    .n_actions = static_cast<int32_t>(rewards.shape(1)),
                    .row_offsets = make_view(row_offsets),
                    .successors = make_view(successors),
                    .probabilities = make_view(probabilities),
                    .rewards = make_view(rewards)};
  Array<int32_t> output_successors = should_copy ? Array<int32_t>(successors.size()) : successors;
  Array<double> output_probabilities = should_copy ? Array<double>(probabilities.size()) : probabilities;
  EntryBuffers destination;
  if (should_copy) destination = {make_mutable_view(output_successors), make_mutable_view(output_probabilities)};
  const ValidationResult result =
      run_with_monitor([&](Monitor& monitor) { return validate_mdp(mdp, destination, n_threads, monitor); });
  return py::make_tuple(output_successors, output_probabilities, result.is_in_bounds, result.is_normalized,
                        result.can_terminate, result.max_row_nnz);
}

py::tuple build_task_product_arrays(py::handle python_mdp, py::handle table, const Array<double>& edge_rewards,
                                    const Array<int32_t>& state_labels, const Array<bool>& is_terminal,
                                    const Array<int32_t>& initial_mdp_states, const Array<int32_t>& initial_task_states,
                                    int64_t max_states) {
  const MdpView mdp = make_mdp_view(python_mdp);
  const TaskView task{.machine = make_machine_view(table),
                      .edge_rewards = make_view(edge_rewards),
                      .state_labels = make_view(state_labels),
                      .is_terminal = make_mask_view(is_terminal)};
  TaskProduct product = run_with_monitor([&](Monitor& monitor) {
    return build_task_product(mdp, task, make_view(initial_mdp_states), make_view(initial_task_states), max_states,
                              monitor);
  });
  return to_arrays(product.mdp_states, product.task_states, product.row_offsets, product.successors,
                   product.probabilities, product.rewards);
}

py::tuple build_belief_rdp_arrays(py::handle python_pomdp, const Array<int32_t>& symbols,
                                  const Array<int32_t>& observation_by_symbol, int64_t horizon, int64_t max_states,
                                  int64_t max_entries) {
  const PomdpView pomdp = make_pomdp_view(python_pomdp);
  BeliefRdp rdp = run_with_monitor([&](Monitor& monitor) {
    return build_belief_rdp(pomdp, make_view(symbols), make_view(observation_by_symbol), horizon, max_states,
                            max_entries, monitor);
  });
  Buffer<int32_t> states(rdp.beliefs.entries.size());
  Buffer<double> weights(states.size());
  std::ranges::transform(rdp.beliefs.entries, states.begin(), &SparseEntry::index);
  std::ranges::transform(rdp.beliefs.entries, weights.begin(), &SparseEntry::weight);
  return py::make_tuple(to_arrays(rdp.row_offsets, rdp.probabilities, rdp.targets, rdp.symbols),
                        to_arrays(weights, states, rdp.beliefs.offsets));
}

Array<double> propagate_belief_arrays(py::handle python_pomdp, const Array<double>& beliefs,
                                      const Array<int32_t>& actions, const Array<int32_t>& observations,
                                      int n_threads) {
  const PomdpView pomdp = make_pomdp_view(python_pomdp);
  return to_array(run_with_monitor([&](Monitor& monitor) {
    return propagate_beliefs(pomdp, make_view(beliefs), make_view(actions), make_view(observations), n_threads,
                             monitor);
  }));
}

}  // namespace

PomdpView make_pomdp_view(py::handle process) {
  const auto get_alphabet_size = [&](const char* name) { return static_cast<int32_t>(py::len(process.attr(name))); };
  const py::object outcomes = process.attr("outcomes");
  return {.n_states = get_alphabet_size("states"),
          .n_actions = get_alphabet_size("actions"),
          .n_observations = get_alphabet_size("observations"),
          .row_offsets = get_field<int64_t>(outcomes, "row_offsets"),
          .probabilities = get_field<double>(outcomes, "probabilities"),
          .targets = get_field<int32_t>(outcomes, "targets"),
          .observations = get_field<int32_t>(outcomes, "observations"),
          .rewards = get_field<double>(outcomes, "rewards")};
}

MdpView make_mdp_view(py::handle mdp) {
  return {.n_states = mdp.attr("n_states").cast<int32_t>(),
          .n_actions = mdp.attr("n_actions").cast<int32_t>(),
          .row_offsets = get_field<int64_t>(mdp, "row_offsets"),
          .successors = get_field<int32_t>(mdp, "successors"),
          .probabilities = get_field<double>(mdp, "probabilities"),
          .rewards = get_field<double>(mdp, "rewards"),
          .max_row_nnz = mdp.attr("max_row_nnz").cast<int64_t>(),
          .can_terminate = mdp.attr("may_end").cast<bool>()};
}

PolicyView make_policy_view(const Array<double>& probabilities) {
  return {.probabilities = make_view(probabilities),
          .n_time_steps = probabilities.shape(0),
          .n_states = probabilities.shape(1),
          .n_actions = probabilities.shape(2)};
}

void bind_processes(py::module_& module) {
  module.def("simulate_episodes", &simulate_episodes);
  module.def("build_task_product", &build_task_product_arrays);
  module.def("enumerate_reachable_beliefs", &build_belief_rdp_arrays);
  module.def("propagate_beliefs", &propagate_belief_arrays);
  module.def("inspect_mdp", &validate_mdp_arrays);
}

}  // namespace markovrep::bindings
