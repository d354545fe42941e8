#pragma once

// Adapters from Python environments and learners to run_training_loop. They require the GIL.

#include <cmath>

#include "bindings/common.hpp"
#include "markovrep/agents/action_mask.hpp"
#include "markovrep/agents/training_loop.hpp"
#include "markovrep/errors/errors.hpp"

namespace markovrep::bindings {

inline std::string format_repr(py::handle value) { return py::repr(value); }

// Returns value - begin if `value` is an integer in [begin, begin + size), and -1 otherwise.
inline int32_t convert_to_index(py::handle value, int64_t begin, int64_t size) {
  const Py_ssize_t integer = PyNumber_AsSsize_t(value.ptr(), nullptr);
  if (integer == -1 && PyErr_Occurred()) {
    PyErr_Clear();
    return -1;
  }
  return integer >= begin && integer < begin + size ? static_cast<int32_t>(integer - begin) : -1;
}

inline double convert_to_finite_double(const char* name, py::handle value) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (std::isfinite(number) && !(number == -1 && PyErr_Occurred())) return number;
  PyErr_Clear();
  throw InputError(std::string(name) + " must be a finite number; got " + format_repr(value));
}

// A Gymnasium environment. StateType is py::object for raw observations, or int32_t for their indices.
template <class StateType>
class PythonEnvironment {
 public:
  using State = StateType;

  PythonEnvironment(py::handle environment, double discount, uint64_t seed)
      : reset_method_(environment.attr("env").attr("reset")),
        step_method_(environment.attr("env").attr("step")),
        encode_observation_(environment.attr("observation_encoder")),
        actions_(environment.attr("actions")),
        first_state_(environment.attr("first_state").cast<int64_t>()),
        n_states_(environment.attr("n_states").cast<int64_t>()),
        discount_(discount),
        seed_(py::int_(seed)) {}

  State reset(Random&) {
    const py::object result = reset_method_(py::arg("seed") = std::exchange(seed_, py::none()));
    check_tuple_size(result, 2, "reset() must return (observation, info)");
    return convert_observation(get_item(result, 0));
  }

  StepResult<State> step(const State&, int32_t action, int64_t, Random&) {
    const auto result =
        py::reinterpret_steal<py::object>(PyObject_CallOneArg(step_method_.ptr(), get_item(actions_, action).ptr()));
    if (!result) throw py::error_already_set();
    check_tuple_size(result, 5, "step() must return (observation, reward, terminated, truncated, info)");
    const double reward = convert_to_finite_double("the environment's reward", get_item(result, 1));
    const auto get_flag = [&](int index) -> bool {
      return py::bool_(py::reinterpret_borrow<py::object>(get_item(result, index)));
    };
    return {.next_state = convert_observation(get_item(result, 0)),
            .reward = reward,
            .discounted_reward = reward,
            .discount = discount_,
            .n_steps = 1,
            .terminated = get_flag(2),
            .truncated = get_flag(3)};
  }

 private:
  static py::handle get_item(py::handle tuple, int index) { return PyTuple_GET_ITEM(tuple.ptr(), index); }

  static void check_tuple_size(py::handle result, int expected_size, const char* requirement) {
    if (PyTuple_Check(result.ptr()) && PyTuple_GET_SIZE(result.ptr()) == expected_size) return;
    throw InputError(std::string("the environment's ") + requirement + "; got " + format_repr(result));
  }

  State convert_observation(py::handle observation) const {
    if constexpr (std::is_same_v<State, py::object>) {
      // A copy, because an environment may write its next observation into the same array.
      return PyLong_Check(observation.ptr()) ? py::reinterpret_borrow<py::object>(observation) : deepcopy_(observation);
    } else {
      const int32_t state = encode_observation_.is_none()
                                ? convert_to_index(observation, first_state_, n_states_)
                                : convert_to_index(encode_observation_(observation), 0, n_states_);
      if (state >= 0) return state;
      throw InputError("the observation " + format_repr(observation) + " is outside the observation space");
    }
  }

  py::object reset_method_;
  py::object step_method_;
  py::object encode_observation_;  // None if observations are consecutive integers from first_state_
  py::object deepcopy_ = py::module_::import("copy").attr("deepcopy");
  py::tuple actions_;
  int64_t first_state_;
  int64_t n_states_;
  double discount_;
  py::object seed_;  // None after the first reset
};

// An object with the methods of `markovrep.agents.Learner`.
template <class State>
class PythonLearner {
 public:
  PythonLearner(py::handle learner, const ActionMask& action_mask)
      : act_method_(learner.attr("act")),
        update_method_(learner.attr("update")),
        best_action_method_(learner.attr("best_action")),
        action_mask_(action_mask) {}

  int32_t select_action(const State& state, int64_t time, Random&) const {
    return convert_action(state, act_method_(state, time));
  }
  int32_t get_greedy_action(const State& state) const { return convert_action(state, best_action_method_(state)); }
  void update_values(const Experience<State>& experience, Random&) const {
    update_method_(experience.state, experience.action, experience.reward, experience.next_state, experience.discount);
  }

 private:
  int32_t convert_action(const State& state, const py::object& value) const {
    int32_t action = convert_to_index(value, 0, action_mask_.n_actions);
    if constexpr (std::is_same_v<State, int32_t>) {
      if (action >= 0 && !action_mask_.is_available(action_mask_.get_row(state, action))) action = -1;
    }
    if (action >= 0) return action;
    throw InputError("the learner chose " + format_repr(value) + " in state " + format_repr(py::make_tuple(state)[0]) +
                     ", which is not the index of an available action");
  }

  py::object act_method_;
  py::object update_method_;
  py::object best_action_method_;
  const ActionMask& action_mask_;
};

}  // namespace markovrep::bindings
