#include "markovrep/learning/registers/residual_dependence.hpp"

#include <cmath>

#include "markovrep/support/parallel.hpp"

namespace markovrep {
namespace {

constexpr double kZScoreThreshold = 4;
constexpr int64_t kPartitionSize = 8192;  // in steps, so that the hash tables of one partition fit in the CPU cache

// The last `n_steps` steps, or only their observations. If `n_steps` is 0, the episode's first observation.
struct HistoryWindow {
  int n_steps;
  bool uses_full_steps;
};
constexpr std::array<HistoryWindow, 9> kWindows = {
    {{0, false}, {1, false}, {2, false}, {4, false}, {8, false}, {16, false}, {1, true}, {2, true}, {4, true}}};

// The test for one target variable. A stratum is a set of steps that share one distribution under the hypothesis, and
// an outcome is a distinct (stratum, category).
class IndependenceTest {
 public:
  IndependenceTest(const Hypothesis& hypothesis, TargetVariable target) : sample_(hypothesis.get_context().sample) {
    // The steps are first grouped by (transition, register value), and `outcome` temporarily holds that pair's index.
    WeightCounter pairs;
    std::vector<StepRecord> steps;
    steps.reserve(sample_.size());
    uint32_t episode_start = 0;
    for (uint32_t position = 0; position < sample_.size(); ++position) {
      const uint32_t transition = sample_.transition_by_position[position];
      if (transition == Sample::kNoTransition) {
        episode_start = position;
      } else {
        steps.push_back(
            {position, episode_start, pairs.add_weight(pack_pair(transition, hypothesis.get_value(position)))});
      }
    }
    const bool conditions_on_observation = hypothesis.get_context().structure.conditions_on_observation;
    std::vector<int32_t> outcome_by_pair;
    for (int32_t pair = 0; pair < pairs.indices.size(); ++pair) {
      const uint64_t pair_key = pairs.indices.get_keys()[pair];
      const TransitionCount& transition = sample_.transitions[unpack_first_index(pair_key)];
      const int32_t observation = conditions_on_observation ? transition.observation : 0;
      const uint64_t state_hash =
          hash_tuple(transition.time, observation, transition.fixed_state, unpack_second_index(pair_key));
      const int32_t action = sample_.batch.get_action(transition.transition_code);
      const int32_t stratum = strata_.add_weight(state_hash + action, pairs.counts[pair]);
      const int32_t category = get_outcome_category(target, sample_.batch, transition.transition_code);
      const int32_t outcome = outcomes_.add_weight(pack_pair(stratum, category), pairs.counts[pair]);
      outcome_by_pair.push_back(outcome);
      n_outcomes_by_stratum_.resize(strata_.counts.size());
      if (outcome == length(stratum_by_outcome_)) {
        ++n_outcomes_by_stratum_[stratum];
        stratum_by_outcome_.push_back(stratum);
      }
    }
    partitions_.resize(1 + sample_.size() / kPartitionSize);
    for (StepRecord step : steps) {
      step.outcome = outcome_by_pair[step.outcome];
      const int32_t stratum = stratum_by_outcome_[step.outcome];
      if (n_outcomes_by_stratum_[stratum] > 1) partitions_[stratum % partitions_.size()].push_back(step);
    }
  }

  // Uses Pearson's statistic for the groups into which `window` splits each stratum, without the pairing of each step
  // with itself. This has mean 0 under independence, even if most groups have only one or two steps.
  double estimate_gain(const HistoryWindow& window) const {
    double statistic = 0;
    double variance = 0;
    for (const std::vector<StepRecord>& steps : partitions_) accumulate_statistic(steps, window, statistic, variance);
    return statistic > kZScoreThreshold * std::sqrt(variance + 1) ? statistic / 2 : 0;
  }

 private:
  struct StepRecord {
    uint32_t position;
    uint32_t episode_start;  // the position of the episode's first observation
    int32_t outcome;
  };

  void accumulate_statistic(View<StepRecord> steps, const HistoryWindow& window, double& statistic,
                            double& variance) const {
    WeightCounter groups;  // by (stratum, window contents)
    std::vector<int32_t> stratum_by_group;
    std::vector<int32_t> group_by_step;
    group_by_step.reserve(steps.size());
    for (const StepRecord& step : steps) {
      const int32_t stratum = stratum_by_outcome_[step.outcome];
      const int32_t group = groups.add_weight(mix_bits(hash_window(step, window)) + stratum);
      if (group == length(stratum_by_group)) stratum_by_group.push_back(stratum);
      group_by_step.push_back(group);
    }
    groups.indices = {};
    WeightCounter cells;  // by (group, outcome)
    for (size_t i = 0; i < steps.size(); ++i) {
      // Singleton groups contribute nothing, and are the majority under a long window.
      if (groups.counts[group_by_step[i]] > 1) cells.add_weight(pack_pair(group_by_step[i], steps[i].outcome));
    }
    for (size_t cell = 0; cell < cells.counts.size(); ++cell) {
      const int32_t group = unpack_first_index(cells.indices.get_keys()[cell]);
      const int32_t outcome = unpack_second_index(cells.indices.get_keys()[cell]);
      const double count = cells.counts[cell];
      const double stratum_size = strata_.counts[stratum_by_outcome_[outcome]];
      statistic += count * (count - 1) * stratum_size / outcomes_.counts[outcome] / groups.counts[group];
    }
    for (size_t group = 0; group < groups.counts.size(); ++group) {
      const int32_t stratum = stratum_by_group[group];
      const double group_size = groups.counts[group];
      const double degrees_of_freedom = n_outcomes_by_stratum_[stratum] - 1;
      statistic -= (group_size - 1) * (1 - degrees_of_freedom / (strata_.counts[stratum] - 1));
      variance += 2 * degrees_of_freedom * (group_size - 1) / group_size;
    }
  }

  uint64_t hash_window(const StepRecord& step, const HistoryWindow& window) const {
    if (window.n_steps == 0) return sample_.symbol_by_position[step.episode_start];
    const uint32_t window_start =
        step.position - std::min<uint32_t>(window.n_steps, step.position - step.episode_start);
    uint64_t hash = 0;
    for (uint32_t position = window_start; position < step.position; ++position) {
      const uint32_t symbol = sample_.symbol_by_position[position];
      const uint32_t feature = window.uses_full_steps ? symbol : sample_.input_symbols[symbol].next_observation;
      hash = (hash + 1 + feature) * 0x9e3779b97f4a7c15ULL;
    }
    return hash;
  }

  const Sample& sample_;
  std::vector<std::vector<StepRecord>>
      partitions_;  // the steps of strata with several outcomes, partitioned by stratum
  WeightCounter strata_;
  WeightCounter outcomes_;
  std::vector<int32_t> stratum_by_outcome_;
  std::vector<int32_t> n_outcomes_by_stratum_;
};

}  // namespace

double measure_residual_dependence(const Hypothesis& hypothesis, int n_threads, Monitor& monitor) {
  const std::array<IndependenceTest, 2> tests = {IndependenceTest(hypothesis, kRewardTarget),
                                                 IndependenceTest(hypothesis, kObservationTarget)};
  std::array<double, 2 * kWindows.size()> gains{};
  parallel_for(length(gains), n_threads, monitor,
               [&](int64_t i) { gains[i] = tests[i % 2].estimate_gain(kWindows[i / 2]); });
  return std::ranges::max(gains);
}

}  // namespace markovrep
