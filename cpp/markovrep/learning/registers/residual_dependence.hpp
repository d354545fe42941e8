#pragma once

#include "markovrep/learning/registers/hypothesis.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep {

// Chi-square tests of whether outcomes are independent of the history, given the state of `hypothesis`, the time and
// the action. Each test uses one history window, such as the last few steps. Together they cost far less than a search.
// Returns the approximate log-likelihood gain of the best window, in nats, or 0 if no test is significant.
double measure_residual_dependence(const Hypothesis& hypothesis, int n_threads, Monitor& monitor);

}  // namespace markovrep
