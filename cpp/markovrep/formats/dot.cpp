#include "markovrep/formats/dot.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "markovrep/formats/dot_lexer.hpp"

namespace markovrep {
namespace dot {
namespace {

constexpr size_t kMaxNestingDepth = 200;
constexpr size_t kMaxExpandedEdges = 20'000'000;
constexpr size_t kMaxDisplayedTokenLength = 40;

std::string quote_text(std::string_view text) { return std::string("'").append(text).append("'"); }

// Indices into DotGraph::strings, or -1 if the attribute is not set.
struct Attributes {
  int32_t label = -1;
  int32_t shape = -1;
  int32_t peripheries = -1;
  int32_t inputs = -1;

  void apply_overrides(const Attributes& overrides) {
    if (overrides.label >= 0) label = overrides.label;
    if (overrides.shape >= 0) shape = overrides.shape;
    if (overrides.peripheries >= 0) peripheries = overrides.peripheries;
    if (overrides.inputs >= 0) inputs = overrides.inputs;
  }
};

struct DefaultAttributes {
  Attributes nodes;
  Attributes edges;

  void apply_overrides(const DefaultAttributes& overrides) {
    nodes.apply_overrides(overrides.nodes);
    edges.apply_overrides(overrides.edges);
  }
};

// A named subgraph can be reopened, and then keeps its own defaults and its nodes.
struct Subgraph {
  DefaultAttributes defaults;
  std::vector<std::pair<size_t, size_t>> reference_ranges;  // in Parser::node_references_
};

// A recursive-descent parser with one token of lookahead.
class Parser {
 public:
  Parser(std::string_view text, Monitor& monitor) : lexer_(text), token_(lexer_.read_token()), monitor_(monitor) {}

  DotGraph parse_graph() && {
    if (token_.is_keyword("strict")) consume_token();
    if (!token_.is_keyword("digraph")) throw_unexpected_token("'digraph'");
    consume_token();
    if (token_.is_id()) graph_.name = consume_token().text;
    subgraphs_.emplace_back();
    scopes_.emplace_back();
    parse_body();
    accept_symbol(";");
    if (token_.kind != TokenKind::kEndOfFile) throw_unexpected_token("the end of the file");
    for (const Attributes& attributes : node_attributes_) {
      graph_.node_labels.push_back(attributes.label);
      graph_.node_shapes.push_back(attributes.shape);
      graph_.node_peripheries.push_back(attributes.peripheries);
    }
    graph_.inputs = graph_attributes_.inputs;
    return std::move(graph_);
  }

 private:
  struct Scope {
    size_t subgraph = 0;
    DefaultAttributes defaults;  // including inherited ones
  };

  Token consume_token() { return std::exchange(token_, lexer_.read_token()); }

  bool accept_symbol(std::string_view symbol) {
    if (!token_.is_symbol(symbol)) return false;
    consume_token();
    return true;
  }

  void expect_symbol(std::string_view symbol) {
    if (!accept_symbol(symbol)) throw_unexpected_token(quote_text(symbol));
  }

  [[noreturn]] void throw_unexpected_token(const std::string& expected) const {
    std::string text(token_.text.substr(0, kMaxDisplayedTokenLength));
    std::ranges::replace_if(text, [](unsigned char character) { return character < ' ' || character > '~'; }, '?');
    const std::string actual = token_.kind == TokenKind::kEndOfFile ? "the end of the file" : quote_text(text);
    throw_parse_error(token_.line, "expected " + expected + "; found " + actual);
  }

  // Returns an index into graph_.strings.
  int32_t parse_id() {
    if (!token_.is_id()) throw_unexpected_token("a name or a value");
    const Token first_token = consume_token();
    const bool is_html = first_token.kind == TokenKind::kHtmlString;
    id_buffer_.assign(1, is_html ? '<' : '"').append(first_token.text);
    if (is_html) id_buffer_ += '>';
    while (first_token.kind == TokenKind::kQuotedString && accept_symbol("+")) {
      if (token_.kind != TokenKind::kQuotedString) throw_unexpected_token("a quoted string");
      id_buffer_ += consume_token().text;
    }
    return intern_string(id_buffer_);
  }

  int32_t intern_string(const std::string& text) {
    const auto [entry, is_new] = index_by_string_.try_emplace(text, static_cast<int32_t>(index_by_string_.size()));
    if (is_new) {
      graph_.strings.push_back(text);
      node_by_name_.push_back(-1);
    }
    return entry->second;
  }

  void parse_assignment(std::string_view key, Attributes& attributes) {
    expect_symbol("=");
    const int32_t value = parse_id();
    if (key == "label") attributes.label = value;
    if (key == "shape") attributes.shape = value;
    if (key == "peripheries") attributes.peripheries = value;
    if (key == "inputs") attributes.inputs = value;
  }

  Attributes parse_attributes() {
    Attributes attributes;
    while (accept_symbol("[")) {
      while (!accept_symbol("]")) {
        if (!token_.is_id()) throw_unexpected_token("an attribute or ']'");
        parse_assignment(consume_token().text, attributes);
        if (!accept_symbol(",")) accept_symbol(";");
      }
    }
    return attributes;
  }

  int32_t parse_node(int32_t name, int32_t line) {
    while (accept_symbol(":")) parse_id();  // ports are ignored
    // <a> and "a" identify the same node.
    if (const std::string& text = graph_.strings[name]; text[0] == '<') {
      name = intern_string(std::string("\"").append(text, 1, text.size() - 2));
    }
    if (node_by_name_[name] < 0) {
      node_by_name_[name] = static_cast<int32_t>(graph_.node_names.size());
      graph_.node_names.push_back(name);
      graph_.node_lines.push_back(line);
      node_attributes_.push_back(scopes_.back().defaults.nodes);
    }
    if (scopes_.size() > 1) node_references_.push_back(node_by_name_[name]);
    return node_by_name_[name];
  }

  // Pushes the nodes of `a, b, c` on operand_nodes_. `first_name` is already consumed.
  void parse_node_list(int32_t first_name, int32_t line) {
    operand_nodes_.push_back(parse_node(first_name, line));
    while (accept_symbol(",") && token_.is_id()) operand_nodes_.push_back(parse_node(parse_id(), line));
  }

  void parse_body() {
    expect_symbol("{");
    while (!accept_symbol("}")) parse_statement();
  }

  bool is_at_subgraph() const { return token_.is_symbol("{") || token_.is_keyword("subgraph"); }

  size_t parse_subgraph() {
    size_t index = subgraphs_.size();
    if (token_.is_keyword("subgraph")) {
      consume_token();
      if (token_.is_id())
        index = subgraph_by_name_.try_emplace({scopes_.back().subgraph, parse_id()}, index).first->second;
    }
    if (index == subgraphs_.size()) subgraphs_.emplace_back();
    if (scopes_.size() == kMaxNestingDepth) {
      throw_parse_error(token_.line,
                        "subgraphs are nested more than " + std::to_string(kMaxNestingDepth - 1) + " levels deep");
    }
    scopes_.push_back({index, scopes_.back().defaults});
    scopes_.back().defaults.apply_overrides(subgraphs_[index].defaults);
    const size_t first_reference = node_references_.size();
    parse_body();
    subgraphs_[index].reference_ranges.emplace_back(first_reference, node_references_.size());
    scopes_.pop_back();
    return index;
  }

  void push_subgraph_nodes(size_t subgraph) {
    monitor_.check_interrupt();
    std::vector<int32_t> nodes;
    for (const auto& [begin, end] : subgraphs_[subgraph].reference_ranges) {
      nodes.insert(nodes.end(), node_references_.begin() + begin, node_references_.begin() + end);
    }
    std::ranges::sort(nodes);
    operand_nodes_.insert(operand_nodes_.end(), nodes.begin(), std::unique(nodes.begin(), nodes.end()));
  }

  void parse_defaults() {
    DefaultAttributes defaults;
    Attributes& attributes = consume_token().is_keyword("node") ? defaults.nodes : defaults.edges;
    attributes = parse_attributes();
    scopes_.back().defaults.apply_overrides(defaults);
    subgraphs_[scopes_.back().subgraph].defaults.apply_overrides(defaults);
  }

  void parse_statement() {
    if (++n_statements_ % 16384 == 0) monitor_.check_interrupt();
    if (accept_symbol(";") || accept_symbol(",")) return;
    if (token_.is_keyword("node") || token_.is_keyword("edge")) return parse_defaults();
    if (token_.is_keyword("graph")) {
      consume_token();
      graph_attributes_.apply_overrides(parse_attributes());
      return;
    }
    const Token first_token = token_;
    const size_t first_node = operand_nodes_.size();
    if (is_at_subgraph()) {
      const size_t subgraph = parse_subgraph();
      if (!token_.is_symbol("->")) {
        parse_attributes();  // Graphviz ignores attributes that follow a subgraph
        return;
      }
      push_subgraph_nodes(subgraph);
    } else {
      if (!token_.is_id()) throw_unexpected_token("a node, an edge or '}'");
      const int32_t name = parse_id();
      if (token_.is_symbol("=")) return parse_assignment(first_token.text, graph_attributes_);
      parse_node_list(name, first_token.line);
    }
    if (token_.is_symbol("->")) {
      parse_edges(first_node, first_token.line);
    } else {
      const Attributes attributes = parse_attributes();
      for (size_t i = first_node; i < operand_nodes_.size(); ++i) {
        node_attributes_[operand_nodes_[i]].apply_overrides(attributes);
      }
    }
    operand_nodes_.resize(first_node);
  }

  // Parses the rest of an edge statement, whose first operand begins at operand_nodes_[first_node].
  void parse_edges(size_t first_node, int32_t line) {
    const size_t first_offset = operand_offsets_.size();
    operand_offsets_.push_back(first_node);
    operand_offsets_.push_back(operand_nodes_.size());
    while (accept_symbol("->")) {
      if (is_at_subgraph()) {
        push_subgraph_nodes(parse_subgraph());
      } else {
        parse_node_list(parse_id(), line);
      }
      operand_offsets_.push_back(operand_nodes_.size());
    }
    Attributes attributes = scopes_.back().defaults.edges;
    attributes.apply_overrides(parse_attributes());
    for (size_t i = first_offset; i + 2 < operand_offsets_.size(); ++i) {
      add_edges(operand_offsets_[i], operand_offsets_[i + 1], operand_offsets_[i + 2], line);
    }
    graph_.edge_labels.resize(graph_.sources.size(), attributes.label);
    graph_.edge_lines.resize(graph_.sources.size(), line);
    operand_offsets_.resize(first_offset);
  }

  // Connects each of operand_nodes_[begin, middle) to each of operand_nodes_[middle, end).
  void add_edges(size_t begin, size_t middle, size_t end, int32_t line) {
    const size_t n_edges = (middle - begin) * (end - middle);
    if (n_edges > 1) n_expanded_edges_ += n_edges;
    if (n_expanded_edges_ > kMaxExpandedEdges) {
      throw_parse_error(
          line, "edges between sets of nodes expand to more than " + std::to_string(kMaxExpandedEdges) + " edges");
    }
    for (size_t source = begin; source < middle; ++source) {
      for (size_t target = middle; target < end; ++target) {
        graph_.sources.push_back(operand_nodes_[source]);
        graph_.targets.push_back(operand_nodes_[target]);
      }
    }
  }

  Lexer lexer_;
  Token token_;
  Monitor& monitor_;
  DotGraph graph_;
  Attributes graph_attributes_;
  std::vector<Attributes> node_attributes_;
  std::vector<Scope> scopes_;
  std::vector<Subgraph> subgraphs_;
  std::map<std::pair<size_t, int32_t>, size_t> subgraph_by_name_;  // keyed by parent and name
  std::vector<int32_t> node_references_;                           // every occurrence of a node inside a subgraph
  // Stacks, because an operand of an edge statement can contain further statements.
  std::vector<int32_t> operand_nodes_;
  std::vector<size_t> operand_offsets_;
  size_t n_expanded_edges_ = 0;
  std::unordered_map<std::string, int32_t> index_by_string_;
  std::vector<int32_t> node_by_name_;  // indexed like graph_.strings
  std::string id_buffer_;
  int64_t n_statements_ = 0;
};

}  // namespace
}  // namespace dot

DotGraph parse_dot(std::string_view text, Monitor& monitor) { return dot::Parser(text, monitor).parse_graph(); }

}  // namespace markovrep
