#include "markovrep/episodes/encode.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>

#include "markovrep/errors/errors.hpp"
#include "markovrep/support/index_map.hpp"
#include "markovrep/support/parallel.hpp"

namespace markovrep {
namespace {

constexpr int64_t kBlockSize = 1 << 15;  // in steps

struct RawStep {
  int64_t action;
  uint64_t reward_bits;
  int64_t observation;
  bool has_observation;

  bool operator==(const RawStep&) const = default;
  uint64_t compute_hash() const {
    return static_cast<uint64_t>(action) * 0x9e3779b97f4a7c15ULL +
           (reward_bits ^ (reward_bits >> 32)) * 0xbf58476d1ce4e5b9ULL +
           static_cast<uint64_t>(observation) * 0x94d049bb133111ebULL;
  }
};

class StepEncoder {
 public:
  static constexpr uint32_t kNotFound = UINT32_MAX;

  explicit StepEncoder(size_t n_steps) : n_steps_(n_steps) {}

  size_t get_row_count() const { return table_.actions.size(); }

  // Returns the row of `step`, or kNotFound. Safe to call from several threads at once.
  uint32_t find_row(const RawStep& step) const { return slots_[find_slot(step)] - 1; }

  uint32_t get_or_insert_row(const RawStep& step) {
    // This many distinct rows indicate continuous rewards, for which deduplication only costs time.
    if (indexed_steps_.size() == kMaxIndexedSteps) return append_row(step);
    const size_t slot = find_slot(step);
    if (slots_[slot] != 0) return slots_[slot] - 1;
    indexed_steps_.push_back(step);
    slots_[slot] = static_cast<uint32_t>(indexed_steps_.size());
    if (indexed_steps_.size() == kMaxIndexedSteps) {
      table_.actions.reserve(n_steps_);
      table_.rewards.reserve(n_steps_);
      table_.observations.reserve(n_steps_);
    }
    return append_row(step);
  }

  int32_t encode_observation(int64_t key) { return observations_.get_or_insert(static_cast<uint64_t>(key)); }

  EncodedSteps release_result(std::vector<int32_t> first_observations) && {
    return {.table = std::move(table_),
            .first_observations = std::move(first_observations),
            .action_keys = {actions_.get_keys().begin(), actions_.get_keys().end()},
            .observation_keys = {observations_.get_keys().begin(), observations_.get_keys().end()}};
  }

 private:
  static constexpr int kSlotBits = 18;
  static constexpr size_t kSlotCount = size_t{1} << kSlotBits;
  static constexpr size_t kMaxIndexedSteps = kSlotCount / 2;

  size_t find_slot(const RawStep& step) const {
    size_t slot = step.compute_hash() >> (64 - kSlotBits);
    while (slots_[slot] != 0 && indexed_steps_[slots_[slot] - 1] != step) slot = (slot + 1) % kSlotCount;
    return slot;
  }

  uint32_t append_row(const RawStep& step) {
    table_.actions.push_back(actions_.get_or_insert(static_cast<uint64_t>(step.action)));
    table_.rewards.push_back(std::bit_cast<double>(step.reward_bits));
    table_.observations.push_back(step.has_observation ? encode_observation(step.observation) : kMissingObservation);
    return static_cast<uint32_t>(table_.actions.size() - 1);
  }

  size_t n_steps_;
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(kSlotCount);  // row + 1, or 0 if empty
  std::vector<RawStep> indexed_steps_;
  IndexMap actions_;
  IndexMap observations_;
  StepTable table_;
};

}  // namespace

template <class Observation, class Action>
EncodedSteps encode_steps(View<Observation> observations, View<Action> actions, View<double> rewards,
                          const ColumnLayout& layout, std::span<uint32_t> steps, int n_threads, Monitor& monitor) {
  StepEncoder encoder(steps.size());
  std::vector<int32_t> first_observations(layout.has_final_observation.size());
  for (int64_t episode = 0; episode < length(first_observations); ++episode) {
    const int64_t n_steps = layout.offsets[episode + 1] - layout.offsets[episode];
    const int64_t n_next_observations = std::max<int64_t>(n_steps - !layout.has_final_observation[episode], 0);
    if (layout.observation_starts[episode] + n_next_observations >= length(observations) ||
        layout.step_starts[episode] + n_steps > std::min(length(actions), length(rewards))) {
      throw InputError("episode " + std::to_string(episode) +
                       " extends past the end of the observation, action or reward column");
    }
    first_observations[episode] = encoder.encode_observation(observations[layout.observation_starts[episode]]);
  }

  // Returns whether `get_row` found a row for every step of `block`.
  const auto encode_block = [&](int64_t block, const auto& get_row) {
    const int64_t block_end = std::min((block + 1) * kBlockSize, length(steps));
    int64_t step = block * kBlockSize;
    int64_t episode = std::ranges::upper_bound(layout.offsets, step) - layout.offsets.begin() - 1;
    uint32_t* const rows = steps.data();
    bool is_complete = true;
    for (; step < block_end; ++episode) {
      const int64_t episode_begin = layout.offsets[episode];
      const int64_t episode_end = layout.offsets[episode + 1];
      const int64_t n_next_observations = episode_end - episode_begin - !layout.has_final_observation[episode];
      const Observation* next_observations = observations.data() + layout.observation_starts[episode] + 1;
      const Action* episode_actions = actions.data() + layout.step_starts[episode];
      const double* episode_rewards = rewards.data() + layout.step_starts[episode];
      for (const int64_t end = std::min(episode_end, block_end); step < end; ++step) {
        const int64_t time = step - episode_begin;
        const bool has_observation = time < n_next_observations;
        // Adding 0.0 normalizes -0.0 to 0.0.
        rows[step] = get_row(RawStep{.action = episode_actions[time],
                                     .reward_bits = std::bit_cast<uint64_t>(episode_rewards[time] + 0.0),
                                     .observation = has_observation ? next_observations[time] : 0,
                                     .has_observation = has_observation});
        is_complete &= rows[step] != StepEncoder::kNotFound;
      }
    }
    return is_complete;
  };
  const auto get_or_insert_row = [&](const RawStep& step) { return encoder.get_or_insert_row(step); };
  const auto find_row = [&](const RawStep& step) { return encoder.find_row(step); };

  // The first block usually contains every distinct step, so the other blocks need only parallel lookups. Blocks with a
  // new step are encoded again sequentially, so that row indices are independent of `n_threads`.
  const int64_t n_blocks = (length(steps) + kBlockSize - 1) / kBlockSize;
  std::vector<uint8_t> is_encoded(n_blocks);
  for (int64_t block = 0; block < n_blocks; ++block) {
    monitor.check_interrupt();
    if (!is_encoded[block]) encode_block(block, get_or_insert_row);
    if (block > 0 || encoder.get_row_count() > kBlockSize / 16) continue;
    parallel_for(n_blocks - 1, n_threads, monitor,
                 [&](int64_t i) { is_encoded[i + 1] = encode_block(i + 1, find_row); });
  }
  return std::move(encoder).release_result(std::move(first_observations));
}

template EncodedSteps encode_steps(View<int32_t>, View<int32_t>, View<double>, const ColumnLayout&, std::span<uint32_t>,
                                   int, Monitor&);
template EncodedSteps encode_steps(View<int32_t>, View<int64_t>, View<double>, const ColumnLayout&, std::span<uint32_t>,
                                   int, Monitor&);
template EncodedSteps encode_steps(View<int64_t>, View<int32_t>, View<double>, const ColumnLayout&, std::span<uint32_t>,
                                   int, Monitor&);
template EncodedSteps encode_steps(View<int64_t>, View<int64_t>, View<double>, const ColumnLayout&, std::span<uint32_t>,
                                   int, Monitor&);

void mark_used_rows(View<uint32_t> steps, std::span<bool> is_used) {
  // Every row usually occurs early, so the scan stops after the chunk that marks the last one.
  constexpr size_t kChunkSize = 1 << 16;
  auto first_unused = is_used.begin();
  for (size_t begin = 0; begin < steps.size() && first_unused != is_used.end(); begin += kChunkSize) {
    for (const uint32_t row : steps.subspan(begin, std::min(kChunkSize, steps.size() - begin))) is_used[row] = true;
    first_unused = std::find(first_unused, is_used.end(), false);
  }
}

std::vector<double> compute_episode_returns(const EpisodesView& episodes, int64_t horizon, double discount,
                                            Monitor& monitor) {
  std::vector<double> returns(episodes.first_observations.size());
  int64_t last_check_step = 0;
  for (int64_t episode = 0; episode < episodes.size(); ++episode) {
    const int64_t begin = episodes.offsets[episode];
    const int64_t n_steps = std::min(episodes.offsets[episode + 1] - begin, horizon);
    if (begin - last_check_step > kBlockSize) {
      monitor.check_interrupt();
      last_check_step = begin;
    }
    double total = 0;
    for (int64_t time = n_steps - 1; time >= 0; --time) {
      total = episodes.row_rewards[episodes.steps[begin + time]] + discount * total;
    }
    returns[episode] = total;
  }
  return returns;
}

}  // namespace markovrep
