#include "bindings/common.hpp"
#include "markovrep/estimation/contrast.hpp"
#include "markovrep/estimation/layers.hpp"

namespace markovrep::bindings {
namespace {

UnrolledChain make_chain_view(const py::list& layers, const Array<int32_t>& layer_by_step,
                              const Array<double>& probabilities) {
  UnrolledChain chain{{}, make_view(layer_by_step), make_view(probabilities)};
  for (const py::handle layer : layers) {
    chain.layers.push_back({.nodes = get_field<int64_t>(layer, "nodes"),
                            .rows = get_field<int64_t>(layer, "rows"),
                            .lacks_successors = get_field<bool>(layer, "lacks_successor"),
                            .entries = get_field<int64_t>(layer, "entries"),
                            .source_indices = get_field<int64_t>(layer, "source_indices"),
                            .successors = get_field<int64_t>(layer, "successors"),
                            .next_node_count = static_cast<int64_t>(py::len(layer.attr("next_states")))});
  }
  return chain;
}

py::tuple propagate_distribution(const py::list& layers, const Array<int32_t>& layer_by_step,
                                 const Array<double>& probabilities, const Array<double>& initial_distribution) {
  const UnrolledChain chain = make_chain_view(layers, layer_by_step, probabilities);
  ForwardPass pass = run_with_monitor(
      [&](Monitor& monitor) { return run_forward_pass(chain, make_view(initial_distribution), monitor); });
  return to_arrays(pass.masses, pass.supported_mass, pass.unsupported_mass, pass.no_successor_mass);
}

py::tuple evaluate_chain(const py::list& layers, const Array<int32_t>& layer_by_step,
                         const Array<double>& probabilities, const Array<double>& masses, const Array<double>& rewards,
                         const Array<double>& weights, double unsupported_reward, int64_t state_action_count,
                         int64_t time_index_count) {
  const UnrolledChain chain = make_chain_view(layers, layer_by_step, probabilities);
  const BackwardOptions options{.rewards = make_view(rewards),
                                .weights = make_view(weights),
                                .unsupported_reward = unsupported_reward,
                                .state_action_count = state_action_count,
                                .time_index_count = time_index_count};
  BackwardPass pass =
      run_with_monitor([&](Monitor& monitor) { return run_backward_pass(chain, make_view(masses), options, monitor); });
  return to_arrays(pass.initial_values, pass.occupancy, pass.value_ranges, pass.influence);
}

py::tuple sum_contrasts(const Array<int64_t>& offsets, const Array<bool>& terminated, const Array<double>& rewards,
                        const Array<double>& control_variates, const Array<double>& weights,
                        const Array<double>& covariates, const Array<int64_t>& strata, int64_t stratum_count,
                        const Array<int64_t>& clusters, int64_t cluster_count, const Array<int64_t>& lag_edges,
                        double discount, int64_t horizon) {
  const ContrastData data{.offsets = make_view(offsets),
                          .terminated = make_view(terminated),
                          .rewards = make_view(rewards),
                          .control_variates = make_view(control_variates),
                          .weights = make_view(weights),
                          .covariates = make_view(covariates),
                          .strata = make_view(strata),
                          .clusters = make_view(clusters),
                          .policy_count = weights.shape(1),
                          .covariate_count = covariates.shape(1),
                          .stratum_count = stratum_count,
                          .cluster_count = cluster_count};
  const ContrastOptions options{make_view(lag_edges), discount, horizon};
  Contrasts result = run_with_monitor([&](Monitor& monitor) { return compute_contrasts(data, options, monitor); });
  return to_arrays(result.sums, result.squared_weights, result.inflated_squared_weights);
}

}  // namespace

void bind_estimation(py::module_& module) {
  using namespace py::literals;
  module.def("run_forward_pass", propagate_distribution);
  module.def("run_backward_pass", evaluate_chain);
  module.def("compute_contrasts", sum_contrasts, "offsets"_a, "terminated"_a, "rewards"_a, "control_variates"_a,
             "weights"_a, "covariates"_a, "strata"_a, "stratum_count"_a, "clusters"_a, "cluster_count"_a, "lag_edges"_a,
             "discount"_a, "horizon"_a);
}

}  // namespace markovrep::bindings
