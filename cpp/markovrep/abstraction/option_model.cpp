#include "markovrep/abstraction/option_model.hpp"

#include "markovrep/errors/errors.hpp"
#include "markovrep/planning/policy_system.hpp"

namespace markovrep {
namespace {

constexpr double kIterativeSolverCost = 3000;  // multiplications per state and right-hand side
constexpr int64_t kMaxBandEntries = int64_t{1} << 26;

// Returns all states. When the queue is exhausted, the search restarts at the first unvisited state.
std::vector<int32_t> order_breadth_first(const MdpView& mdp, int32_t source) {
  std::vector<int32_t> order;
  std::vector<uint8_t> is_visited(mdp.n_states);
  const auto visit_state = [&](int32_t state) {
    if (is_visited[state]) return;
    is_visited[state] = true;
    order.push_back(state);
  };
  visit_state(source);
  int32_t next_source = 0;
  for (int32_t head = 0; head < mdp.n_states; ++head) {
    while (head == length(order)) visit_state(next_source++);
    for (const int32_t successor : mdp.get_successors(order[head])) visit_state(successor);
  }
  return order;
}

void subtract_scaled_row(double* __restrict target, const double* __restrict source, double multiplier,
                         int64_t n_columns) {
  for (int64_t i = 0; i < n_columns; ++i) target[i] -= multiplier * source[i];
}

}  // namespace

OptionModelSolver::OptionModelSolver(const Region& region, double discount)
    : region_(region),
      local_mdp_(region.make_view(region.rewards)),
      discount_(discount),
      n_model_columns_(1 + length(region.exit_states)),
      // As in Cuthill-McKee ordering, a peripheral source keeps the levels small.
      state_by_row_(order_breadth_first(local_mdp_, order_breadth_first(local_mdp_, 0).back())),
      row_by_state_(state_by_row_.size()),
      begin_columns_(state_by_row_.size()),
      end_columns_(state_by_row_.size()),
      band_offsets_(state_by_row_.size() + 1) {
  const int32_t n_rows = local_mdp_.n_states;
  for (int32_t row = 0; row < n_rows; ++row) row_by_state_[state_by_row_[row]] = row;
  double elimination_cost = 0;
  for (int32_t row = 0; row < n_rows; ++row) {
    // Fill-in extends from the first entry of a row to the last column of any earlier row.
    int32_t begin = row;
    int32_t end = std::max(row + 1, row > 0 ? end_columns_[row - 1] : 0);
    for (const int32_t successor : local_mdp_.get_successors(state_by_row_[row])) {
      begin = std::min(begin, row_by_state_[successor]);
      end = std::max(end, row_by_state_[successor] + 1);
    }
    begin_columns_[row] = begin;
    end_columns_[row] = end;
    band_offsets_[row + 1] = band_offsets_[row] + end - begin;
    elimination_cost += static_cast<double>(int64_t{row - begin} * (end - row) + (end - begin) * n_model_columns_);
  }
  const double iterative_cost = kIterativeSolverCost * n_rows * static_cast<double>(n_model_columns_);
  is_band_narrow_ = elimination_cost < iterative_cost && band_offsets_[n_rows] < kMaxBandEntries;
}

Buffer<double> OptionModelSolver::compute_model(View<double> action_probabilities, Monitor& monitor) const {
  const PolicyView policy{.probabilities = action_probabilities,
                          .n_time_steps = 1,
                          .n_states = local_mdp_.n_states,
                          .n_actions = local_mdp_.n_actions};
  Buffer<double> model(local_mdp_.n_states * n_model_columns_, 0);
  for (int32_t state = 0; state < local_mdp_.n_states; ++state) {
    policy.for_each_action(0, state, [&](int64_t row, double action_probability) {
      model[state * n_model_columns_] += action_probability * local_mdp_.rewards[row];
    });
  }
  for (const auto& [row, exit_index, probability] : region_.exit_transitions) {
    const int64_t state = row / local_mdp_.n_actions;
    model[state * n_model_columns_ + 1 + exit_index] += discount_ * action_probabilities[row] * probability;
  }
  if (is_band_narrow_) {
    solve_banded_system(policy, model, monitor);
  } else {
    solve_sparse_system(policy, model, monitor);
  }
  return model;
}

// The matrix is diagonally dominant, so no pivoting is needed.
void OptionModelSolver::solve_banded_system(const PolicyView& policy, Buffer<double>& right_hand_sides,
                                            Monitor& monitor) const {
  const int32_t n_rows = local_mdp_.n_states;
  std::vector<double> band(band_offsets_[n_rows]);  // eliminated rows store the reciprocal of their diagonal entry
  const auto get_entry = [&](int32_t row, int32_t column) {
    return band.data() + (band_offsets_[row] + column - begin_columns_[row]);
  };
  const auto get_right_hand_side = [&](int32_t row) {
    return &right_hand_sides[state_by_row_[row] * n_model_columns_];
  };
  for (int32_t row = 0; row < n_rows; ++row) {
    if (row % 64 == 63) monitor.check_interrupt();
    *get_entry(row, row) = 1;
    policy.for_each_action(0, state_by_row_[row], [&](int64_t mdp_row, double action_probability) {
      local_mdp_.for_each_entry(mdp_row, [&](int32_t successor, double probability) {
        *get_entry(row, row_by_state_[successor]) -= discount_ * action_probability * probability;
      });
    });
    for (int32_t pivot = begin_columns_[row]; pivot < row; ++pivot) {
      const double multiplier = *get_entry(row, pivot) * *get_entry(pivot, pivot);
      if (multiplier == 0) continue;
      const int32_t n_columns = end_columns_[pivot] - pivot - 1;
      subtract_scaled_row(get_entry(row, pivot + 1), get_entry(pivot, pivot + 1), multiplier, n_columns);
      subtract_scaled_row(get_right_hand_side(row), get_right_hand_side(pivot), multiplier, n_model_columns_);
    }
    *get_entry(row, row) = 1 / *get_entry(row, row);
  }
  for (int32_t row = n_rows - 1; row >= 0; --row) {
    if (row % 64 == 63) monitor.check_interrupt();
    for (int32_t column = end_columns_[row] - 1; column > row; --column) {
      const double multiplier = *get_entry(row, column);
      if (multiplier == 0) continue;
      subtract_scaled_row(get_right_hand_side(row), get_right_hand_side(column), multiplier, n_model_columns_);
    }
    for (int64_t i = 0; i < n_model_columns_; ++i) get_right_hand_side(row)[i] *= *get_entry(row, row);
  }
}

void OptionModelSolver::solve_sparse_system(const PolicyView& policy, Buffer<double>& right_hand_sides,
                                            Monitor& monitor) const {
  const PolicySystem system(local_mdp_, policy, discount_);
  const int64_t n_states = local_mdp_.n_states;
  std::vector<double> right_hand_side(n_states);
  std::vector<double> solution(n_states);
  for (int64_t column = 0; column < n_model_columns_; ++column) {
    for (int64_t state = 0; state < n_states; ++state) {
      right_hand_side[state] = right_hand_sides[state * n_model_columns_ + column];
      solution[state] = 0;
    }
    if (system.refine_solution(right_hand_side, solution, 0, monitor) == kInfinity) {
      throw LimitError("the linear system of an option model is too ill-conditioned for floating point");
    }
    const bool is_probability = column > 0;
    for (int64_t state = 0; state < n_states; ++state) {
      right_hand_sides[state * n_model_columns_ + column] =
          is_probability ? std::max(0.0, solution[state]) : solution[state];
    }
  }
}

}  // namespace markovrep
