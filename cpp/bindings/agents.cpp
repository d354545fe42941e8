#include <optional>
#include <variant>

#include "bindings/python_adapters.hpp"
#include "markovrep/agents/environments.hpp"
#include "markovrep/agents/optimistic.hpp"
#include "markovrep/agents/temporal_difference.hpp"
#include "markovrep/support/parallel.hpp"

namespace markovrep::bindings {
namespace {

using LearnerSettings = std::variant<TemporalDifferenceSettings, OptimisticSettings>;
// The settings of the shaped learner, and the potential of each state.
using ShapingSettings = std::optional<std::pair<LearnerSettings, Array<double>>>;

// The output of training with one seed.
struct RunResult {
  std::vector<double> statistics;       // one row per checkpoint
  std::vector<int32_t> greedy_actions;  // shape (checkpoints, states)
  Buffer<double> q_values;

  void add_statistics(const IntervalStatistics& interval) {
    statistics.insert(statistics.end(),
                      {interval.n_steps, interval.total_reward, interval.n_episodes, interval.total_length,
                       interval.total_return, interval.total_shaped_return, interval.n_terminations});
  }
  py::tuple release_arrays() { return to_arrays(statistics, greedy_actions, q_values); }
};

// The read-only data that all seeds of one call share.
class TrainingContext {
 public:
  TrainingContext(py::handle environment, py::handle python_config, const Array<bool>& mask)
      : action_mask(static_cast<int32_t>(mask.shape(0)), static_cast<int32_t>(mask.shape(1)), make_mask_view(mask)),
        config{.budget = python_config.attr("budget").cast<int64_t>(),
               .checkpoint_interval = python_config.attr("checkpoint_interval").cast<int64_t>(),
               .max_episode_length = python_config.attr("time_limit").cast<int64_t>(),
               .counts_episodes = python_config.attr("counts_episodes").cast<bool>(),
               .is_shaping_invariant = python_config.attr("invariant").cast<bool>()},
        discount(python_config.attr("discount").cast<double>()),
        dynamics_(py::hasattr(environment, "mdp") ? environment.attr("dynamics").cast<const Dynamics*>() : nullptr) {
    if (const py::object table = py::getattr(environment, "options", py::none()); !table.is_none()) {
      options_.emplace(get_field<int32_t>(table, "observed_states"), get_field<int32_t>(table, "option_ids"),
                       get_field<double>(table, "policies"));
    }
  }

  bool is_tabular() const { return dynamics_ != nullptr; }

  // Calls visitor(environment) with a new native environment. Requires is_tabular().
  template <class Visitor>
  void visit_native_environment(Monitor& monitor, const Visitor& visitor) const {
    if (options_) return visitor(OptionEnvironment{*dynamics_, *options_, discount, monitor});
    visitor(TabularEnvironment{*dynamics_, discount});
  }

  double compute_progress_per_checkpoint() const {
    return 1 / std::ceil(static_cast<double>(config.budget) / static_cast<double>(config.checkpoint_interval));
  }

  const ActionMask action_mask;
  const TrainingConfig config;
  const double discount;

 private:
  const Dynamics* dynamics_;
  std::optional<OptionTable> options_;
};

// Calls visitor(create_learner), where create_learner(settings) returns a learner of the class named `algorithm`.
template <class Visitor>
void visit_learner_factory(const std::string& algorithm, const ActionMask& mask, Monitor& monitor,
                           const Visitor& visitor) {
  if (algorithm == "QLearning") {
    visitor([&](const LearnerSettings& settings) { return QLearning(mask, std::get<0>(settings)); });
  } else if (algorithm == "DoubleQ") {
    visitor([&](const LearnerSettings& settings) { return DoubleQ(mask, std::get<0>(settings)); });
  } else if (algorithm == "Sarsa") {
    visitor([&](const LearnerSettings& settings) { return Sarsa(mask, std::get<0>(settings)); });
  } else if (algorithm == "DelayedQ") {
    visitor([&](const LearnerSettings& settings) { return DelayedQ(mask, std::get<1>(settings)); });
  } else if (algorithm == "RMax") {
    visitor([&](const LearnerSettings& settings) { return RMax(mask, std::get<1>(settings), monitor); });
  } else {
    throw InputError("unknown learning algorithm '" + algorithm + "'");
  }
}

py::list train_tabular_learner(const std::string& algorithm, const LearnerSettings& settings,
                               py::handle python_environment, py::handle config, const Array<bool>& action_mask,
                               const Array<uint64_t>& seed_array, const std::vector<ShapingSettings>& shaping_by_run,
                               int n_threads, const py::object& progress) {
  const TrainingContext context(python_environment, config, action_mask);
  const View<uint64_t> seeds = make_view(seed_array);
  const double progress_per_checkpoint = context.compute_progress_per_checkpoint() / static_cast<double>(seeds.size());
  std::vector<RunResult> results(seeds.size());
  std::atomic<int64_t> n_checkpoints = 0;

  const auto train_run = [&](int64_t run, auto environment, Monitor& monitor) {
    RunResult& result = results[run];
    const ShapingSettings& shaping = shaping_by_run[run];
    const auto get_potential = [potentials = shaping ? shaping->second.data() : nullptr](int32_t state) {
      return potentials[state];
    };
    visit_learner_factory(algorithm, context.action_mask, monitor, [&](const auto& create_learner) {
      auto learner = create_learner(settings);
      std::optional<decltype(learner)> shaped_learner;
      if (shaping) shaped_learner.emplace(create_learner(shaping->first));
      const auto record_checkpoint = [&](const IntervalStatistics& statistics) {
        result.add_statistics(statistics);
        for (int32_t state = 0; state < context.action_mask.n_states; ++state) {
          result.greedy_actions.push_back(learner.q_table.get_first_greedy_action(state));
        }
        monitor.report_progress(static_cast<double>(++n_checkpoints) * progress_per_checkpoint);
      };
      run_training_loop(environment, learner, shaped_learner ? &*shaped_learner : nullptr, get_potential,
                        context.config, Random(seeds[run], 0), monitor, record_checkpoint);
      result.q_values = learner.q_table.get_values();
    });
  };
  if (context.is_tabular()) {
    run_with_monitor(progress, [&](Monitor& monitor) {
      parallel_for(length(seeds), n_threads, monitor, [&](int64_t run) {
        context.visit_native_environment(monitor, [&](auto environment) { train_run(run, environment, monitor); });
      });
    });
  } else {
    Monitor monitor = make_python_monitor(progress);
    for (int64_t run = 0; run < length(seeds); ++run) {
      train_run(run, PythonEnvironment<int32_t>(python_environment, context.discount, seeds[run]), monitor);
    }
  }
  py::list python_results;
  for (RunResult& result : results) python_results.append(result.release_arrays());
  return python_results;
}

py::tuple train_python_learner(py::handle python_learner, py::handle python_shaped_learner,
                               py::handle python_environment, py::handle config, const Array<bool>& action_mask,
                               uint64_t seed, const py::object& potential_function, const py::object& progress) {
  const TrainingContext context(python_environment, config, action_mask);
  const bool has_shaping = !python_shaped_learner.is_none();
  Monitor monitor = make_python_monitor(progress);
  RunResult result;
  double completed_fraction = 0;
  const auto train_run = [&]<class Environment>(Environment environment) {
    using State = typename Environment::State;
    PythonLearner<State> learner(python_learner, context.action_mask);
    PythonLearner<State> shaped_learner(has_shaping ? python_shaped_learner : python_learner, context.action_mask);
    const auto get_potential = [&](const State& state) {
      return convert_to_finite_double("a potential", potential_function(state));
    };
    const auto record_checkpoint = [&](const IntervalStatistics& statistics) {
      result.add_statistics(statistics);
      if constexpr (std::is_same_v<State, int32_t>) {
        for (State state = 0; state < context.action_mask.n_states; ++state) {
          result.greedy_actions.push_back(learner.get_greedy_action(state));
        }
      }
      completed_fraction += context.compute_progress_per_checkpoint();
      monitor.report_progress(completed_fraction);
    };
    run_training_loop(environment, learner, has_shaping ? &shaped_learner : nullptr, get_potential, context.config,
                      Random(seed, 0), monitor, record_checkpoint);
  };
  if (context.is_tabular()) {
    context.visit_native_environment(monitor, train_run);
  } else {
    train_run(PythonEnvironment<py::object>(python_environment, context.discount, seed));
  }
  return result.release_arrays();
}

}  // namespace

void bind_agents(py::module_& module) {
  py::class_<Dynamics>(module, "TransitionSampler")
      .def(py::init([](int64_t n_actions, const Array<int64_t>& row_offsets, const Array<double>& probabilities,
                       const Array<int32_t>& states, const Array<double>& rewards, const Array<bool>& terminated) {
        return Dynamics(n_actions, make_view(row_offsets), make_view(probabilities), make_view(states),
                        make_view(rewards), make_mask_view(terminated));
      }))
      .def("sample_initial_state", &Dynamics::draw_initial_state)
      .def("sample_transition", [](const Dynamics& dynamics, int32_t state, int32_t action, uint64_t random_bits) {
        const Dynamics::Outcome& outcome = dynamics.draw_outcome(state, action, random_bits);
        return py::make_tuple(outcome.state, outcome.reward, outcome.terminated);
      });
  py::class_<RateSchedule>(module, "RateSchedule")
      .def(py::init<double, double, int64_t, bool, double>())
      .def("get_rate", &RateSchedule::compute_value);
  py::class_<TemporalDifferenceSettings>(module, "TemporalDifferenceConfig")
      .def(py::init<RateSchedule, RateSchedule, double>());
  py::class_<OptimisticSettings>(module, "OptimisticConfig").def(py::init<int32_t, double, double>());
  module.def("compute_shaped_reward", &compute_shaped_reward);
  module.def("train_tabular_learners", &train_tabular_learner);
  module.def("train_python_learner", &train_python_learner);
}

}  // namespace markovrep::bindings
