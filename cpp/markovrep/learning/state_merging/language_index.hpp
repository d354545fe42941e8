#pragma once

#include "markovrep/learning/state_merging/suffix_table.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// The family X_{i,j}. A pattern fixes up to `max_fixed_fields` of a step's action, reward and observation. A language
// is the set of suffixes that contain a given sequence of up to `max_patterns` patterns as a subsequence.
struct LanguageFamily {
  int max_fixed_fields = 3;
  int max_patterns = 1;

  // Returns ln |X| for suffixes of `n_steps` steps.
  double compute_log_size(const EncodedBatch& batch, int64_t n_steps) const;
};

// The languages that contain each suffix. Extending a suffix backwards can only add languages, so an episode is
// delta-encoded as the few steps at which languages are added.
class LanguageIndex {
 public:
  LanguageIndex(const SuffixTable& suffixes, const LanguageFamily& family, Monitor& monitor);

  // Returns the number of languages that contain at least one logged suffix.
  int32_t get_language_count() const { return n_languages_; }

  // Sets counts[language] to the number of suffixes of `ranks`, from step `time`, in that language, and lists the
  // languages with a nonzero count in `nonzero_languages`. `counts` must be all zeros on entry.
  void count_memberships(View<uint32_t> ranks, int64_t time, std::span<int64_t> counts,
                         std::vector<int32_t>& nonzero_languages);

 private:
  struct MembershipDelta {
    int32_t time;
    int32_t group;  // the set of languages added at `time`; sets are interned, because few distinct ones occur
  };

  const SuffixTable& suffixes_;
  std::vector<MembershipDelta> deltas_;  // for each rank by decreasing time, followed by a sentinel with time -1
  std::vector<int64_t> delta_offsets_;   // by rank
  std::vector<int32_t> group_languages_;
  std::vector<int64_t> group_offsets_{0};
  std::vector<uint32_t> group_counts_;
  std::vector<int32_t> nonzero_groups_;
  int32_t n_languages_ = 0;
};

}  // namespace markovrep
