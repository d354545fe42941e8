#pragma once

#include <map>

#include "markovrep/learning/registers/factorization.hpp"
#include "markovrep/learning/registers/marginal_likelihood.hpp"

namespace markovrep {

// The nondegenerate factors of a sample, laid out for incremental updates. Read-only, and shared between threads.
struct EvidenceTables {
  // `fallback_evidence` is that of a simpler memoryless model, to which each target variable can fall back.
  EvidenceTables(const Factorization& factorization, const Sample& sample, const ByTarget<double>& fallback_evidence);

  // Precomputed terms of a CategoricalPrior, each indexed by a count.
  struct PriorTerms {
    std::vector<double> category_terms;
    std::vector<double> total_terms;
    std::vector<double> single_category_evidence;
  };
  struct FactorInfo {
    TargetVariable target;
    double memoryless_evidence;
    const PriorTerms* prior_terms;
  };
  struct Assignment {
    uint32_t factor;
    uint32_t category;  // indexed across all factors
  };

  std::map<int64_t, PriorTerms> prior_terms_by_category_count;
  std::vector<FactorInfo> factors;
  // A signature is a distinct list of assignments. Most transitions that share one differ only in their time.
  std::vector<Assignment> assignments;
  std::vector<uint32_t> assignment_offsets;  // by signature, with a final end offset
  std::vector<uint32_t> signature_by_position;
  std::vector<int32_t> signature_counts;
  uint32_t n_categories = 0;
  bool has_time_dependence;
  double memoryless_evidence = 0;     // with the better of this model and the fallback for each target
  ByTarget<double> fallback_gains{};  // the fallback's advantage over this model, or 0
};

// The evidence of a sample given the register value at each position, updated incrementally as those values change.
// Updates form a transaction that ends with commit_updates or rollback_updates.
class IncrementalEvidence {
 public:
  explicit IncrementalEvidence(const EvidenceTables& tables);

  void reserve_values(int32_t n_values);

  void add_steps(uint32_t signature, uint32_t value, int32_t count) {
    queue_update(signature, value, count);
    flush_updates();
  }
  void reassign_step(uint32_t signature, uint32_t old_value, uint32_t new_value) {
    queue_update(signature, old_value, -1);
    queue_update(signature, new_value, 1);
    if (queue_size_ + 2 > kMaxQueueSize) flush_updates();
  }

  double compute_total();
  // Returns the evidence that the register adds for `target`, as of the last compute_total.
  double compute_gain(TargetVariable target) const {
    return compute_target_gain(gain_sums_[target], tables_.fallback_gains[target]) - tables_.fallback_gains[target];
  }
  void commit_updates();
  // Requires that no update was made since the last compute_total.
  void rollback_updates();

  int64_t get_operation_count() const { return operation_count_; }

 private:
  static constexpr size_t kMaxQueueSize = 4096;

  struct QueuedUpdate {
    uint32_t signature;
    uint32_t value;
  };
  // The statistics of one factor at one register value.
  struct Cell {
    double category_term_sum = 0;
    double evidence = 0;
    int32_t total_count = 0;
    int32_t n_observed_categories = 0;
    bool is_saved = false;  // in the undo log
    bool is_dirty = false;
  };
  struct FactorScore {
    double per_value_evidence = 0;  // the sum over the factor's cells
    DependenceGains gains{};
    bool is_saved = false;
    bool is_dirty = false;
  };
  struct DirtyCell {
    uint32_t index;
    uint32_t factor;
  };

  // Branchless, because this is the innermost loop of the search.
  void queue_update(uint32_t signature, uint32_t value, int32_t delta) {
    int32_t& pending_delta = pending_deltas_[value * n_signatures_ + signature];
    queue_[queue_size_] = {signature, value};
    queue_size_ += pending_delta == 0;
    pending_delta += delta;
  }
  void flush_updates();

  const EvidenceTables& tables_;
  uint32_t n_signatures_;
  uint32_t n_factors_;
  double log_dirichlet_weight_ = CategoricalPrior::compute_log_dirichlet_weight();
  std::vector<int32_t> pending_deltas_;  // by (value, signature)
  std::vector<int32_t> counts_;          // by (value, category)
  std::vector<Cell> cells_;              // by (value, factor)
  std::vector<FactorScore> factor_scores_;
  std::vector<QueuedUpdate> queue_ = std::vector<QueuedUpdate>(kMaxQueueSize);
  size_t queue_size_ = 0;
  std::vector<DirtyCell> dirty_cells_;
  std::vector<uint32_t> dirty_factors_;
  ByTarget<DependenceGains> gain_sums_{};
  ByTarget<DependenceGains> committed_gain_sums_{};
  ByTarget<double> cached_gains_{};
  ByTarget<DependenceGains> cached_gain_sums_{};  // the gain_sums_ from which cached_gains_ was computed

  std::vector<std::pair<uint32_t, int32_t>> count_undo_log_;
  std::vector<std::pair<uint32_t, Cell>> cell_undo_log_;
  std::vector<std::pair<uint32_t, FactorScore>> factor_undo_log_;
  int64_t operation_count_ = 0;
};

}  // namespace markovrep
