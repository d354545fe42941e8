#include "markovrep/learning/registers/evidence.hpp"

#include "markovrep/support/random.hpp"

namespace markovrep {
namespace {

// Extends each array of `terms` to cover the counts 0 to `max_count`.
void extend_prior_terms(EvidenceTables::PriorTerms& terms, const CategoricalPrior& prior, int64_t max_count) {
  if (terms.category_terms.empty()) terms = {{0.0}, {0.0}, {0.0}};
  for (int64_t count = length(terms.category_terms); count <= max_count; ++count) {
    const double category_term = terms.category_terms.back() + prior.compute_category_increment(count);
    const double total_term = terms.total_terms.back() + prior.compute_total_increment(count);
    terms.category_terms.push_back(category_term);
    terms.total_terms.push_back(total_term);
    terms.single_category_evidence.push_back(prior.compute_single_category_evidence(category_term - total_term));
  }
}

}  // namespace

EvidenceTables::EvidenceTables(const Factorization& factorization, const Sample& sample,
                               const ByTarget<double>& fallback_evidence)
    : assignment_offsets{0}, has_time_dependence(factorization.has_time_dependence()) {
  const ByTarget<double> model_evidence = factorization.compute_memoryless_evidence();
  for (int target = 0; target < kTargetCount; ++target) {
    memoryless_evidence += std::max(model_evidence[target], fallback_evidence[target]);
    fallback_gains[target] = std::max(0.0, fallback_evidence[target] - model_evidence[target]);
  }

  // For each factor of `factorization`: its index in `factors`, and the index of its first category.
  constexpr uint32_t kDegenerate = UINT32_MAX;
  std::vector<Assignment> base_indices(factorization.get_factors().size(), {kDegenerate, 0});
  for (size_t i = 0; i < base_indices.size(); ++i) {
    const Factor& factor = factorization.get_factors()[i];
    if (!factor.is_nondegenerate()) continue;
    PriorTerms& terms = prior_terms_by_category_count[length(factor.categories)];
    extend_prior_terms(terms, CategoricalPrior(length(factor.categories)), factor.total_count);
    base_indices[i] = {static_cast<uint32_t>(factors.size()), n_categories};
    factors.push_back({factor.target, factor.memoryless_evidence, &terms});
    n_categories += static_cast<uint32_t>(factor.categories.size());
  }

  IndexMap signature_indices;
  std::vector<uint32_t> signature_by_transition;
  for (size_t transition = 0; transition < sample.transitions.size(); ++transition) {
    uint64_t fingerprint = 0;
    for (const Factorization::Assignment& assignment : factorization.get_assignments(transition)) {
      const Assignment base = base_indices[assignment.factor];
      if (base.factor == kDegenerate) continue;
      assignments.push_back({base.factor, base.category + assignment.category_index});
      fingerprint = mix_bits(fingerprint + assignments.back().category + 1);
    }
    const uint32_t signature = signature_indices.get_or_insert(fingerprint);
    signature_by_transition.push_back(signature);
    if (signature == signature_counts.size()) {
      assignment_offsets.push_back(static_cast<uint32_t>(assignments.size()));
      signature_counts.push_back(0);
    }
    assignments.resize(assignment_offsets.back());  // discards the assignments of a duplicate signature
    signature_counts[signature] += static_cast<int32_t>(sample.transitions[transition].count);
  }
  signature_by_position.reserve(sample.transition_by_position.size());
  for (const uint32_t transition : sample.transition_by_position) {
    signature_by_position.push_back(signature_by_transition[transition]);
  }
}

IncrementalEvidence::IncrementalEvidence(const EvidenceTables& tables)
    : tables_(tables),
      n_signatures_(static_cast<uint32_t>(tables.assignment_offsets.size() - 1)),
      n_factors_(static_cast<uint32_t>(tables.factors.size())),
      factor_scores_(n_factors_) {}

void IncrementalEvidence::reserve_values(int32_t n_values) {
  pending_deltas_.resize(size_t{n_signatures_} * n_values);
  counts_.resize(size_t{tables_.n_categories} * n_values);
  cells_.resize(size_t{n_factors_} * n_values);
}

// A step is reassigned at most once per transaction, so no count exceeds its factor's total, whatever the order.
void IncrementalEvidence::flush_updates() {
  for (const auto [signature, value] : View<QueuedUpdate>(queue_).first(queue_size_)) {
    int32_t& pending_delta = pending_deltas_[value * n_signatures_ + signature];
    if (pending_delta == 0) continue;
    const int32_t delta = std::exchange(pending_delta, 0);
    const uint32_t begin = tables_.assignment_offsets[signature];
    const uint32_t end = tables_.assignment_offsets[signature + 1];
    for (uint32_t i = begin; i < end; ++i) {
      const auto [factor, category] = tables_.assignments[i];
      const uint32_t cell_index = value * n_factors_ + factor;
      const uint32_t count_index = value * tables_.n_categories + category;
      Cell& cell = cells_[cell_index];
      if (!cell.is_dirty) {
        if (!cell.is_saved) cell_undo_log_.emplace_back(cell_index, cell);
        cell.is_saved = true;
        cell.is_dirty = true;
        dirty_cells_.push_back({cell_index, factor});
      }
      const double* category_terms = tables_.factors[factor].prior_terms->category_terms.data();
      const int32_t old_count = counts_[count_index];
      const int32_t new_count = old_count + delta;
      counts_[count_index] = new_count;
      count_undo_log_.emplace_back(count_index, delta);
      cell.category_term_sum += category_terms[new_count] - category_terms[old_count];
      cell.total_count += delta;
      cell.n_observed_categories += (new_count > 0) - (old_count > 0);
    }
    operation_count_ += 2 * (end - begin);
  }
  queue_size_ = 0;
}

double IncrementalEvidence::compute_total() {
  flush_updates();
  for (const auto [index, factor] : dirty_cells_) {
    Cell& cell = cells_[index];
    FactorScore& score = factor_scores_[factor];
    if (!score.is_dirty) {
      if (!score.is_saved) factor_undo_log_.emplace_back(factor, score);
      score.is_saved = true;
      score.is_dirty = true;
      dirty_factors_.push_back(factor);
    }
    const EvidenceTables::PriorTerms& terms = *tables_.factors[factor].prior_terms;
    const double evidence = cell.n_observed_categories <= 1
                                ? terms.single_category_evidence[cell.total_count]
                                : log_dirichlet_weight_ + cell.category_term_sum - terms.total_terms[cell.total_count];
    score.per_value_evidence += evidence - cell.evidence;
    cell.evidence = evidence;
    cell.is_dirty = false;
  }
  for (const uint32_t factor : dirty_factors_) {
    FactorScore& score = factor_scores_[factor];
    const EvidenceTables::FactorInfo& info = tables_.factors[factor];
    const DependenceGains gains = compute_factor_gains(score.per_value_evidence - info.memoryless_evidence);
    for (size_t i = 0; i < gains.size(); ++i) gain_sums_[info.target][i] += gains[i] - score.gains[i];
    score.gains = gains;
    score.is_dirty = false;
  }
  operation_count_ += 20 + 2 * length(dirty_cells_) + 6 * length(dirty_factors_);
  dirty_cells_.clear();
  dirty_factors_.clear();

  double total = tables_.memoryless_evidence;
  for (int target = 0; target < kTargetCount; ++target) {
    if (cached_gain_sums_[target] != gain_sums_[target]) {
      cached_gain_sums_[target] = gain_sums_[target];
      cached_gains_[target] = compute_gain(static_cast<TargetVariable>(target));
    }
    total += cached_gains_[target];
  }
  return total;
}

void IncrementalEvidence::commit_updates() {
  compute_total();
  for (const auto& [index, cell] : cell_undo_log_) cells_[index].is_saved = false;
  for (const auto& [factor, score] : factor_undo_log_) factor_scores_[factor].is_saved = false;
  count_undo_log_.clear();
  cell_undo_log_.clear();
  factor_undo_log_.clear();
  committed_gain_sums_ = gain_sums_;
}

void IncrementalEvidence::rollback_updates() {
  for (const auto& [index, delta] : count_undo_log_) counts_[index] -= delta;
  for (const auto& [index, cell] : cell_undo_log_) cells_[index] = cell;
  for (const auto& [factor, score] : factor_undo_log_) factor_scores_[factor] = score;
  count_undo_log_.clear();
  cell_undo_log_.clear();
  factor_undo_log_.clear();
  gain_sums_ = committed_gain_sums_;
}

}  // namespace markovrep
