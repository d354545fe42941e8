#include "markovrep/learning/registers/initializers.hpp"

#include <numeric>

#include "markovrep/learning/state_merging/chi_square_test.hpp"
#include "markovrep/learning/state_merging/layer_merging.hpp"

namespace markovrep {
namespace {

// The register value of histories that have taken an undefined edge. It pools them, so it has no predictive value.
constexpr int32_t kUndefinedValue = 1;

// The edges that lead from a defined register value to kUndefinedValue.
struct Frontier {
  IndexMap edge_indices;                         // of (pattern, source)
  std::vector<std::vector<uint32_t>> positions;  // by edge
};

Frontier find_frontier(const Hypothesis& hypothesis, int mask_id) {
  const SearchContext& context = hypothesis.get_context();
  Frontier frontier;
  for (const uint32_t position : context.patterns[PatternIndex::kMatchAll].positions) {
    const int32_t source = hypothesis.get_value(position);
    if (source == kUndefinedValue || hypothesis.get_value(position + 1) != kUndefinedValue) continue;
    const int32_t pattern = context.patterns.get_pattern(mask_id, context.sample.symbol_by_position[position]);
    const int32_t edge = frontier.edge_indices.get_or_insert(pack_pair(pattern, source));
    frontier.positions.resize(frontier.edge_indices.size());
    frontier.positions[edge].push_back(position);
  }
  return frontier;
}

}  // namespace

RuleSet build_greedy_rules(const SearchContext& context, int mask_id, Random random, int64_t operation_limit,
                           Monitor& monitor) {
  // Restarts differ by a random bonus for new states and by noise, both in nats, on sufficiently frequent edges.
  constexpr double kMaxNewStateBonus = 4;
  constexpr double kMaxNoise = 2;
  constexpr size_t kMinRandomizedEdgeCount = 16;
  constexpr double kMinBatchCountRatio = 0.8;  // relative to the most frequent edge
  constexpr int32_t kMaxUncheckedValues = 24;

  Hypothesis hypothesis(context, {{FeatureMask::kNone, {}, kAnyValue, kUndefinedValue}});
  const RuleTable& table = hypothesis.get_rule_table();
  const double new_state_bonus = kMaxNewStateBonus * random.draw_uniform();
  int64_t n_scanned_positions = 0;
  while (hypothesis.get_operation_count() + n_scanned_positions < operation_limit) {
    const Frontier frontier = find_frontier(hypothesis, mask_id);
    n_scanned_positions += context.sample.size();
    if (frontier.positions.empty()) break;
    const auto get_edge_count = [&](int32_t edge) { return frontier.positions[edge].size(); };
    std::vector<int32_t> edge_order(frontier.positions.size());
    std::iota(edge_order.begin(), edge_order.end(), 0);
    std::ranges::stable_sort(edge_order, std::greater<>(), get_edge_count);
    const double min_batch_count = kMinBatchCountRatio * static_cast<double>(get_edge_count(edge_order[0]));

    for (const int32_t edge : edge_order) {
      if (static_cast<double>(get_edge_count(edge)) < min_batch_count) break;
      monitor.check_interrupt();
      const int32_t pattern = unpack_first_index(frontier.edge_indices.get_keys()[edge]);
      const int32_t source = unpack_second_index(frontier.edge_indices.get_keys()[edge]);
      std::vector<uint32_t> positions;
      std::ranges::copy_if(context.patterns[pattern].positions, std::back_inserter(positions),
                           [&](uint32_t position) { return hypothesis.get_value(position) == source; });
      const int32_t new_value = hypothesis.reserve_unused_value();
      RuleEdit best_edit{pattern, source, 0};
      double best_gain = kNegativeInfinity;
      for (int32_t target = table.get_reserved_count() - 1; target >= 0; --target) {
        if (target == kUndefinedValue || (!table.is_value_used(target) && target != new_value)) continue;
        const RuleEdit edit{pattern, source, target};
        double bonus = 0;
        if (get_edge_count(edge) >= kMinRandomizedEdgeCount) {
          bonus = (target == new_value ? new_state_bonus : 0) + kMaxNoise * random.draw_uniform();
        }
        const double gain = bonus + hypothesis.evaluate_edits({&edit, 1}, positions, best_gain - bonus);
        if (gain > best_gain) {
          best_gain = gain;
          best_edit = edit;
        }
      }
      hypothesis.commit_edits({&best_edit, 1}, positions);
      // Requires one nat of gain per state. Otherwise uninformative states would grow into the full prefix tree.
      const int32_t n_values = table.get_used_count();
      if (n_values > kMaxUncheckedValues && hypothesis.compute_outcome_gain() < n_values) return {};
    }
  }
  return hypothesis.export_rules();
}

RuleSet build_state_merging_rules(const SearchContext& context, int mask_id, Monitor& monitor) {
  constexpr double kZScoreThreshold = 3;
  const FeatureMask mask(mask_id);
  const SuffixTable suffixes(context.sample.batch, false);
  if (suffixes.get_horizon() >= context.max_values) return {};
  ChiSquareTest test(suffixes, mask.uses_action, mask.uses_reward(), kZScoreThreshold);
  const MergeOptions options{
      .reads_actions = mask.uses_action, .reads_rewards = mask.uses_reward(), .max_states = context.max_values - 1};
  const std::optional<LayeredAutomaton> automaton = merge_layers(suffixes, test, options, monitor);
  if (!automaton) return {};
  RuleSet rules;
  const Edges& edges = automaton->edges;
  for (int64_t i = 0; i < edges.size(); ++i) {
    if (automaton->layers[edges.targets[i]] == suffixes.get_horizon()) continue;
    Step step{.next_observation = edges.observations[i]};
    if (edges.sources[i] != kStartState) {
      step.action = edges.actions[i];
      step.reward_bin = edges.rewards[i];
    }
    rules.push_back(
        {mask_id, mask.project_step(step, context.reward_tree), edges.sources[i] + 1, edges.targets[i] + 1});
  }
  return rules;
}

RuleSet build_sliding_window_rules(const SearchContext& context, int mask_id, int window_length) {
  // More than kBaseValueLimit values need enough data to offset the description length of their rules.
  constexpr int64_t kBaseValueLimit = 64;
  constexpr int64_t kMinStepsPerValue = 128;
  const PatternIndex& patterns = context.patterns;
  const int64_t max_values =
      std::min<int64_t>(context.max_values, std::max(kBaseValueLimit, context.sample.size() / kMinStepsPerValue));
  std::vector<std::vector<int32_t>> windows(1);  // by register value
  IndexMap window_indices;
  IndexMap rule_indices;
  RuleSet rules;
  int32_t value = 0;
  for (const uint32_t symbol : context.sample.symbol_by_position) {
    if (symbol == Sample::kResetSymbol) {
      value = 0;
      continue;
    }
    const int32_t pattern = patterns.get_pattern(mask_id, symbol);
    const int32_t rule = rule_indices.get_or_insert(pack_pair(value, pattern));
    if (rule == length(rules)) {
      std::vector<int32_t> window = windows[value];
      window.push_back(pattern);
      if (length(window) > window_length) window.erase(window.begin());
      uint64_t fingerprint = 0;
      for (const int32_t element : window) fingerprint = mix_bits(fingerprint + element + 1);
      const int32_t target = 1 + window_indices.get_or_insert(fingerprint);
      if (target >= max_values) return {};
      if (target == length(windows)) windows.push_back(window);
      rules.push_back({patterns[pattern].mask_id, patterns[pattern].projection, value, target});
    }
    value = rules[rule].target;
  }
  return rules;
}

}  // namespace markovrep
