#pragma once

#include "markovrep/processes/mdp.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

struct ValidationResult {
  bool is_in_bounds = true;   // every row offset and successor is a valid index
  bool is_normalized = true;  // no row has to be repaired or rejected; see validate_mdp
  bool can_terminate = false;
  int64_t max_row_nnz = 0;
};

// The destination for a copy of the entries, made while they are in the cache. Empty spans disable the copy.
struct EntryBuffers {
  std::span<int32_t> successors;
  std::span<double> probabilities;
};

// Checks `mdp` in one pass. Its array lengths must be consistent, but their contents may be arbitrary.
// A model is normalized if all probabilities are positive, every state has an available action, available rows have
// finite rewards and sum to 1 (or to clearly less than 1), and unavailable rows are empty.
ValidationResult validate_mdp(const MdpView& mdp, EntryBuffers destination, int n_threads, Monitor& monitor);

}  // namespace markovrep
