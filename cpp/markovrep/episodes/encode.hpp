#pragma once

#include "markovrep/episodes/episodes.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// The location of each episode in three flat columns. This describes both padded arrays and the rows of a table.
struct ColumnLayout {
  View<int64_t> observation_starts;  // by episode: an index into the observations
  View<int64_t> step_starts;         // by episode: an index into the actions and rewards
  View<int64_t> offsets;             // by episode: an index into the encoded steps
  View<bool> has_final_observation;  // by episode: whether an observation follows the last action
};

// Codes index the keys of a column in order of first occurrence, starting with the episodes' first observations.
struct EncodedSteps {
  StepTable table;
  std::vector<int32_t> first_observations;
  std::vector<int64_t> action_keys;
  std::vector<int64_t> observation_keys;
};

// Dictionary-encodes the columns, and fills `steps` with row indices into the returned table.
template <class Observation, class Action>
EncodedSteps encode_steps(View<Observation> observations, View<Action> actions, View<double> rewards,
                          const ColumnLayout& layout, std::span<uint32_t> steps, int n_threads, Monitor& monitor);

// Sets is_used[row] for each row that occurs in `steps`.
void mark_used_rows(View<uint32_t> steps, std::span<bool> is_used);

// Returns the discounted sum of the first `horizon` rewards of each episode.
std::vector<double> compute_episode_returns(const EpisodesView& episodes, int64_t horizon, double discount,
                                            Monitor& monitor);

}  // namespace markovrep
