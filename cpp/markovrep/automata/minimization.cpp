#include "markovrep/automata/minimization.hpp"

#include <bit>

#include "markovrep/automata/hopcroft.hpp"
#include "markovrep/support/parallel.hpp"
#include "markovrep/support/prefetch.hpp"

namespace markovrep {
namespace {

constexpr int kRoundsPerCheck = 4;
constexpr int kMaxStabilityChecks = 8;
constexpr int64_t kStatesPerTask = 16384;
constexpr int32_t kPrefetchDistance = 16;
constexpr uint64_t kNoTransitionHash = 0x5851f42d4c957f2dULL;

uint64_t combine_hash(uint64_t hash, uint64_t value) { return (std::rotl(hash, 29) ^ value) * 0x9e3779b97f4a7c15ULL; }

// After r rounds, the hash of a state covers its outputs on the next r inputs. Equivalent states have equal hashes.
class SignatureHashes {
 public:
  SignatureHashes(const MachineView& machine, int n_threads, Monitor& monitor)
      : machine_(machine),
        n_threads_(n_threads),
        monitor_(monitor),
        hashes_(machine.n_states + 1),
        next_hashes_(hashes_.size()) {
    hashes_[0] = kNoTransitionHash;
    next_hashes_[0] = kNoTransitionHash;
    update_hashes([&](int64_t state) {
      uint64_t hash = combine_hash(1, static_cast<uint32_t>(machine.get_state_output(state)));
      for (const uint32_t output : machine.get_edge_outputs(state)) hash = combine_hash(hash, output);
      return hash;
    });
  }

  void run_round() {
    update_hashes([machine = machine_, old_hashes = hashes_.data() + 1](int64_t state) {
      uint64_t hash = combine_hash(old_hashes[state], 1);
      for (const int32_t target : machine.get_targets(state)) hash = combine_hash(hash, old_hashes[target]);
      return hash;
    });
  }

  uint64_t operator[](int64_t state) const { return hashes_[state + 1]; }

 private:
  template <class HashFunction>
  void update_hashes(const HashFunction& compute_hash) {
    const int64_t n_tasks = 1 + machine_.n_states / kStatesPerTask;
    parallel_for(n_tasks, n_tasks > 2 ? n_threads_ : 1, monitor_, [&](int64_t task) {
      const int64_t end = std::min<int64_t>(machine_.n_states, (task + 1) * kStatesPerTask);
      for (int64_t state = task * kStatesPerTask; state < end; ++state) next_hashes_[state + 1] = compute_hash(state);
    });
    hashes_.swap(next_hashes_);
  }

  const MachineView machine_;
  const int n_threads_;
  Monitor& monitor_;
  Buffer<uint64_t> hashes_;  // indexed by state + 1, so that element 0 belongs to kNoTransition
  Buffer<uint64_t> next_hashes_;
};

bool have_equal_outputs(const MachineView& machine, int32_t first_state, int32_t second_state) {
  const auto are_equal = [](int32_t left, int32_t right) { return left == right; };
  return machine.get_state_output(first_state) == machine.get_state_output(second_state) &&
         machine.get_targets(first_state).size() == machine.get_targets(second_state).size() &&
         std::ranges::equal(machine.get_edge_outputs(first_state), machine.get_edge_outputs(second_state), are_equal);
}

// The states of a class have equal hashes and exactly equal outputs.
EquivalenceClasses group_states_by_hash(const MachineView& machine, const SignatureHashes& hashes) {
  struct Slot {
    uint32_t fingerprint;
    int32_t class_index;
  };
  const int shift = std::countl_zero(static_cast<uint64_t>(machine.n_states) * 2);
  Buffer<Slot> slots(size_t{1} << (64 - shift), {0, -1});
  EquivalenceClasses classes{Buffer<int32_t>(machine.n_states), {}};
  classes.representatives.reserve(machine.n_states);
  for (int32_t state = 0; state < machine.n_states; ++state) {
    if (state + kPrefetchDistance < machine.n_states) prefetch(&slots[hashes[state + kPrefetchDistance] >> shift]);
    const auto fingerprint = static_cast<uint32_t>(hashes[state] >> 8);
    size_t slot = hashes[state] >> shift;
    for (; slots[slot].class_index >= 0; slot = (slot + 1) & (slots.size() - 1)) {
      if (slots[slot].fingerprint != fingerprint) continue;
      const int32_t representative = classes.representatives[slots[slot].class_index];
      if (hashes[representative] == hashes[state] && have_equal_outputs(machine, representative, state)) break;
    }
    if (slots[slot].class_index < 0) {
      slots[slot] = {fingerprint, static_cast<int32_t>(classes.representatives.size())};
      classes.representatives.push_back(state);
    }
    classes.class_by_state[state] = slots[slot].class_index;
  }
  return classes;
}

bool is_stable(const MachineView& machine, const EquivalenceClasses& classes) {
  const auto get_class = [&](int32_t state) {
    return state == kNoTransition ? kNoTransition : classes.class_by_state[state];
  };
  for (int32_t state = 0; state < machine.n_states; ++state) {
    const int32_t representative = classes.representatives[classes.class_by_state[state]];
    if (representative == state) continue;
    if (!std::ranges::equal(machine.get_targets(representative), machine.get_targets(state), {}, get_class,
                            get_class)) {
      return false;
    }
  }
  return true;
}

EquivalenceClasses renumber_blocks(Buffer<int32_t> blocks) {
  Buffer<int32_t> class_by_block(blocks.size(), -1);
  Buffer<int32_t> representatives;
  for (int32_t state = 0; state < length(blocks); ++state) {
    int32_t& class_index = class_by_block[blocks[state]];
    if (class_index < 0) {
      class_index = static_cast<int32_t>(representatives.size());
      representatives.push_back(state);
    }
    blocks[state] = class_index;
  }
  return {std::move(blocks), std::move(representatives)};
}

}  // namespace

EquivalenceClasses find_equivalence_classes(const MachineView& machine, int n_threads, Monitor& monitor) {
  SignatureHashes hashes(machine, n_threads, monitor);
  int64_t n_previous_classes = 0;
  int64_t previous_growth = 0;
  for (int n_checks = 1;; ++n_checks) {
    for (int round = 0; round < kRoundsPerCheck; ++round) hashes.run_round();
    EquivalenceClasses classes = group_states_by_hash(machine, hashes);
    if (is_stable(machine, classes)) return classes;
    // Hashing converges soon if the class count grows geometrically or its growth decays. Linear growth indicates a
    // long chain, which needs Hopcroft's algorithm.
    const int64_t n_classes = length(classes.representatives);
    const int64_t growth = n_classes - n_previous_classes;
    const bool is_growth_linear = growth < n_previous_classes && 2 * growth > previous_growth;
    if (n_checks == kMaxStabilityChecks || growth <= 0 || is_growth_linear) {
      return renumber_blocks(refine_partition(machine, classes.class_by_state, n_classes, monitor));
    }
    n_previous_classes = n_classes;
    previous_growth = growth;
  }
}

Submachine minimize_machine(const MachineView& machine, int n_threads, Monitor& monitor) {
  const EquivalenceClasses classes = find_equivalence_classes(machine, n_threads, monitor);
  if (length(classes.representatives) == machine.n_states) return extract_reachable_part(machine);
  return extract_reachable_part(machine, classes.class_by_state);
}

}  // namespace markovrep
