#include "markovrep/processes/validation.hpp"

#include "markovrep/support/parallel.hpp"

namespace markovrep {
namespace {

constexpr double kMinTerminationProbability = 1e-12;

// Returns whether the offsets of the rows in [begin_row, end_row) are non-decreasing and in bounds.
bool has_valid_offsets(const MdpView& mdp, int64_t begin_row, int64_t end_row) {
  // The bitwise OR is negative if any operand is, which keeps the loop branch-free.
  int64_t sign_bits = mdp.row_offsets[begin_row] | (length(mdp.successors) - mdp.row_offsets[end_row]);
  for (int64_t row = begin_row; row < end_row; ++row) {
    sign_bits |= mdp.row_offsets[row + 1];
    sign_bits |= static_cast<int64_t>(static_cast<uint64_t>(mdp.row_offsets[row + 1]) - mdp.row_offsets[row]);
  }
  return sign_bits >= 0;
}

ValidationResult validate_states(const MdpView& mdp, int64_t begin_state, int64_t end_state, EntryBuffers destination) {
  const int64_t begin_row = mdp.get_first_row(begin_state);
  const int64_t end_row = mdp.get_first_row(end_state);
  if (!has_valid_offsets(mdp, begin_row, end_row)) return {.is_in_bounds = false};

  const int64_t first_entry = mdp.row_offsets[begin_row];
  const int64_t n_entries = mdp.row_offsets[end_row] - first_entry;
  const View<int32_t> successors = mdp.successors.subspan(first_entry, n_entries);
  const View<double> probabilities = mdp.probabilities.subspan(first_entry, n_entries);
  if (!destination.successors.empty()) {
    std::ranges::copy(successors, destination.successors.begin() + first_entry);
    std::ranges::copy(probabilities, destination.probabilities.begin() + first_entry);
  }
  uint32_t sign_bits = 0;  // the top bit is set if any successor is outside [0, n_states)
  for (const uint32_t successor : successors) sign_bits |= successor | (mdp.n_states - 1 - successor);

  bool is_normalized = true;
  bool can_terminate = false;
  int64_t max_row_nnz = 0;
  double min_probability = 1;
  for (int64_t state = begin_state; state < end_state; ++state) {
    bool has_action = false;
    for (int64_t row = mdp.get_first_row(state); row < mdp.get_first_row(state + 1); ++row) {
      const int64_t row_nnz = mdp.get_row_nnz(row);
      max_row_nnz = std::max(max_row_nnz, row_nnz);
      if (mdp.rewards[row] == -kInfinity) {
        is_normalized &= row_nnz == 0;
        continue;
      }
      double row_sum = 0;
      double row_minimum = 1;
      mdp.for_each_entry(row, [&](int32_t, double probability) {
        row_sum += probability;
        row_minimum = std::min(probability, row_minimum);
      });
      min_probability = std::min(min_probability, row_minimum);
      has_action = true;
      is_normalized &=
          mdp.rewards[row] < kInfinity && row_sum <= 1 + static_cast<double>(row_nnz + 1) * kMachineEpsilon;
      if (is_substochastic(row_sum, row_nnz)) {
        can_terminate = true;
        is_normalized &= row_sum < 1 - kMinTerminationProbability;
      }
    }
    is_normalized &= has_action;
  }
  return {.is_in_bounds = sign_bits >> 31 == 0,
          .is_normalized = is_normalized && min_probability > 0,
          .can_terminate = can_terminate,
          .max_row_nnz = max_row_nnz};
}

}  // namespace

ValidationResult validate_mdp(const MdpView& mdp, EntryBuffers destination, int n_threads, Monitor& monitor) {
  const StateChunks chunks(mdp);
  std::vector<ValidationResult> chunk_results(chunks.size());
  parallel_for(chunks.size(), chunks.limit_thread_count(n_threads), monitor, [&](int64_t chunk) {
    chunk_results[chunk] =
        validate_states(mdp, chunks.get_begin_state(chunk), chunks.get_end_state(chunk), destination);
  });
  ValidationResult result;
  for (const ValidationResult& chunk_result : chunk_results) {
    result.is_in_bounds &= chunk_result.is_in_bounds;
    result.is_normalized &= chunk_result.is_normalized;
    result.can_terminate |= chunk_result.can_terminate;
    result.max_row_nnz = std::max(result.max_row_nnz, chunk_result.max_row_nnz);
  }
  return result;
}

}  // namespace markovrep
