#include "markovrep/learning/state_merging/layer_merging.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace markovrep {
namespace {

constexpr int32_t kNone = -3;

struct InputSymbol {
  int32_t action;
  int32_t reward_bin;
  int32_t observation;
};

struct Candidate {
  int32_t source;
  int32_t symbol;
  int64_t n_visits = 0;    // episodes that reach the candidate
  int64_t n_suffixes = 0;  // those that continue from it
  // The range of the continuing episodes in LayerMerger::ranks_.
  int64_t ranks_offset = 0;
  int64_t n_ranks = 0;
  int32_t target = kNone;
};

class LayerMerger {
 public:
  LayerMerger(const SuffixTable& suffixes, StateTest& test, const MergeOptions& options)
      : suffixes_(suffixes), test_(test), options_(options), state_by_rank_(suffixes.size(), kStartState) {
    const EncodedBatch& batch = suffixes.get_batch();
    for (int32_t observation = 0; observation < batch.n_observations; ++observation) {
      symbols_.push_back({0, 0, observation});
    }
    IndexMap symbol_indices;
    for (uint32_t code = 0; code < batch.get_code_count(); ++code) {
      if (!batch.has_successor(code)) {
        symbol_by_code_.push_back(kNone);
        continue;
      }
      const InputSymbol symbol{.action = options.reads_actions ? batch.get_action(code) : 0,
                               .reward_bin = options.reads_rewards ? batch.get_reward_bin(code) : 0,
                               .observation = batch.get_next_observation(code)};
      const int64_t action_reward = int64_t{symbol.action} * batch.n_reward_bins + symbol.reward_bin;
      const int32_t index = symbol_indices.get_or_insert(pack_pair(action_reward, symbol.observation));
      symbol_by_code_.push_back(batch.n_observations + index);
      if (symbol_by_code_.back() == length(symbols_)) symbols_.push_back(symbol);
    }
  }

  // Returns false if the automaton exceeds `max_states`.
  bool build_layer(int64_t time, Monitor& monitor) {
    collect_candidates(time);
    test_.begin_layer(time);
    const int32_t previous_side_state = std::exchange(side_state_, kNone);
    promoted_states_.clear();
    for (const int32_t index : argsort_candidates()) {
      Candidate& candidate = candidates_[index];
      const bool is_rare =
          !promoted_states_.empty() && static_cast<double>(candidate.n_suffixes) < options_.side_state_threshold;
      if (candidate.n_suffixes == 0) {
        // There are no suffixes to test, so the candidate gets a state only if the layer has no other.
        if (promoted_states_.empty()) candidate.target = get_or_create_side_state(time);
      } else if (candidate.source == previous_side_state || is_rare) {
        candidate.target = get_or_create_side_state(time);
      } else {
        monitor.report_progress(static_cast<double>(time) / static_cast<double>(suffixes_.get_horizon()));
        candidate.target = merge_or_promote_candidate(candidate, time);
      }
      if (length(automaton_.layers) > options_.max_states) return false;
      if (candidate.target == kNone) continue;
      const InputSymbol& symbol = symbols_[candidate.symbol];
      automaton_.edges.add_edge(candidate.source, symbol.action, symbol.reward_bin, symbol.observation,
                                candidate.target, candidate.n_visits);
    }
    for (size_t rank = 0; rank < ranks_.size(); ++rank) state_by_rank_[rank] = candidates_[state_by_rank_[rank]].target;
    return true;
  }

  LayeredAutomaton release_automaton() && { return std::move(automaton_); }

 private:
  // Groups the episodes by (state, input symbol), and overwrites state_by_rank_ with candidate indices.
  void collect_candidates(int64_t time) {
    const View<int32_t> first_observations = suffixes_.get_batch().episodes.first_observations;
    const View<uint32_t> incoming_codes = time == 0 ? View<uint32_t>() : suffixes_.get_column(time - 1);
    const int64_t n_incoming = time == 0 ? suffixes_.size() : length(incoming_codes);
    const int64_t n_continuing = length(suffixes_.get_column(time));
    IndexMap candidate_indices;
    candidates_.clear();
    for (int64_t rank = 0; rank < n_incoming; ++rank) {
      const int32_t symbol =
          time == 0 ? first_observations[suffixes_.get_episode(rank)] : symbol_by_code_[incoming_codes[rank]];
      if (symbol == kNone) continue;
      const int32_t index = candidate_indices.get_or_insert(pack_pair(state_by_rank_[rank], symbol));
      if (index == length(candidates_)) candidates_.push_back({.source = state_by_rank_[rank], .symbol = symbol});
      Candidate& candidate = candidates_[index];
      if (rank < n_continuing) {
        candidate.n_suffixes += suffixes_.get_weight(rank);
        ++candidate.n_ranks;
      } else {
        candidate.n_visits += suffixes_.get_weight(rank);
      }
      state_by_rank_[rank] = index;
    }
    std::vector<int64_t> cursors;
    int64_t offset = 0;
    for (Candidate& candidate : candidates_) {
      candidate.n_visits += candidate.n_suffixes;
      candidate.ranks_offset = offset;
      cursors.push_back(offset);
      offset += candidate.n_ranks;
    }
    ranks_.resize(n_continuing);
    for (int64_t rank = 0; rank < n_continuing; ++rank) {
      ranks_[cursors[state_by_rank_[rank]]++] = static_cast<uint32_t>(rank);
    }
  }

  // Returns the candidate indices by decreasing number of suffixes.
  std::vector<int32_t> argsort_candidates() const {
    std::vector<int32_t> order(candidates_.size());
    std::iota(order.begin(), order.end(), 0);
    const auto get_sort_key = [&](int32_t i) {
      return std::tuple(-candidates_[i].n_suffixes, candidates_[i].source, candidates_[i].symbol);
    };
    std::sort(order.begin(), order.end(), [&](int32_t i, int32_t j) { return get_sort_key(i) < get_sort_key(j); });
    return order;
  }

  // Returns the automaton state that `candidate` becomes or joins.
  int32_t merge_or_promote_candidate(const Candidate& candidate, int64_t time) {
    test_.load_candidate(View<uint32_t>(ranks_).subspan(candidate.ranks_offset, candidate.n_ranks));
    std::vector<int32_t> similar_states;
    for (int32_t state = 0; state < length(promoted_states_); ++state) {
      if (!test_.is_distinct_from_state(state)) similar_states.push_back(state);
    }
    if (similar_states.empty()) {
      test_.promote_candidate();
      return promoted_states_.emplace_back(create_state(time));
    }
    int32_t closest_state = similar_states[0];
    if (similar_states.size() > 1) {
      double min_distance = std::numeric_limits<double>::infinity();
      for (const int32_t state : similar_states) {
        const double distance = test_.compute_distance(state, min_distance);
        if (distance < min_distance) {
          min_distance = distance;
          closest_state = state;
        }
      }
    }
    test_.merge_candidate(closest_state);
    return promoted_states_[closest_state];
  }

  int32_t create_state(int64_t time) {
    automaton_.layers.push_back(static_cast<int32_t>(time));
    return static_cast<int32_t>(automaton_.layers.size() - 1);
  }

  int32_t get_or_create_side_state(int64_t time) {
    if (side_state_ == kNone) side_state_ = create_state(time);
    return side_state_;
  }

  const SuffixTable& suffixes_;
  StateTest& test_;
  const MergeOptions& options_;
  std::vector<InputSymbol> symbols_;  // the first observations, followed by the steps
  std::vector<int32_t> symbol_by_code_;
  std::vector<int32_t> state_by_rank_;
  std::vector<Candidate> candidates_;
  std::vector<uint32_t> ranks_;           // grouped by candidate
  std::vector<int32_t> promoted_states_;  // the automaton state of each state of test_
  int32_t side_state_ = kNone;
  LayeredAutomaton automaton_;
};

}  // namespace

std::optional<LayeredAutomaton> merge_layers(const SuffixTable& suffixes, StateTest& test, const MergeOptions& options,
                                             Monitor& monitor) {
  LayerMerger merger(suffixes, test, options);
  for (int64_t time = 0; time <= suffixes.get_horizon(); ++time) {
    if (!merger.build_layer(time, monitor)) return std::nullopt;
  }
  return std::move(merger).release_automaton();
}

}  // namespace markovrep
