#include "markovrep/planning/mdp/active_action_set.hpp"

#include "markovrep/support/parallel.hpp"

namespace markovrep {

ActiveActionSet::ActiveActionSet(const MdpView& mdp)
    : mdp_(mdp),
      chunks_(mdp),
      chunk_ranges_(chunks_.size()),
      rows_(mdp.rewards.size() * 2 / 3),
      successors_(mdp.successors.size() * 2 / 3),
      probabilities_(successors_.size()) {}

void ActiveActionSet::reset(double margin) {
  margin_ = margin;
  n_rows_ = 0;
  n_entries_ = 0;
}

void ActiveActionSet::add_chunk(int64_t chunk, View<StateAction> pairs) {
  int64_t n_entries = 0;
  for (const auto [state, action] : pairs) n_entries += mdp_.get_row_nnz(mdp_.get_first_row(state) + action);
  const ChunkRange range{.first_row = n_rows_.fetch_add(length(pairs)),
                         .n_rows = length(pairs),
                         .first_entry = n_entries_.fetch_add(n_entries)};
  chunk_ranges_[chunk] = range;
  if (range.first_row + range.n_rows > length(rows_) || range.first_entry + n_entries > length(successors_)) return;
  Row* row = rows_.data() + range.first_row;
  int32_t* successors = successors_.data() + range.first_entry;
  double* probabilities = probabilities_.data() + range.first_entry;
  for (const auto [state, action] : pairs) {
    const int64_t source_row = mdp_.get_first_row(state) + action;
    const int64_t offset = mdp_.row_offsets[source_row];
    const int64_t row_nnz = mdp_.get_row_nnz(source_row);
    *row++ = {state, static_cast<int32_t>(row_nnz), mdp_.rewards[source_row]};
    successors = std::copy_n(mdp_.successors.data() + offset, row_nnz, successors);
    probabilities = std::copy_n(mdp_.probabilities.data() + offset, row_nnz, probabilities);
  }
}

SweepStatistics ActiveActionSet::run_sweep(SolverState& solver) const {
  solver.count_sweep();
  std::vector<SweepStatistics> chunk_statistics(chunks_.size());
  const int n_threads = chunks_.limit_thread_count(solver.options.n_threads);
  parallel_for(chunks_.size(), n_threads, solver.monitor, [&](int64_t chunk) {
    const ChunkRange& range = chunk_ranges_[chunk];
    const double discount = solver.options.discount;
    const bool should_prefetch = solver.should_prefetch;
    const double* values = solver.values.data();
    double* new_values = solver.scratch_values.data();
    const int32_t* successors = successors_.data() + range.first_entry;
    const int32_t* successors_end = successors_.data() + n_entries_;
    const double* probabilities = probabilities_.data() + range.first_entry;
    const int64_t begin_state = chunks_.get_begin_state(chunk);
    const int64_t end_state = chunks_.get_end_state(chunk);
    std::fill(new_values + begin_state, new_values + end_state, -kInfinity);
    for (const Row& row : View<Row>(rows_).subspan(range.first_row, range.n_rows)) {
      if (should_prefetch) prefetch_values(successors, row.nnz, successors_end, values);
      const double q_value = row.reward + discount * compute_sparse_dot(successors, probabilities, row.nnz, values);
      new_values[row.state] = std::max(new_values[row.state], q_value);
      successors += row.nnz;
      probabilities += row.nnz;
    }
    SweepStatistics statistics;
    for (int64_t state = begin_state; state < end_state; ++state) {
      statistics.record_update(values[state], new_values[state]);
    }
    chunk_statistics[chunk] = statistics;
  });
  solver.values.swap(solver.scratch_values);
  SweepStatistics result = SweepStatistics::create_initial(mdp_);
  for (const SweepStatistics& statistics : chunk_statistics) result.merge(statistics);
  return result;
}

}  // namespace markovrep
