#include "bindings/common.hpp"
#include "markovrep/errors/errors.hpp"

namespace py = pybind11;

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator([](std::exception_ptr exception) {
    const auto set_python_error = [](const char* type_name, const std::exception& error) {
      py::set_error(py::module_::import("markovrep.errors").attr(type_name), error.what());
    };
    try {
      std::rethrow_exception(exception);
    } catch (const markovrep::InputError& error) {
      set_python_error("InputError", error);
    } catch (const markovrep::LimitError& error) {
      set_python_error("LimitError", error);
    }
  });
  markovrep::bindings::bind_automata(module);
  markovrep::bindings::bind_episodes(module);
  markovrep::bindings::bind_processes(module);
  markovrep::bindings::bind_planning(module);
  markovrep::bindings::bind_learning(module);
  markovrep::bindings::bind_estimation(module);
  markovrep::bindings::bind_agents(module);
  markovrep::bindings::bind_abstraction(module);
  markovrep::bindings::bind_formats(module);
}
