#include "bindings/common.hpp"
#include "markovrep/episodes/encode.hpp"

namespace markovrep::bindings {
namespace {

template <class Observation, class Action>
py::tuple encode_columns(const Array<Observation>& observations, const Array<Action>& actions,
                         const Array<double>& rewards, py::handle python_layout, int n_threads) {
  const ColumnLayout layout{.observation_starts = get_field<int64_t>(python_layout, "first_observation_rows"),
                            .step_starts = get_field<int64_t>(python_layout, "first_step_rows"),
                            .offsets = get_field<int64_t>(python_layout, "offsets"),
                            .has_final_observation = get_field<bool>(python_layout, "has_final_observation")};
  Array<uint32_t> steps(layout.offsets.back());
  const std::span<uint32_t> steps_view = make_mutable_view(steps);
  EncodedSteps encoded = run_with_monitor([&](Monitor& monitor) {
    return encode_steps(make_view(observations), make_view(actions), make_view(rewards), layout, steps_view, n_threads,
                        monitor);
  });
  return py::make_tuple(steps, to_array(std::move(encoded.first_observations)),
                        to_array(std::move(encoded.table.actions)), to_array(std::move(encoded.table.rewards)),
                        to_array(std::move(encoded.table.observations)), to_array(std::move(encoded.action_keys)),
                        to_array(std::move(encoded.observation_keys)));
}

}  // namespace

EpisodesView make_episodes_view(py::handle episodes) {
  return {.offsets = get_field<int64_t>(episodes, "offsets"),
          .first_observations = get_field<int32_t>(episodes, "first_observations"),
          .terminated = get_field<bool>(episodes, "terminated"),
          .steps = get_field<uint32_t>(episodes, "steps"),
          .row_rewards = get_field<double>(episodes.attr("table"), "rewards")};
}

void bind_episodes(py::module_& module) {
  module.def("encode_steps", encode_columns<int32_t, int32_t>);
  module.def("encode_steps", encode_columns<int32_t, int64_t>);
  module.def("encode_steps", encode_columns<int64_t, int32_t>);
  module.def("encode_steps", encode_columns<int64_t, int64_t>);
  module.def("mark_used_rows", [](const Array<uint32_t>& steps, Array<bool> is_used) {
    mark_used_rows(make_view(steps), make_mutable_view(is_used));
  });
  module.def("compute_episode_returns", [](py::handle python_episodes, int64_t horizon, double discount) {
    const EpisodesView episodes = make_episodes_view(python_episodes);
    return to_array(run_with_monitor(
        [&](Monitor& monitor) { return compute_episode_returns(episodes, horizon, discount, monitor); }));
  });
}

}  // namespace markovrep::bindings
