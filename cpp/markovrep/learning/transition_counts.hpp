#pragma once

#include "markovrep/support/index_map.hpp"

namespace markovrep {

// Sufficient statistics of a dataset, with one entry per distinct (time, state, observation, transition code, group).
struct TransitionCounts {
  std::vector<int32_t> times;
  std::vector<int32_t> states;        // before the step
  std::vector<int32_t> observations;  // before the step
  std::vector<uint32_t> transition_codes;
  std::vector<int64_t> counts;
  std::vector<double> reward_sums;
  std::vector<int32_t> groups;  // 0 unless a StepGrouping separates the steps
};

// Sums transition counts. Entries stay in order of first insertion.
class TransitionCountAccumulator {
 public:
  struct Entry {
    int32_t time;
    int32_t state;
    int32_t observation;
    uint32_t transition_code;
    int32_t group;
    int64_t count;
    double reward_sum;
  };

  void add_entry(const Entry& entry);
  void add_counts(const TransitionCounts& other);

  const TransitionCounts& get_totals() const { return totals_; }

 private:
  // Nested pair indices reduce the five fields of a key to 64 bits.
  IndexMap state_observations_;
  IndexMap transitions_;
  IndexMap group_times_;
  IndexMap entries_;
  TransitionCounts totals_;
};

}  // namespace markovrep
