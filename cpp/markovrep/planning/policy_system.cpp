#include "markovrep/planning/policy_system.hpp"

#include <Eigen/IterativeLinearSolvers>
#include <Eigen/SparseLU>
#include <future>
#include <numeric>

#include "markovrep/errors/errors.hpp"
#include "markovrep/planning/bellman.hpp"
#include "markovrep/planning/expansion.hpp"

namespace markovrep {
namespace {

using Matrix = Eigen::SparseMatrix<double, Eigen::RowMajor, int32_t>;
using MatrixView = Eigen::Map<const Matrix>;
using Vector = Eigen::VectorXd;

constexpr int32_t kMaxPivotRowNnz = 24;  // elimination with a longer pivot row costs more than it saves
constexpr int64_t kMaxDirectSolverStates = 500'000;
constexpr int kMaxRestarts = 8;
constexpr double kLocalRelaxation = 0.9;  // for local transitions, where neighbouring states have similar values

// Relaxed ILU(0): the fraction `relaxation` of each dropped fill-in entry is added to the diagonal.
// The matrix is diagonally dominant, so no pivoting is needed.
class IncompleteLu {
 public:
  IncompleteLu(const MatrixView& matrix, double relaxation, Monitor& monitor)
      : n_rows_(static_cast<int32_t>(matrix.rows())),
        row_offsets_(matrix.outerIndexPtr()),
        columns_(matrix.innerIndexPtr()),
        factors_(matrix.valuePtr(), matrix.valuePtr() + matrix.nonZeros()),
        diagonal_indices_(n_rows_),
        monitor_(monitor) {
    Buffer<int32_t> entry_by_column(n_rows_, -1);
    for (int32_t row = 0; row < n_rows_; ++row) {
      if (row % 65536 == 65535) monitor.check_interrupt();
      const int32_t row_begin = row_offsets_[row];
      for (int32_t i = row_begin; i < row_offsets_[row + 1]; ++i) entry_by_column[columns_[i]] = i;
      const int32_t diagonal = entry_by_column[row];
      diagonal_indices_[row] = diagonal;
      for (int32_t i = row_begin; i < diagonal; ++i) {
        const int32_t pivot = diagonal_indices_[columns_[i]];
        const int32_t pivot_row_end = row_offsets_[columns_[i] + 1];
        factors_[i] *= factors_[pivot];
        const double multiplier = factors_[i];
        if (pivot_row_end - pivot > kMaxPivotRowNnz) continue;
        for (int32_t j = pivot + 1; j < pivot_row_end; ++j) {
          const int32_t entry = entry_by_column[columns_[j]];
          const bool is_in_pattern = entry >= row_begin;
          factors_[is_in_pattern ? entry : diagonal] -= (is_in_pattern ? 1 : relaxation) * multiplier * factors_[j];
        }
      }
      factors_[diagonal] = 1 / factors_[diagonal];
    }
  }

  // Forward and backward substitution.
  Vector apply_inverse(Vector x) const {
    monitor_.check_interrupt();
    const auto multiply_entries = [&](int32_t begin, int32_t end) {
      return compute_sparse_dot(columns_ + begin, factors_.data() + begin, end - begin, x.data());
    };
    for (int32_t row = 0; row < n_rows_; ++row) x[row] -= multiply_entries(row_offsets_[row], diagonal_indices_[row]);
    for (int32_t row = n_rows_ - 1; row >= 0; --row) {
      const int32_t diagonal = diagonal_indices_[row];
      x[row] = (x[row] - multiply_entries(diagonal + 1, row_offsets_[row + 1])) * factors_[diagonal];
    }
    return x;
  }

 private:
  int32_t n_rows_;
  const int32_t* row_offsets_;
  const int32_t* columns_;
  Buffer<double> factors_;  // diagonal entries are stored as reciprocals
  Buffer<int32_t> diagonal_indices_;
  Monitor& monitor_;
};

// A non-owning adapter to Eigen's preconditioner interface, because Eigen's solvers own their preconditioner.
struct Preconditioner {
  const IncompleteLu* factorization = nullptr;

  template <class AnyMatrix>
  Preconditioner& compute(const AnyMatrix&) {
    return *this;
  }
  Eigen::ComputationInfo info() const { return Eigen::Success; }
  Vector solve(const Vector& right_hand_side) const { return factorization->apply_inverse(right_hand_side); }
};

// The state of iterative refinement. A correction is applied only if it reduces the residual norm.
class IterativeRefinement {
 public:
  IterativeRefinement(const MatrixView& matrix, Vector right_hand_side, Vector initial_solution, double tolerance)
      : matrix_(matrix),
        right_hand_side_(std::move(right_hand_side)),
        tolerance_(tolerance),
        max_rounding_error_(std::max(tolerance, right_hand_side_.lpNorm<Eigen::Infinity>())) {
    for (Eigen::Index row = 0; row < matrix.rows(); ++row) {
      max_row_nnz_ = std::max(max_row_nnz_, matrix.outerIndexPtr()[row + 1] - matrix.outerIndexPtr()[row]);
    }
    try_candidate(std::move(initial_solution));
  }

  void apply_correction(Vector correction) {
    correction += solution;
    try_candidate(std::move(correction));
  }
  double get_target_norm() const { return std::max(tolerance_, rounding_error_ / 4); }
  bool has_converged() const { return residual_norm <= get_target_norm(); }
  // Returns whether the residual is within the tolerance or the rounding error, and the solution is not dominated by
  // rounding error.
  bool is_acceptable() const {
    return residual_norm <= std::max(tolerance_, rounding_error_) && rounding_error_ <= max_rounding_error_;
  }
  double get_residual_bound() const { return residual_norm + rounding_error_; }

  Vector solution;
  Vector residual;
  double residual_norm = kInfinity;

 private:
  void try_candidate(Vector candidate) {
    Vector candidate_residual = right_hand_side_;
    candidate_residual.noalias() -= matrix_ * candidate;
    const double candidate_norm = candidate_residual.cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
    if (!(candidate_norm < residual_norm)) return;
    residual_norm = candidate_norm;
    solution = std::move(candidate);
    residual = std::move(candidate_residual);
    rounding_error_ = (2 * max_row_nnz_ + 4) * kMachineEpsilon * solution.lpNorm<Eigen::Infinity>();
  }

  const MatrixView& matrix_;
  const Vector right_hand_side_;
  const double tolerance_;
  const double max_rounding_error_;
  int32_t max_row_nnz_ = 0;
  double rounding_error_ = 0;
};

void run_iterative_solver(const MatrixView& matrix, double relaxation, IterativeRefinement& refinement,
                          Monitor& monitor) {
  if (refinement.has_converged()) return;
  const IncompleteLu factorization(matrix, relaxation, monitor);
  // Preconditioned Richardson iteration suffices if the factorization is exact or nearly so.
  double previous_norm = kInfinity;
  while (!refinement.has_converged() && refinement.residual_norm < previous_norm / 100) {
    previous_norm = refinement.residual_norm;
    refinement.apply_correction(factorization.apply_inverse(refinement.residual));
  }
  // The complete factors are sparse only if transitions are local.
  const bool is_direct_solver_feasible = matrix.rows() <= kMaxDirectSolverStates && relaxation > 0;
  Eigen::BiCGSTAB<Matrix, Preconditioner> bicgstab(matrix);
  bicgstab.preconditioner().factorization = &factorization;
  for (int restart = 0; restart < kMaxRestarts && !refinement.has_converged(); ++restart) {
    const double initial_norm = refinement.residual_norm;
    bicgstab.setTolerance(std::max(1e-11, refinement.get_target_norm() / initial_norm / 2));
    bicgstab.setMaxIterations(100 << (restart / 2));
    refinement.apply_correction(initial_norm * Vector(bicgstab.solve(refinement.residual / initial_norm)));
    const bool has_stalled = refinement.residual_norm > initial_norm / 2;
    if (has_stalled && (refinement.is_acceptable() || (restart > 0 && is_direct_solver_feasible))) return;
  }
}

// Eigen's sparse LU cannot be interrupted. It therefore runs in a detached thread on a copy of `matrix`, and an
// interrupt abandons that thread.
void run_direct_solver(const MatrixView& matrix, IterativeRefinement& refinement, Monitor& monitor) {
  using ColumnMajorMatrix = Eigen::SparseMatrix<double>;
  using SparseLu = Eigen::SparseLU<ColumnMajorMatrix>;
  std::packaged_task<std::unique_ptr<SparseLu>()> task(
      [matrix_copy = ColumnMajorMatrix(matrix)] { return std::make_unique<SparseLu>(matrix_copy); });
  std::future<std::unique_ptr<SparseLu>> future = task.get_future();
  std::thread(std::move(task)).detach();
  while (future.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) monitor.check_interrupt();
  const std::unique_ptr<SparseLu> factorization = future.get();
  for (int step = 0; step < 3 && factorization->info() == Eigen::Success; ++step) {
    refinement.apply_correction(factorization->solve(refinement.residual));
  }
}

// Follows `next_states` from each state until it reaches a state that already has a row, and puts that path before all
// earlier paths. Returns the row of each state.
Buffer<int32_t> order_states_along_paths(View<int32_t> next_states) {
  const auto n_states = static_cast<int32_t>(next_states.size());
  Buffer<int32_t> row_by_state(n_states, -1);
  int32_t first_row = n_states;
  for (int32_t source = 0; source < n_states; ++source) {
    int32_t path_length = 0;
    for (int32_t state = source; row_by_state[state] < 0; state = next_states[state]) {
      row_by_state[state] = path_length++;
    }
    first_row -= path_length;
    for (int32_t state = source, step = 0; step < path_length; state = next_states[state], ++step) {
      row_by_state[state] += first_row;
    }
  }
  return row_by_state;
}

}  // namespace

template <class ForEachAction>
void PolicySystem::build_matrix(const MdpView& mdp, double discount, const ForEachAction& for_each_action) {
  const auto for_each_transition = [&](int32_t state, const auto& visit_transition) {
    for_each_action(state, [&](int64_t row, double action_probability) {
      mdp.for_each_entry(row, [&](int32_t successor, double probability) {
        visit_transition(successor, action_probability * probability);
      });
    });
  };
  Buffer<int32_t> modal_successors(mdp.n_states);
  int64_t n_entries = mdp.n_states;
  int32_t bandwidth = 0;
  for (int32_t state = 0; state < mdp.n_states; ++state) {
    double max_probability = 0;
    modal_successors[state] = state;
    for_each_transition(state, [&](int32_t successor, double probability) {
      if (successor != state && probability > max_probability) {
        max_probability = probability;
        modal_successors[state] = successor;
      }
      bandwidth = std::max(bandwidth, std::abs(successor - state));
      ++n_entries;
    });
  }
  if (n_entries > std::numeric_limits<int32_t>::max()) {
    throw LimitError("the policy's transition matrix has " + std::to_string(n_entries) +
                     " entries; the limit is 2^31 - 1");
  }

  relaxation_ = has_fast_expansion(mdp) ? 0 : kLocalRelaxation;
  // A narrow band matrix factorizes best if the order of the states preserves the band.
  if (bandwidth < kMaxPivotRowNnz) std::iota(modal_successors.begin(), modal_successors.end(), 0);
  const Buffer<int32_t> row_by_state = order_states_along_paths(modal_successors);
  state_by_row_.resize(mdp.n_states);
  for (int32_t state = 0; state < mdp.n_states; ++state) state_by_row_[row_by_state[state]] = state;

  row_offsets_.assign(mdp.n_states + 1, 0);
  columns_.resize(n_entries);
  entries_.resize(n_entries);
  Buffer<double> dense_row(mdp.n_states, 0);
  Buffer<int32_t> last_row_by_column = std::move(modal_successors);  // reuses the allocation
  std::ranges::fill(last_row_by_column, -1);
  int32_t row_end = 0;
  for (int32_t row = 0; row < mdp.n_states; ++row) {
    const auto add_entry = [&](int32_t column, double value) {
      columns_[row_end] = column;
      row_end += std::exchange(last_row_by_column[column], row) != row;
      dense_row[column] += value;
    };
    add_entry(row, 1);
    for_each_transition(state_by_row_[row], [&](int32_t successor, double probability) {
      add_entry(row_by_state[successor], -discount * probability);
    });
    std::sort(columns_.begin() + row_offsets_[row], columns_.begin() + row_end);
    for (int32_t i = row_offsets_[row]; i < row_end; ++i) entries_[i] = std::exchange(dense_row[columns_[i]], 0);
    row_offsets_[row + 1] = row_end;
  }
}

PolicySystem::PolicySystem(const MdpView& mdp, View<int32_t> actions, double discount) {
  build_matrix(mdp, discount, [&](int32_t state, const auto& visit_action) {
    visit_action(mdp.get_first_row(state) + actions[state], 1.0);
  });
}

PolicySystem::PolicySystem(const MdpView& mdp, const PolicyView& policy, double discount) {
  build_matrix(mdp, discount,
               [&](int32_t state, const auto& visit_action) { policy.for_each_action(0, state, visit_action); });
}

PolicySystem PolicySystem::build_transpose() const {
  const int64_t n_rows = length(state_by_row_);
  const int64_t n_entries = row_offsets_.back();
  const Matrix matrix =
      MatrixView(n_rows, n_rows, n_entries, row_offsets_.data(), columns_.data(), entries_.data()).transpose();
  PolicySystem transpose;
  transpose.state_by_row_ = state_by_row_;
  transpose.row_offsets_.assign(matrix.outerIndexPtr(), matrix.outerIndexPtr() + n_rows + 1);
  transpose.columns_.assign(matrix.innerIndexPtr(), matrix.innerIndexPtr() + n_entries);
  transpose.entries_.assign(matrix.valuePtr(), matrix.valuePtr() + n_entries);
  return transpose;
}

double PolicySystem::refine_solution(View<double> right_hand_side, std::span<double> solution, double tolerance,
                                     Monitor& monitor) const {
  const int64_t n_rows = length(state_by_row_);
  const MatrixView matrix(n_rows, n_rows, row_offsets_.back(), row_offsets_.data(), columns_.data(), entries_.data());
  const auto permute_vector = [&](View<double> vector) -> Vector {
    return Vector::NullaryExpr(n_rows, [&](Eigen::Index row) { return vector[state_by_row_[row]]; });
  };
  IterativeRefinement refinement(matrix, permute_vector(right_hand_side), permute_vector(solution), tolerance);
  if (refinement.residual_norm == kInfinity) return kInfinity;
  run_iterative_solver(matrix, relaxation_, refinement, monitor);
  if (!refinement.is_acceptable() && n_rows <= kMaxDirectSolverStates) run_direct_solver(matrix, refinement, monitor);
  if (!refinement.is_acceptable()) return kInfinity;
  for (int64_t row = 0; row < n_rows; ++row) solution[state_by_row_[row]] = refinement.solution[row];
  return refinement.get_residual_bound();
}

}  // namespace markovrep
