#include "bindings/common.hpp"
#include "markovrep/formats/dot.hpp"

namespace markovrep::bindings {

void bind_formats(py::module_& module) {
  module.def("parse_dot", [](std::string_view text) {
    DotGraph graph = run_with_monitor([&](Monitor& monitor) { return parse_dot(text, monitor); });
    const py::tuple nodes =
        to_arrays(graph.node_names, graph.node_labels, graph.node_shapes, graph.node_peripheries, graph.node_lines);
    const py::tuple edges = to_arrays(graph.sources, graph.targets, graph.edge_labels, graph.edge_lines);
    return py::make_tuple(graph.name, graph.inputs, graph.strings, nodes, edges);
  });
}

}  // namespace markovrep::bindings
