#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>

#include "markovrep/automata/automaton.hpp"
#include "markovrep/automata/machine.hpp"
#include "markovrep/episodes/episodes.hpp"
#include "markovrep/processes/beliefs.hpp"
#include "markovrep/processes/mdp.hpp"
#include "markovrep/support/monitor.hpp"

namespace markovrep::bindings {

namespace py = pybind11;

void bind_automata(py::module_& module);
void bind_episodes(py::module_& module);
void bind_processes(py::module_& module);
void bind_planning(py::module_& module);
void bind_learning(py::module_& module);
void bind_estimation(py::module_& module);
void bind_agents(py::module_& module);
void bind_abstraction(py::module_& module);
void bind_formats(py::module_& module);

template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class T>
View<T> make_view(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

inline View<uint8_t> make_mask_view(const Array<bool>& array) {
  return {reinterpret_cast<const uint8_t*>(array.data()), static_cast<size_t>(array.size())};
}

template <class T>
std::span<T> make_mutable_view(Array<T>& array) {
  return {array.mutable_data(), static_cast<size_t>(array.size())};
}

// Returns a view of the array attribute `name` of `owner`. The array must already be C-contiguous with dtype T, because
// a converted copy would not outlive the view.
template <class T>
View<T> get_field(py::handle owner, const char* name) {
  const py::object array = owner.attr(name);
  if (!Array<T>::check_(array)) throw py::type_error(std::string(name) + " has the wrong array type");
  return make_view(py::reinterpret_borrow<Array<T>>(array));
}

template <class T>
std::vector<T> copy_field(py::handle owner, const char* name) {
  const View<T> values = get_field<T>(owner, name);
  return {values.begin(), values.end()};
}

// Transfers ownership of `values` to a NumPy array without copying.
template <class T, class Allocator>
Array<T> to_array(std::vector<T, Allocator>&& values) {
  using Vector = std::vector<T, Allocator>;
  auto owned = std::make_unique<Vector>(std::move(values));
  const py::capsule owner(owned.get(), [](void* vector) { delete static_cast<Vector*>(vector); });
  const Vector& released = *owned.release();
  return Array<T>(length(released), released.data(), owner);
}

template <class... Vectors>
py::tuple to_arrays(Vectors&... vectors) {
  return py::make_tuple(to_array(std::move(vectors))...);
}

// Returns a monitor that raises on Ctrl-C and passes the completed fraction to `progress`, unless that is None.
// `progress` must outlive the monitor.
inline Monitor make_python_monitor(const py::object& progress) {
  return Monitor([&progress](double completed_fraction) {
    const py::gil_scoped_acquire acquire_gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!progress.is_none()) progress(completed_fraction);
  });
}

// Calls function(monitor) with the GIL released.
template <class Function>
auto run_with_monitor(const py::object& progress, const Function& function) {
  Monitor monitor = make_python_monitor(progress);
  const py::gil_scoped_release release_gil;
  return function(monitor);
}

template <class Function>
auto run_with_monitor(const Function& function) {
  return run_with_monitor(py::none(), function);
}

// Conversions between the Python classes and the core's types.
EpisodesView make_episodes_view(py::handle episodes);
MachineView make_machine_view(py::handle table);
PomdpView make_pomdp_view(py::handle process);
MdpView make_mdp_view(py::handle mdp);
PolicyView make_policy_view(const Array<double>& probabilities);
py::dict make_edges_dict(Edges&& edges);

}  // namespace markovrep::bindings
