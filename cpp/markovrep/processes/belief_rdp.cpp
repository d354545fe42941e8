#include "markovrep/processes/belief_rdp.hpp"

#include <algorithm>

#include "markovrep/errors/errors.hpp"
#include "markovrep/processes/simulator.hpp"

namespace markovrep {
namespace {

constexpr double kUnderflowThreshold = 1e-280;
constexpr int64_t kMaxDenseTableSize = 1 << 18;

// Computes the distribution of the output symbol given a belief and an action.
class SymbolPredictor {
 public:
  SymbolPredictor(const PomdpView& pomdp, View<int32_t> symbols, int64_t n_symbols)
      : pomdp_(pomdp), symbols_(symbols), accumulator_(n_symbols), sums_(n_symbols), distribution_(n_symbols + 1) {
    const int64_t n_rows = length(pomdp.row_offsets) - 1;
    // A dense table is faster unless most of it is zero.
    if (n_rows * n_symbols > std::min(kMaxDenseTableSize, 8 * length(symbols))) return;
    dense_table_.resize(n_rows * n_symbols);
    for (int64_t row = 0; row < n_rows; ++row) {
      for (int64_t i = pomdp.row_offsets[row]; i < pomdp.row_offsets[row + 1]; ++i) {
        dense_table_[row * n_symbols + symbols[i]] += pomdp.probabilities[i];
      }
    }
  }

  // The result is empty if `action` is unavailable in any state of `belief`. It is valid until the next call.
  View<SparseEntry> compute_distribution(Belief belief, int32_t action) {
    for (const SparseEntry& entry : belief) {
      const int64_t row = pomdp_.get_row(entry.index, action);
      if (pomdp_.row_offsets[row] == pomdp_.row_offsets[row + 1]) return {};
    }
    if (dense_table_.empty()) {
      for (const auto [state, weight] : belief) {
        const int64_t row = pomdp_.get_row(state, action);
        for (int64_t i = pomdp_.row_offsets[row]; i < pomdp_.row_offsets[row + 1]; ++i) {
          accumulator_.add_weight(symbols_[i], weight * pomdp_.probabilities[i]);
        }
      }
      return accumulator_.extract_entries();
    }
    const int64_t n_symbols = length(sums_);
    multiply_belief(belief, dense_table_.data() + action * n_symbols, pomdp_.n_actions * n_symbols, sums_);
    size_t n_nonzeros = 0;
    for (int32_t symbol = 0; symbol < n_symbols; ++symbol) {
      distribution_[n_nonzeros] = {symbol, sums_[symbol]};
      n_nonzeros += sums_[symbol] > 0;
    }
    return {distribution_.data(), n_nonzeros};
  }

 private:
  const PomdpView pomdp_;
  const View<int32_t> symbols_;
  SparseAccumulator accumulator_;
  std::vector<double> dense_table_;  // shape (rows, symbols)
  std::vector<double> sums_;
  std::vector<SparseEntry> distribution_;
};

void add_terminal_rows(BeliefRdp& rdp, int32_t n_actions, int32_t symbol) {
  for (int32_t action = 0; action < n_actions; ++action) {
    rdp.probabilities.push_back(1);
    rdp.symbols.push_back(symbol);
    rdp.targets.push_back(kTerminalState);
    rdp.row_offsets.push_back(length(rdp.targets));
  }
}

void move_first_row_to_end(BeliefRdp& rdp) {
  const int64_t row_nnz = rdp.row_offsets[1];
  const auto rotate_array = [&](auto& array) { std::rotate(array.begin(), array.begin() + row_nnz, array.end()); };
  rotate_array(rdp.probabilities);
  rotate_array(rdp.symbols);
  rotate_array(rdp.targets);
  for (size_t row = 0; row + 1 < rdp.row_offsets.size(); ++row) {
    rdp.row_offsets[row] = rdp.row_offsets[row + 1] - row_nnz;
  }
}

}  // namespace

BeliefRdp build_belief_rdp(const PomdpView& pomdp, View<int32_t> symbols, View<int32_t> observation_by_symbol,
                           int64_t horizon, int64_t max_states, int64_t max_entries, Monitor& monitor) {
  BeliefRdp rdp;
  BeliefIndex& beliefs = rdp.beliefs;
  BayesFilter filter(pomdp);
  SymbolPredictor predictor(pomdp, symbols, length(observation_by_symbol));
  std::vector<int32_t> target_by_observation(pomdp.n_observations);

  const auto add_row = [&](Belief belief, int32_t action, bool is_last_step) {
    const View<SparseEntry> distribution = predictor.compute_distribution(belief, action);
    if (!distribution.empty()) {
      const int32_t empty_belief = is_last_step ? beliefs.get_or_insert({}) : -1;
      if (!is_last_step) {
        for (const auto& posterior : filter.compute_posteriors(belief, action)) {
          target_by_observation[posterior.observation] = beliefs.get_or_insert(posterior.belief);
        }
      }
      size_t entry = rdp.targets.size();
      rdp.resize(entry + distribution.size());
      for (const auto [symbol, probability] : distribution) {
        rdp.probabilities[entry] = probability;
        rdp.symbols[entry] = symbol;
        rdp.targets[entry] = is_last_step ? empty_belief : target_by_observation[observation_by_symbol[symbol]];
        ++entry;
      }
    }
    rdp.row_offsets.push_back(length(rdp.targets));
  };

  const SparseEntry start{pomdp.get_start_state(), 1};
  add_row({&start, 1}, 0, false);

  std::vector<SparseEntry> belief;  // a copy, because insertions invalidate views into `beliefs`
  int64_t depth = 1;
  int64_t layer_end = beliefs.size();
  for (int64_t index = 0; index < beliefs.size() && !beliefs[index].empty(); ++index) {
    if (index == layer_end) {
      ++depth;
      layer_end = beliefs.size();
    }
    if (index % 256 == 0 || beliefs[index].size() > 256) monitor.check_interrupt();
    belief.assign(beliefs[index].begin(), beliefs[index].end());
    // Underflow would make an infinite sequence of beliefs appear finite.
    if (horizon < 0 && std::ranges::min(belief, {}, &SparseEntry::weight).weight < kUnderflowThreshold) {
      throw LimitError("the set of reachable beliefs is infinite, so no value of max_states is sufficient");
    }
    for (int32_t action = 0; action < pomdp.n_actions; ++action) add_row(belief, action, depth == horizon);
    if (beliefs.size() > max_states || length(beliefs.entries) + length(rdp.targets) > max_entries) {
      throw LimitError("the reachable beliefs exceed max_states=" + std::to_string(max_states) + " or " +
                       std::to_string(max_entries) + " entries after " + std::to_string(depth) + " steps, at " +
                       std::to_string(beliefs.size()) + " states");
    }
  }

  if (beliefs[beliefs.size() - 1].empty()) add_terminal_rows(rdp, pomdp.n_actions, symbols.back());
  move_first_row_to_end(rdp);
  return rdp;
}

}  // namespace markovrep
