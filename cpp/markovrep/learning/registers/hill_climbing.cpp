#include "markovrep/learning/registers/hill_climbing.hpp"

#include <algorithm>
#include <cmath>

namespace markovrep {
namespace {

constexpr double kMinGain = 1e-3;
constexpr double kMinBatchGainRatio = 0.25;  // relative to the best gain, for a move to join its batch
constexpr double kScoreTolerance = 1e-7;
constexpr int kPerturbationDrawCount = 8;

}  // namespace

// A full scan of the neighbourhood dominates the cost, so the improving locations are exhausted before the next one.
bool HillClimber::run_hill_climbing(int64_t operation_limit, double known_optimum_score) {
  std::vector<MoveLocation> improving_locations;
  const auto evaluate_location = [&](const MoveLocation& location, View<uint32_t> positions) {
    const double gain = find_best_move(location, positions, kMinGain).gain;
    if (gain > kMinGain) improving_locations.push_back({location.pattern, location.source, gain});
  };
  remove_unvisited_values();
  while (std::abs(hypothesis_.get_score() - known_optimum_score) > kScoreTolerance) {
    if (hypothesis_.get_operation_count() >= operation_limit) return false;
    for (const MoveLocation& location : std::exchange(improving_locations, {})) {
      monitor_.check_interrupt();
      collect_positions(location);
      evaluate_location(location, positions_);
    }
    if (!commit_best_moves(improving_locations, operation_limit)) {
      improving_locations.clear();
      visit_locations(operation_limit, evaluate_location);
      if (!commit_best_moves(improving_locations, operation_limit)) {
        return hypothesis_.get_operation_count() < operation_limit;
      }
    }
    remove_unvisited_values();
  }
  return true;
}

std::vector<HillClimber::Move> HillClimber::find_near_optimal_moves(double max_loss, int64_t min_reassigned,
                                                                    int64_t operation_limit) {
  std::vector<Move> moves;
  move_callback_ = [&](double gain) {
    if (gain > -max_loss && hypothesis_.get_reassigned_count() >= min_reassigned) moves.push_back({edits_, gain});
  };
  visit_locations(operation_limit, [&](const MoveLocation& location, View<uint32_t> positions) {
    find_best_move(location, positions, -max_loss);
  });
  move_callback_ = {};
  std::ranges::stable_sort(moves, std::greater<>(), &Move::gain);
  return moves;
}

void HillClimber::visit_locations(int64_t operation_limit, const LocationVisitor& visit_location) {
  const PatternIndex& patterns = hypothesis_.get_context().patterns;
  const RuleTable& table = hypothesis_.get_rule_table();
  const auto has_budget = [&] { return hypothesis_.get_operation_count() < operation_limit; };
  for (int32_t value = 1; value < table.get_reserved_count() && has_budget(); ++value) {
    if (!table.is_value_used(value)) continue;
    collect_positions({MoveLocation::kMerge, value});
    visit_location({MoveLocation::kMerge, value}, positions_);
  }
  // For one source value, many patterns match the same positions. Only the first is visited, because it has the
  // shortest description length.
  IndexMap position_sets;
  const auto insert_position_set = [&](View<uint32_t> positions) {
    uint64_t fingerprint = 0;
    for (const uint32_t position : positions) fingerprint += mix_bits(position + 1);
    const int32_t old_size = position_sets.size();
    return position_sets.get_or_insert(fingerprint) == old_size;
  };
  std::vector<std::vector<uint32_t>> positions_by_source;
  for (int32_t pattern = 0; pattern < patterns.size() && has_budget(); ++pattern) {
    monitor_.check_interrupt();
    visit_location({pattern, kAnyValue}, patterns[pattern].positions);
    positions_by_source.resize(table.get_reserved_count());
    for (const uint32_t position : patterns[pattern].positions) {
      positions_by_source[hypothesis_.get_value(position)].push_back(position);
    }
    for (int32_t source = 0; source < length(positions_by_source); ++source) {
      std::vector<uint32_t>& positions = positions_by_source[source];
      if (table.has_rule(pattern, source) || (!positions.empty() && insert_position_set(positions))) {
        visit_location({pattern, source}, positions);
      }
      positions.clear();
    }
  }
}

// Lazy greedy selection: each location is evaluated again before its move is committed. Small gains are deferred to the
// next call, because a large move often makes them redundant. Returns whether any move was committed.
bool HillClimber::commit_best_moves(std::vector<MoveLocation> locations, int64_t operation_limit) {
  const auto has_lower_priority = [](const MoveLocation& left, const MoveLocation& right) {
    return std::tie(left.gain, right.pattern, right.source) < std::tie(right.gain, left.pattern, left.source);
  };
  std::ranges::make_heap(locations, has_lower_priority);
  const double min_batch_gain = locations.empty() ? 0 : std::max(kMinGain, kMinBatchGainRatio * locations.front().gain);
  bool has_committed = false;
  while (!locations.empty() && locations.front().gain >= min_batch_gain &&
         hypothesis_.get_operation_count() / 2 < operation_limit) {
    monitor_.check_interrupt();
    std::ranges::pop_heap(locations, has_lower_priority);
    const MoveLocation location = locations.back();
    locations.pop_back();
    collect_positions(location);
    const Move move = find_best_move(location, positions_, kMinGain);
    if (move.gain < min_batch_gain) continue;
    if (locations.empty() || move.gain >= 0.9 * locations.front().gain) {
      hypothesis_.commit_edits(move.edits, positions_);
      has_committed = true;
    } else {
      locations.push_back({location.pattern, location.source, move.gain});
      std::ranges::push_heap(locations, has_lower_priority);
    }
  }
  return has_committed;
}

void HillClimber::perturb_rules(Random& random) {
  enum MoveType : uint32_t { kCloneValue, kRemoveRule, kMergeValue, kMoveTypeCount };
  const std::vector<RuleEdit>& rules = hypothesis_.get_rule_table().get_committed_rules();
  const PatternIndex& patterns = hypothesis_.get_context().patterns;
  const auto move_type = rules.empty() ? kCloneValue : static_cast<MoveType>(random.draw_index(kMoveTypeCount));
  Move move;
  if (move_type == kCloneValue) {
    // Tournament selection among random locations.
    MoveLocation best_location{};
    for (int draw = 0; draw < kPerturbationDrawCount; ++draw) {
      const auto pattern = static_cast<int32_t>(random.draw_index(patterns.size()));
      const std::vector<uint32_t>& matches = patterns[pattern].positions;
      if (matches.empty()) continue;
      const uint32_t position = matches[random.draw_index(matches.size())];
      const MoveLocation location{pattern, random.draw_index(2) ? kAnyValue : hypothesis_.get_value(position)};
      collect_positions(location);
      const double previous_gain = move.gain;
      evaluate_clone_moves(location, positions_, kNegativeInfinity, move);
      if (move.gain > previous_gain) best_location = location;
    }
    collect_positions(best_location);
  } else {
    const RuleEdit rule = rules[random.draw_index(rules.size())];
    if (move_type == kRemoveRule || rule.target <= 0) {
      collect_positions({rule.pattern, rule.source});
      move.edits = {{rule.pattern, rule.source, RuleEdit::kNoRule}};
    } else {
      collect_positions({MoveLocation::kMerge, rule.target});
      evaluate_merge_moves(rule.target, positions_, kNegativeInfinity, move);
    }
  }
  hypothesis_.commit_edits(move.edits, positions_);
}

void HillClimber::collect_positions(const MoveLocation& location) {
  // A merge takes effect on entering the source value, and a rule on leaving it.
  const bool is_merge = location.pattern == MoveLocation::kMerge;
  const int32_t pattern = is_merge ? PatternIndex::kMatchAll : location.pattern;
  positions_.clear();
  for (const uint32_t position : hypothesis_.get_context().patterns[pattern].positions) {
    if (location.source == kAnyValue || hypothesis_.get_value(position + is_merge) == location.source) {
      positions_.push_back(position);
    }
  }
}

HillClimber::Move HillClimber::find_best_move(const MoveLocation& location, View<uint32_t> positions, double min_gain) {
  Move best_move;
  if (location.source != kAnyValue && !hypothesis_.get_rule_table().is_value_used(location.source)) return best_move;
  if (location.pattern == MoveLocation::kMerge) {
    evaluate_merge_moves(location.source, positions, min_gain, best_move);
  } else {
    evaluate_rule_moves(location, positions, min_gain, best_move);
    evaluate_clone_moves(location, positions, min_gain, best_move);
  }
  return best_move;
}

void HillClimber::evaluate_move(View<uint32_t> positions, double min_gain, Move& best_move) {
  const double pruning_threshold = move_callback_ ? min_gain : std::max(min_gain, best_move.gain);
  const double gain = hypothesis_.evaluate_edits(edits_, positions, pruning_threshold);
  if (move_callback_) move_callback_(gain);
  if (gain > best_move.gain) best_move = {edits_, gain};
}

void HillClimber::evaluate_rule_moves(const MoveLocation& location, View<uint32_t> positions, double min_gain,
                                      Move& best_move) {
  const RuleTable& table = hypothesis_.get_rule_table();
  const PatternIndex& patterns = hypothesis_.get_context().patterns;
  const int32_t current_target = table.get_target(location.pattern, location.source);
  if (current_target != RuleEdit::kNoRule) {
    edits_ = {{location.pattern, location.source, RuleEdit::kNoRule}};
    evaluate_move(positions, min_gain, best_move);
  }
  std::vector<RuleEdit> subsumed_rules;
  for (const RuleEdit& rule : table.get_committed_rules()) {
    if (location.source != kAnyValue && rule.source != location.source) continue;
    if (rule.pattern == location.pattern && rule.source == location.source) continue;
    if (patterns.subsumes_pattern(location.pattern, rule.pattern)) subsumed_rules.push_back(rule);
  }
  if (positions.empty() || table.get_used_count() == 1) return;
  const int32_t first_target = location.source == kAnyValue ? kAnyValue : 0;
  for (int32_t target = first_target; target < table.get_reserved_count(); ++target) {
    if (target != kAnyValue && !table.is_value_used(target)) continue;
    // Subsumed rules with the same target become redundant. Removing them is how the search generalizes rules.
    edits_ = {{location.pattern, location.source, target}};
    for (const RuleEdit& rule : subsumed_rules) {
      if (rule.target == target) edits_.push_back({rule.pattern, rule.source, RuleEdit::kNoRule});
    }
    if (target != current_target || edits_.size() > 1) evaluate_move(positions, min_gain, best_move);
  }
}

// State splitting: the clone copies the outgoing rules of the most frequent successor value at `positions`.
// A persistent clone also copies its self-loops, while a transient one reverts to the original after one step.
void HillClimber::evaluate_clone_moves(const MoveLocation& location, View<uint32_t> positions, double min_gain,
                                       Move& best_move) {
  constexpr size_t kMaxSampledPositions = 64;
  const int32_t clone = hypothesis_.reserve_unused_value();
  if (clone == kAnyValue || positions.size() < 2) return;
  const RuleTable& table = hypothesis_.get_rule_table();
  std::vector<int32_t> successor_counts(table.get_reserved_count());
  for (const uint32_t position : positions.first(std::min(positions.size(), kMaxSampledPositions))) {
    ++successor_counts[hypothesis_.get_value(position + 1)];
  }
  const auto original = static_cast<int32_t>(std::ranges::max_element(successor_counts) - successor_counts.begin());
  for (const bool is_persistent : {true, false}) {
    edits_.clear();
    for (const RuleEdit& rule : table.get_committed_rules()) {
      if (rule.source != original) continue;
      edits_.push_back({rule.pattern, clone, is_persistent && rule.target == original ? clone : rule.target});
    }
    if (!is_persistent) {
      const bool has_default_rule =
          table.has_rule(PatternIndex::kMatchAll, original) || table.has_rule(PatternIndex::kMatchAll, kAnyValue);
      if (!has_default_rule) edits_.push_back({PatternIndex::kMatchAll, clone, original});
      if (location.source == original) edits_.push_back({location.pattern, clone, clone});
    }
    edits_.push_back({location.pattern, location.source, clone});
    evaluate_move(positions, min_gain, best_move);
  }
}

void HillClimber::evaluate_merge_moves(int32_t removed_value, View<uint32_t> positions, double min_gain,
                                       Move& best_move) {
  const RuleTable& table = hypothesis_.get_rule_table();
  for (int32_t retained_value = 0; retained_value < table.get_reserved_count(); ++retained_value) {
    if (retained_value == removed_value || !table.is_value_used(retained_value)) continue;
    edits_.clear();
    for (const RuleEdit& rule : table.get_committed_rules()) {
      if (rule.source == removed_value) {
        edits_.push_back({rule.pattern, removed_value, RuleEdit::kNoRule});
      } else if (rule.target == removed_value) {
        edits_.push_back({rule.pattern, rule.source, retained_value});
      }
    }
    evaluate_move(positions, min_gain, best_move);
  }
}

void HillClimber::remove_unvisited_values() {
  const RuleTable& table = hypothesis_.get_rule_table();
  std::vector<bool> is_visited(table.get_reserved_count());
  for (uint32_t position = 0; position < hypothesis_.get_context().sample.size(); ++position) {
    is_visited[hypothesis_.get_value(position)] = true;
  }
  edits_.clear();
  for (const RuleEdit& rule : table.get_committed_rules()) {
    if ((rule.source >= 0 && !is_visited[rule.source]) || (rule.target >= 0 && !is_visited[rule.target])) {
      edits_.push_back({rule.pattern, rule.source, RuleEdit::kNoRule});
    }
  }
  hypothesis_.commit_edits(edits_, {});
}

}  // namespace markovrep
