#include "markovrep/processes/beliefs.hpp"

#include <algorithm>
#include <bit>

#include "markovrep/support/parallel.hpp"

namespace markovrep {
namespace {

constexpr int64_t kEntriesPerTask = 200'000;

// Rounds the mantissa of `weight` to 40 bits, which is about 12 significant digits.
uint64_t quantize_weight(double weight) { return (std::bit_cast<uint64_t>(weight) + (1 << 11)) >> 12; }

bool are_entries_equal(const SparseEntry& left, const SparseEntry& right) {
  return left.index == right.index && quantize_weight(left.weight) == quantize_weight(right.weight);
}

uint64_t hash_belief(Belief belief) {
  uint64_t hash = 0;
  for (const auto [state, weight] : belief) {
    hash = (std::rotl(hash, 27) ^ quantize_weight(weight) ^ uint64_t(state) << 40) * 0x9e3779b97f4a7c15ULL;
  }
  return hash;
}

}  // namespace

void multiply_belief(Belief belief, const double* matrix, int64_t stride, std::span<double> result) {
  const int64_t n_columns = length(result);
  double* sums = result.data();
  std::fill_n(sums, n_columns, 0);
  const auto get_row = [&](size_t i) { return matrix + belief[i].index * stride; };
  size_t i = 0;
  // Unrolling over four states eliminates most of the stores.
  for (; i + 4 <= belief.size(); i += 4) {
    const double* rows[] = {get_row(i), get_row(i + 1), get_row(i + 2), get_row(i + 3)};
    const double weights[] = {belief[i].weight, belief[i + 1].weight, belief[i + 2].weight, belief[i + 3].weight};
    for (int64_t k = 0; k < n_columns; ++k) {
      sums[k] +=
          (weights[0] * rows[0][k] + weights[1] * rows[1][k]) + (weights[2] * rows[2][k] + weights[3] * rows[3][k]);
    }
  }
  for (; i < belief.size(); ++i) {
    const double* row = get_row(i);
    const double weight = belief[i].weight;
    for (int64_t k = 0; k < n_columns; ++k) sums[k] += weight * row[k];
  }
}

std::span<SparseEntry> SparseAccumulator::extract_entries() {
  // A linear scan is faster than sorting unless the vector is very sparse.
  if (length(weights_) < 8 * n_nonzeros_) {
    for (int32_t index = 0, n_found = 0; n_found < n_nonzeros_; ++index) {
      nonzero_indices_[n_found] = index;
      n_found += weights_[index] > 0;
    }
  } else {
    std::sort(nonzero_indices_.begin(), nonzero_indices_.begin() + n_nonzeros_);
  }
  entries_.resize(std::exchange(n_nonzeros_, 0));
  for (size_t i = 0; i < entries_.size(); ++i) {
    const int32_t index = nonzero_indices_[i];
    entries_[i] = {index, std::exchange(weights_[index], 0)};
  }
  return entries_;
}

View<BayesFilter::Posterior> BayesFilter::compute_posteriors(Belief belief, int32_t action) {
  for (const auto [state, weight] : belief) {
    const int64_t row = pomdp_.get_row(state, action);
    const int64_t end = pomdp_.row_offsets[row + 1];
    for (int64_t i = pomdp_.row_offsets[row]; i < end; ++i) {
      const int32_t joint_index = pomdp_.observations[i] * pomdp_.n_states + pomdp_.targets[i];
      joint_distribution_.add_weight(joint_index, weight * pomdp_.probabilities[i]);
    }
  }
  posteriors_.clear();
  for (std::span<SparseEntry> remaining = joint_distribution_.extract_entries(); !remaining.empty();) {
    const int32_t observation = remaining[0].index / pomdp_.n_states;
    const int32_t offset = observation * pomdp_.n_states;
    size_t n_entries = 0;
    double probability = 0;
    for (; n_entries < remaining.size() && remaining[n_entries].index - offset < pomdp_.n_states; ++n_entries) {
      probability += remaining[n_entries].weight;
    }
    const std::span<SparseEntry> posterior = remaining.first(n_entries);
    for (SparseEntry& entry : posterior) entry = {entry.index - offset, entry.weight / probability};
    posteriors_.push_back({observation, probability, posterior});
    remaining = remaining.subspan(n_entries);
  }
  return posteriors_;
}

size_t BeliefIndex::get_home_slot(uint64_t hash) const { return hash >> std::countl_zero<uint64_t>(slots_.size() - 1); }

void BeliefIndex::grow_table() {
  slots_.assign(4 * slots_.size(), -1);
  for (int32_t index = 0; index < size(); ++index) {
    size_t slot = get_home_slot(hashes_[index]);
    while (slots_[slot] >= 0) slot = get_next_slot(slot);
    slots_[slot] = index;
  }
}

int32_t BeliefIndex::get_or_insert(Belief belief) {
  const uint64_t hash = hash_belief(belief);
  size_t slot = get_home_slot(hash);
  for (; slots_[slot] >= 0; slot = get_next_slot(slot)) {
    const int32_t index = slots_[slot];
    if (hashes_[index] == hash && std::ranges::equal((*this)[index], belief, are_entries_equal)) return index;
  }
  slots_[slot] = size();
  hashes_.push_back(hash);
  entries.insert(entries.end(), belief.begin(), belief.end());
  offsets.push_back(length(entries));
  if (2 * hashes_.size() > slots_.size()) grow_table();
  return size() - 1;
}

Buffer<double> propagate_beliefs(const PomdpView& pomdp, View<double> beliefs, View<int32_t> actions,
                                 View<int32_t> observations, int n_threads, Monitor& monitor) {
  Buffer<double> result(beliefs.size(), 0);
  const int64_t n_beliefs = length(actions);
  const int64_t beliefs_per_task = 1 + kEntriesPerTask * pomdp.n_actions / length(pomdp.targets);
  parallel_for((n_beliefs + beliefs_per_task - 1) / beliefs_per_task, n_threads, monitor, [&](int64_t task) {
    const int64_t end = std::min(n_beliefs, (task + 1) * beliefs_per_task);
    for (int64_t k = task * beliefs_per_task; k < end; ++k) {
      double* next_belief = result.data() + k * pomdp.n_states;
      for (int32_t state = 0; state < pomdp.n_states; ++state) {
        const double weight = beliefs[k * pomdp.n_states + state];
        const int64_t row = pomdp.get_row(state, actions[k]);
        for (int64_t i = pomdp.row_offsets[row]; weight > 0 && i < pomdp.row_offsets[row + 1]; ++i) {
          if (observations[k] < 0 || pomdp.observations[i] == observations[k]) {
            next_belief[pomdp.targets[i]] += weight * pomdp.probabilities[i];
          }
        }
      }
    }
  });
  return result;
}

}  // namespace markovrep
