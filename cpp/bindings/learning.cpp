#include "bindings/common.hpp"
#include "markovrep/learning/registers/automaton_builder.hpp"
#include "markovrep/learning/registers/score_trace.hpp"
#include "markovrep/learning/registers/search.hpp"
#include "markovrep/learning/replay.hpp"
#include "markovrep/learning/shrinkage.hpp"
#include "markovrep/learning/state_merging/language_test.hpp"
#include "markovrep/learning/state_merging/layer_merging.hpp"
#include "markovrep/learning/state_merging/prefix_test.hpp"
#include "markovrep/learning/state_merging/sketch_test.hpp"

namespace markovrep::bindings {
namespace {

using namespace py::literals;

// Returns a batch that has a codebook but no episodes.
EncodedBatch make_codebook_view(py::handle codebook) {
  return {.episodes = {},
          .transition_index_by_row = {},
          .actions = get_field<int32_t>(codebook, "actions"),
          .reward_bins = get_field<int32_t>(codebook, "rewards"),
          .next_observations = get_field<int32_t>(codebook, "observations"),
          .n_actions = codebook.attr("n_actions").cast<int32_t>(),
          .n_reward_bins = codebook.attr("n_rewards").cast<int32_t>(),
          .n_observations = codebook.attr("n_observations").cast<int32_t>()};
}

EncodedBatch make_batch_view(py::handle python_batch) {
  EncodedBatch batch = make_codebook_view(python_batch.attr("codebook"));
  batch.episodes = make_episodes_view(python_batch.attr("episodes"));
  batch.episodes.first_observations = get_field<int32_t>(python_batch, "first_observations");
  batch.transition_index_by_row = get_field<uint32_t>(python_batch, "transition_index_by_row");
  return batch;
}

// Returns a factory, callable without the GIL, for the test that the Python StateTest `spec` describes.
auto make_test_factory(py::handle spec) {
  const auto name = spec.attr("name").cast<std::string>();
  const auto log_delta = spec.attr("log_delta").cast<double>();
  const auto sketch_error = spec.attr("sketch_error").cast<double>();
  const auto family = spec.attr("family").cast<std::pair<int, int>>();
  const auto seed = spec.attr("seed").cast<uint64_t>();
  return [=](const SuffixTable& suffixes, Monitor& monitor) -> std::unique_ptr<StateTest> {
    if (name == "language") {
      return std::make_unique<LanguageTest>(suffixes, LanguageFamily{family.first, family.second}, log_delta, monitor);
    }
    if (name == "sketch") return std::make_unique<SketchTest>(suffixes, log_delta, sketch_error, seed, monitor);
    return std::make_unique<PrefixTest>(suffixes, log_delta);
  };
}

py::object run_state_merging(py::handle python_batch, py::handle spec, bool reads_rewards, double side_state_threshold,
                             int64_t max_states, const py::object& progress) {
  const EncodedBatch batch = make_batch_view(python_batch);
  const auto make_test = make_test_factory(spec);
  const MergeOptions options{
      .reads_rewards = reads_rewards, .side_state_threshold = side_state_threshold, .max_states = max_states};
  auto automaton = run_with_monitor(progress, [&](Monitor& monitor) {
    const SuffixTable suffixes(batch, true);
    return merge_layers(suffixes, *make_test(suffixes, monitor), options, monitor);
  });
  if (!automaton) return py::none();
  return py::make_tuple(make_edges_dict(std::move(automaton->edges)), to_array(std::move(automaton->layers)));
}

// Returns the distance between two sets of episodes of equal length, and whether the test distinguishes them.
std::pair<double, bool> compare_suffixes(py::handle python_batch, py::handle spec,
                                         const Array<uint32_t>& first_episodes,
                                         const Array<uint32_t>& second_episodes) {
  const EncodedBatch batch = make_batch_view(python_batch);
  const auto make_test = make_test_factory(spec);
  return run_with_monitor([&](Monitor& monitor) {
    const SuffixTable suffixes(batch, false);
    const auto find_ranks = [&](View<uint32_t> episodes) {
      std::vector<bool> is_member(batch.size());
      for (const uint32_t episode : episodes) is_member[episode] = true;
      std::vector<uint32_t> ranks;
      for (uint32_t rank = 0; rank < is_member.size(); ++rank) {
        if (is_member[suffixes.get_episode(rank)]) ranks.push_back(rank);
      }
      return ranks;
    };
    const auto test = make_test(suffixes, monitor);
    test->begin_layer(0);
    test->load_candidate(find_ranks(make_view(first_episodes)));
    test->promote_candidate();
    test->load_candidate(find_ranks(make_view(second_episodes)));
    return std::pair(test->compute_distance(0, 2), test->is_distinct_from_state(0));
  });
}

py::dict make_counts_dict(TransitionCounts counts) {
  return py::dict("times"_a = to_array(std::move(counts.times)), "states"_a = to_array(std::move(counts.states)),
                  "observations"_a = to_array(std::move(counts.observations)),
                  "transition_codes"_a = to_array(std::move(counts.transition_codes)),
                  "counts"_a = to_array(std::move(counts.counts)),
                  "reward_sums"_a = to_array(std::move(counts.reward_sums)),
                  "groups"_a = to_array(std::move(counts.groups)));
}

TransitionCounts copy_counts(py::handle counts) {
  return {.times = copy_field<int32_t>(counts, "times"),
          .states = copy_field<int32_t>(counts, "states"),
          .observations = copy_field<int32_t>(counts, "observations"),
          .transition_codes = copy_field<uint32_t>(counts, "transition_codes"),
          .counts = copy_field<int64_t>(counts, "counts"),
          .reward_sums = copy_field<double>(counts, "reward_sums"),
          .groups = copy_field<int32_t>(counts, "groups")};
}

// Python holds rules as lists of integers, so that they can be sent to other processes.
using RuleRow = std::array<int32_t, 7>;

py::dict make_register_rules_dict(const RegisterRules& register_rules) {
  std::vector<std::vector<RuleRow>> registers;
  for (const RuleSet& rules : register_rules.registers) {
    std::vector<RuleRow>& rows = registers.emplace_back();
    for (const auto& [mask_id, step, source, target] : rules) {
      rows.push_back({mask_id, step.observation, step.action, step.reward_bin, step.next_observation, source, target});
    }
  }
  return py::dict("registers"_a = registers, "conditions_on_observation"_a = register_rules.conditions_on_observation,
                  "may_condition_on_observation"_a = register_rules.can_condition_on_observation,
                  "log_posterior_gap"_a = register_rules.log_posterior_gap);
}

RegisterRules copy_register_rules(py::handle python_rules) {
  RegisterRules register_rules;
  register_rules.conditions_on_observation = python_rules.attr("conditions_on_observation").cast<bool>();
  register_rules.can_condition_on_observation = python_rules.attr("may_condition_on_observation").cast<bool>();
  for (const auto& rows : python_rules.attr("registers").cast<std::vector<std::vector<RuleRow>>>()) {
    RuleSet& rules = register_rules.registers.emplace_back();
    for (const auto& [mask_id, observation, action, reward_bin, next_observation, source, target] : rows) {
      rules.push_back({mask_id, {observation, action, reward_bin, next_observation}, source, target});
    }
  }
  return register_rules;
}

// `state_function` is an automaton, register rules, or None for a single state.
py::dict count_batch_transitions(py::handle state_function, py::handle python_batch, int32_t max_time_index,
                                 py::handle python_grouping, int n_threads) {
  const EncodedBatch batch = make_batch_view(python_batch);
  const StepGrouping grouping{.segment_ends = get_field<int64_t>(python_grouping, "segment_ends"),
                              .segment_groups = get_field<int32_t>(python_grouping, "segment_groups"),
                              .target_actions = get_field<int32_t>(python_grouping, "target_actions"),
                              .level_by_match_length = get_field<int32_t>(python_grouping, "level_by_match_length")};
  const auto count_by_state = [&](const StateFunction& get_next_state) {
    return make_counts_dict(run_with_monitor([&](Monitor& monitor) {
      return count_transitions(get_next_state, batch, max_time_index, grouping, n_threads, monitor);
    }));
  };
  if (state_function.is_none()) return count_by_state([](int32_t, const Step&) { return 0; });
  if (py::hasattr(state_function, "core")) {
    return count_by_state(make_state_function(state_function.attr("core").cast<const Automaton&>()));
  }
  const RewardTree reward_tree(get_field<int64_t>(state_function, "bin_counts"));
  return count_by_state(RegisterStateFunction(copy_register_rules(state_function), reward_tree));
}

py::dict sum_transition_counts(const py::iterable& addends) {
  TransitionCountAccumulator accumulator;
  for (const py::handle counts : addends) accumulator.add_counts(copy_counts(counts));
  return make_counts_dict(accumulator.get_totals());
}

py::list run_register_search(py::handle python_batch, const Array<int64_t>& bin_counts, uint64_t seed, double effort,
                             int64_t max_states, bool requires_observation, int32_t max_time_index, int n_threads,
                             const py::object& progress, int64_t n_action_free_registers) {
  const EncodedBatch batch = make_batch_view(python_batch);
  const SearchOptions options{.seed = seed,
                              .effort = effort,
                              .max_states = max_states,
                              .requires_observation = requires_observation,
                              .max_time_index = max_time_index,
                              .n_threads = n_threads,
                              .n_action_free_registers = n_action_free_registers};
  const std::vector<RegisterRules> models = run_with_monitor(progress, [&](Monitor& monitor) {
    return search_registers(batch, RewardTree(make_view(bin_counts)), options, monitor);
  });
  py::list model_dicts;
  for (const RegisterRules& model : models) model_dicts.append(make_register_rules_dict(model));
  return model_dicts;
}

// Builds the memoryless automaton if `python_rules` is None.
py::tuple build_register_automaton(py::handle python_rules, py::handle codebook, py::handle counts,
                                   const Array<int64_t>& initial_counts) {
  const EncodedBatch batch = make_codebook_view(codebook);
  RegisterAutomaton automaton;
  if (python_rules.is_none()) {
    automaton = build_memoryless_automaton(batch, copy_counts(counts), make_view(initial_counts));
  } else {
    const RewardTree reward_tree(get_field<int64_t>(python_rules, "bin_counts"));
    automaton = build_automaton(copy_register_rules(python_rules), reward_tree, batch, copy_counts(counts),
                                make_view(initial_counts));
  }
  return py::make_tuple(make_edges_dict(std::move(automaton.edges)), to_array(std::move(automaton.register_states)),
                        to_array(std::move(automaton.pooling_groups)), automaton.reads_rewards,
                        make_counts_dict(std::move(automaton.counts)));
}

py::tuple fit_shrinkage(const Array<int64_t>& parent_indices, const Array<int64_t>& child_indices,
                        const Array<double>& counts, const Array<double>& parent_probabilities) {
  const ChildCounts data{.parent_indices = make_view(parent_indices),
                         .child_indices = make_view(child_indices),
                         .counts = make_view(counts),
                         .parent_probabilities = make_view(parent_probabilities)};
  Shrinkage shrinkage = run_with_monitor([&](Monitor&) { return shrink_to_parents(data); });
  return py::make_tuple(to_array(std::move(shrinkage.parent_weights)), shrinkage.evidence);
}

py::tuple replay_batch(const Automaton& automaton, py::handle python_batch, int32_t max_time_index) {
  const EncodedBatch batch = make_batch_view(python_batch);
  Array<int32_t> step_indices(length(batch.episodes.steps));
  Array<int32_t> final_indices(batch.size());
  const std::span<int32_t> step_view = make_mutable_view(step_indices);
  const std::span<int32_t> final_view = make_mutable_view(final_indices);
  VisitedStates visited = run_with_monitor([&](Monitor& monitor) {
    return index_visited_states(make_state_function(automaton), batch, max_time_index, step_view, final_view, monitor);
  });
  return py::make_tuple(step_indices, final_indices, to_array(std::move(visited.times)),
                        to_array(std::move(visited.states)), to_array(std::move(visited.observations)));
}

std::vector<std::pair<double, double>> trace_scores(py::handle python_batch, bool conditions_on_observation,
                                                    bool is_time_dependent, uint64_t seed, int n_moves) {
  const EncodedBatch batch = make_batch_view(python_batch);
  return run_with_monitor([&](Monitor& monitor) {
    return trace_incremental_scores(batch, {conditions_on_observation, is_time_dependent}, seed, n_moves, monitor);
  });
}

}  // namespace

void bind_learning(py::module_& module) {
  module.def("merge_layers", run_state_merging);
  module.def("compare_suffixes", compare_suffixes);
  module.def("search_register_rules", run_register_search);
  module.attr("MAX_SAMPLE_STEPS") = kMaxSampleSize;
  module.def("build_automaton", build_register_automaton);
  module.def("shrink_to_parents", fit_shrinkage);
  module.def("count_transitions", count_batch_transitions);
  module.def("merge_transition_counts", sum_transition_counts);
  module.def("index_visited_states", replay_batch);
  module.def("trace_incremental_scores", trace_scores);
}

}  // namespace markovrep::bindings
