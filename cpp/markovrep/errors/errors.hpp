#pragma once

#include <stdexcept>

namespace markovrep {

// Invalid input data or arguments.
struct InputError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// The computation exceeds a documented limit on size or accuracy.
struct LimitError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace markovrep
