#pragma once

#include "markovrep/learning/registers/hypothesis.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// Hill climbing over the rules of one register. A move sets or removes one rule, redirects a pattern to a new clone of
// a register value, or merges two values. Each `operation_limit` bounds Hypothesis::get_operation_count.
class HillClimber {
 public:
  struct Move {
    std::vector<RuleEdit> edits;
    double gain = kNegativeInfinity;
  };

  HillClimber(Hypothesis& hypothesis, Monitor& monitor) : hypothesis_(hypothesis), monitor_(monitor) {}

  // Commits improving moves. Returns true at a local optimum, and false on reaching `operation_limit`.
  // Reaching `known_optimum_score` counts as convergence, without another scan of the neighbourhood.
  bool run_hill_climbing(int64_t operation_limit, double known_optimum_score = kNegativeInfinity);
  // Returns the moves that lose less than `max_loss` nats and change the value at `min_reassigned` or more positions,
  // in order of decreasing gain.
  std::vector<Move> find_near_optimal_moves(double max_loss, int64_t min_reassigned, int64_t operation_limit);
  // Commits a random move regardless of its gain, to escape a local optimum.
  void perturb_rules(Random& random);

 private:
  // The (pattern, source) of a rule. If `pattern` is kMerge, `source` is a value to merge into another.
  struct MoveLocation {
    static constexpr int32_t kMerge = -1;

    int32_t pattern;
    int32_t source;
    double gain = 0;
  };
  using LocationVisitor = std::function<void(const MoveLocation& location, View<uint32_t> positions)>;

  bool commit_best_moves(std::vector<MoveLocation> locations, int64_t operation_limit);
  void visit_locations(int64_t operation_limit, const LocationVisitor& visit_location);
  // Fills positions_ with the positions at which a move at `location` can first change the register value.
  void collect_positions(const MoveLocation& location);
  Move find_best_move(const MoveLocation& location, View<uint32_t> positions, double min_gain);
  // Evaluates edits_, and replaces `best_move` if the gain is higher.
  void evaluate_move(View<uint32_t> positions, double min_gain, Move& best_move);
  void evaluate_rule_moves(const MoveLocation& location, View<uint32_t> positions, double min_gain, Move& best_move);
  void evaluate_clone_moves(const MoveLocation& location, View<uint32_t> positions, double min_gain, Move& best_move);
  void evaluate_merge_moves(int32_t removed_value, View<uint32_t> positions, double min_gain, Move& best_move);
  void remove_unvisited_values();

  Hypothesis& hypothesis_;
  Monitor& monitor_;
  std::function<void(double)> move_callback_;  // if set, receives the gain of every evaluated move
  std::vector<RuleEdit> edits_;
  std::vector<uint32_t> positions_;
};

}  // namespace markovrep
