#include "markovrep/learning/state_merging/suffix_table.hpp"

#include <algorithm>

#include "markovrep/support/index_map.hpp"
#include "markovrep/support/portable_math.hpp"

namespace markovrep {
namespace {

// Duplicates of episodes beyond this many distinct ones are too rare to justify indexing them.
constexpr int32_t kMaxIndexedEpisodes = 1 << 15;

// Returns the multiplicity of each episode, or 0 for a duplicate of an earlier one.
std::vector<uint32_t> count_duplicates(const EpisodesView& episodes) {
  const auto get_rows = [&](int64_t episode) {
    return episodes.steps.subspan(episodes.offsets[episode], episodes.offsets[episode + 1] - episodes.offsets[episode]);
  };
  const auto get_boundary_key = [&](int64_t episode) {
    return pack_pair(episodes.first_observations[episode], episodes.terminated[episode]);
  };
  std::vector<uint32_t> weights(episodes.size());
  std::vector<uint32_t> representatives;
  IndexMap hash_indices;
  for (int64_t episode = 0; episode < episodes.size(); ++episode) {
    uint64_t hash = mix_bits(get_boundary_key(episode));
    for (const uint32_t row : get_rows(episode)) hash = (hash + row + 1) * 0x9e3779b97f4a7c15ULL;
    const int32_t index =
        hash_indices.size() < kMaxIndexedEpisodes ? hash_indices.get_or_insert(hash) : hash_indices.find(hash);
    if (index == length(representatives)) representatives.push_back(static_cast<uint32_t>(episode));
    const int64_t representative = index == IndexMap::kNotFound ? episode : representatives[index];
    const bool is_duplicate = representative != episode &&
                              get_boundary_key(representative) == get_boundary_key(episode) &&
                              std::ranges::equal(get_rows(representative), get_rows(episode));
    ++weights[is_duplicate ? representative : episode];
  }
  return weights;
}

}  // namespace

SuffixTable::SuffixTable(const EncodedBatch& batch, bool deduplicates) : batch_(batch), column_offsets_{0} {
  const auto weights = deduplicates ? count_duplicates(batch.episodes) : std::vector<uint32_t>(batch.size(), 1);
  std::vector<uint32_t> stored_episodes;
  int64_t max_length = 0;
  for (uint32_t episode = 0; episode < weights.size(); ++episode) {
    if (weights[episode] == 0) continue;
    stored_episodes.push_back(episode);
    max_length = std::max(max_length, batch.get_episode_length(episode));
  }
  // Counting sort: entry n counts the episodes with more than n steps, which is the first rank of those with exactly n.
  std::vector<int64_t> longer_counts(max_length + 1);
  for (const uint32_t episode : stored_episodes) {
    const int64_t n_steps = batch.get_episode_length(episode);
    if (n_steps > 0) ++longer_counts[n_steps - 1];
  }
  for (int64_t time = max_length - 1; time >= 0; --time) longer_counts[time] += longer_counts[time + 1];
  for (int64_t time = 0; time < max_length; ++time)
    column_offsets_.push_back(column_offsets_.back() + longer_counts[time]);

  episode_by_rank_.resize(stored_episodes.size());
  weights_.resize(stored_episodes.size());
  codes_.resize(column_offsets_.back());
  for (const uint32_t episode : stored_episodes) {
    const int64_t n_steps = batch.get_episode_length(episode);
    const int64_t rank = longer_counts[n_steps]++;
    episode_by_rank_[rank] = episode;
    weights_[rank] = weights[episode];
    for (int64_t time = 0; time < n_steps; ++time) {
      codes_[column_offsets_[time] + rank] = batch.get_transition_code(episode, time);
    }
  }
  while (!weights_.empty() && weights_.back() == 1) weights_.pop_back();
}

double SuffixTable::compute_log_suffix_count(int64_t time) const {
  const double alphabet_size = static_cast<double>(batch_.n_actions) * batch_.n_reward_bins * batch_.n_observations;
  return static_cast<double>(get_horizon() - time) * portable::log(alphabet_size);
}

}  // namespace markovrep
