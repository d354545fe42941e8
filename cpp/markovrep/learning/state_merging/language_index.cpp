#include "markovrep/learning/state_merging/language_index.hpp"

#include <algorithm>
#include <bit>
#include <string>

#include "markovrep/errors/errors.hpp"
#include "markovrep/support/index_map.hpp"
#include "markovrep/support/portable_math.hpp"
#include "markovrep/support/prefetch.hpp"
#include "markovrep/support/random.hpp"

namespace markovrep {
namespace {

constexpr size_t kMaxIndexSize = size_t{1} << 28;  // in 32-bit words
constexpr size_t kWordsPerLanguage = 16;
constexpr int32_t kEmptySequence = -1;
constexpr size_t kPrefetchDistance = 12;

// Returns the patterns that each transition code matches. Termination is treated as part of the observation.
std::vector<std::vector<int32_t>> match_patterns(const EncodedBatch& batch, int max_fixed_fields,
                                                 IndexMap& pattern_indices) {
  constexpr unsigned kActionBit = 1;
  constexpr unsigned kRewardBit = 2;
  constexpr unsigned kObservationBit = 4;
  std::vector<std::vector<int32_t>> patterns_by_code(batch.get_code_count());
  for (uint32_t code = 0; code < patterns_by_code.size(); ++code) {
    // 0 if the observation is missing and the step is nonterminal.
    const int64_t observation_key =
        2 * (int64_t{batch.get_next_observation(code)} + 1) + EncodedBatch::is_terminal(code);
    for (unsigned fields = 1; fields < 8; ++fields) {
      if (std::popcount(fields) > max_fixed_fields || ((fields & kObservationBit) && observation_key == 0)) continue;
      // 0 is a wildcard.
      const int64_t action = fields & kActionBit ? batch.get_action(code) + 1 : 0;
      const int64_t reward_bin = fields & kRewardBit ? batch.get_reward_bin(code) + 1 : 0;
      const int64_t observation = fields & kObservationBit ? observation_key : 0;
      const uint64_t key = pack_pair(action * (batch.n_reward_bins + 1) + reward_bin, observation);
      patterns_by_code[code].push_back(pattern_indices.get_or_insert(key));
    }
  }
  return patterns_by_code;
}

}  // namespace

double LanguageFamily::compute_log_size(const EncodedBatch& batch, int64_t n_steps) const {
  const double a = batch.n_actions;
  const double r = batch.n_reward_bins;
  const double o = batch.n_observations;
  const double n_patterns =
      a + r + o + (max_fixed_fields >= 2 ? a * r + a * o + r * o : 0) + (max_fixed_fields >= 3 ? a * r * o : 0);
  double n_languages = 0;
  for (int64_t i = 0; i < std::clamp<int64_t>(n_steps, 1, max_patterns); ++i)
    n_languages = (n_languages + 1) * n_patterns;
  return portable::log(n_languages);
}

LanguageIndex::LanguageIndex(const SuffixTable& suffixes, const LanguageFamily& family, Monitor& monitor)
    : suffixes_(suffixes) {
  const EncodedBatch& batch = suffixes.get_batch();
  IndexMap pattern_indices;
  IndexMap language_indices;  // of (first pattern, language of the remaining patterns)
  IndexMap group_indices;
  const auto patterns_by_code = match_patterns(batch, family.max_fixed_fields, pattern_indices);

  // A tail is a language of the current suffix to which another pattern can be prepended. Tail indices keep increasing
  // across episodes, so the cursors, which count the tails that were already extended, need no reset.
  struct Tail {
    int32_t language;
    int32_t n_patterns;
  };
  std::vector<Tail> tails;
  int64_t tail_offset = 0;
  std::vector<int64_t> cursor_by_pattern(pattern_indices.size());
  std::vector<int64_t> cursor_by_code(patterns_by_code.size());
  std::vector<uint64_t> added_languages;

  deltas_.reserve(batch.episodes.steps.size() + batch.size());
  for (int64_t rank = 0; rank < suffixes.size(); ++rank) {
    if (rank % 256 == 0) monitor.check_interrupt();
    const int64_t episode = suffixes.get_episode(rank);
    delta_offsets_.push_back(length(deltas_));
    tail_offset += length(tails);
    tails.assign(1, {kEmptySequence, 0});
    for (int64_t time = batch.get_episode_length(episode) - 1; time >= 0; --time) {
      const uint32_t code = batch.get_transition_code(episode, time);
      const int64_t tail_end = tail_offset + length(tails);
      if (std::exchange(cursor_by_code[code], tail_end) == tail_end) continue;
      added_languages.clear();
      uint64_t fingerprint = 0;
      for (const int32_t pattern : patterns_by_code[code]) {
        const int64_t tail_begin = std::max(std::exchange(cursor_by_pattern[pattern], tail_end), tail_offset);
        for (int64_t i = tail_begin; i < tail_end; ++i) {
          const Tail tail = tails[i - tail_offset];
          const uint64_t language_key = pack_pair(pattern, tail.language);
          added_languages.push_back(language_key);
          fingerprint += mix_bits(language_key);
          if (tail.n_patterns + 1 < family.max_patterns) {
            tails.push_back({language_indices.get_or_insert(language_key), tail.n_patterns + 1});
          }
        }
      }
      if (added_languages.empty()) continue;
      const int32_t group = group_indices.get_or_insert(fingerprint);
      deltas_.push_back({static_cast<int32_t>(time), group});
      if (group + 1 < length(group_offsets_)) continue;
      const size_t index_size =
          group_languages_.size() + added_languages.size() + kWordsPerLanguage * language_indices.get_keys().size();
      if (index_size > kMaxIndexSize) {
        throw LimitError("the language index for family=(" + std::to_string(family.max_fixed_fields) + ", " +
                         std::to_string(family.max_patterns) +
                         ") would exceed 1 GiB on this dataset; reduce family[1], the number of patterns per language");
      }
      for (const uint64_t key : added_languages) group_languages_.push_back(language_indices.get_or_insert(key));
      group_offsets_.push_back(length(group_languages_));
    }
    deltas_.push_back({-1, 0});
  }
  n_languages_ = language_indices.size();
  group_counts_.resize(group_indices.size());
}

void LanguageIndex::count_memberships(View<uint32_t> ranks, int64_t time, std::span<int64_t> counts,
                                      std::vector<int32_t>& nonzero_languages) {
  nonzero_groups_.clear();
  for (size_t i = 0; i < ranks.size(); ++i) {
    if (i + 2 * kPrefetchDistance < ranks.size()) {
      prefetch(&delta_offsets_[ranks[i + 2 * kPrefetchDistance]]);
      const int64_t prefetch_offset = delta_offsets_[ranks[i + kPrefetchDistance]];
      prefetch(&deltas_[prefetch_offset]);
      prefetch(&deltas_[std::min(prefetch_offset + 7, length(deltas_) - 1)]);
    }
    const uint32_t rank = ranks[i];
    const uint32_t weight = suffixes_.get_weight(rank);
    for (const MembershipDelta* delta = &deltas_[delta_offsets_[rank]]; delta->time >= time; ++delta) {
      if (group_counts_[delta->group] == 0) nonzero_groups_.push_back(delta->group);
      group_counts_[delta->group] += weight;
    }
  }
  nonzero_languages.clear();
  for (const int32_t group : nonzero_groups_) {
    const uint32_t group_count = std::exchange(group_counts_[group], 0);
    for (int64_t i = group_offsets_[group]; i < group_offsets_[group + 1]; ++i) {
      const int32_t language = group_languages_[i];
      if (counts[language] == 0) nonzero_languages.push_back(language);
      counts[language] += group_count;
    }
  }
}

}  // namespace markovrep
