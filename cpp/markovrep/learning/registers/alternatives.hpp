#pragma once

#include "markovrep/learning/registers/hypothesis.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// Returns the most probable rule sets that are one move from `best_rules` and change the register value on a
// substantial fraction of the steps. The data barely distinguishes them, so a policy should be robust to them.
std::vector<ScoredRules> find_alternative_models(const SearchContext& context, const RuleSet& best_rules,
                                                 int64_t operation_limit, Monitor& monitor);

}  // namespace markovrep
