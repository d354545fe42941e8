#pragma once

#include <string>
#include <string_view>

#include "markovrep/support/monitor.hpp"
#include "markovrep/support/types.hpp"

namespace markovrep {

// The nodes and edges of a directed graph. Node names and attributes are indices into `strings`, or -1 if absent.
// An HTML string keeps its angle brackets, and any other string is prefixed with '"'. Escapes are not decoded.
struct DotGraph {
  std::vector<std::string> strings;
  std::string name;
  int32_t inputs = -1;  // the graph attribute that declares the input alphabet

  std::vector<int32_t> node_names;
  std::vector<int32_t> node_labels;
  std::vector<int32_t> node_shapes;
  std::vector<int32_t> node_peripheries;
  std::vector<int32_t> node_lines;

  std::vector<int32_t> sources;
  std::vector<int32_t> targets;
  std::vector<int32_t> edge_labels;
  std::vector<int32_t> edge_lines;
};

// Parses a Graphviz digraph. The message of an InputError begins with the line number.
DotGraph parse_dot(std::string_view text, Monitor& monitor);

}  // namespace markovrep
