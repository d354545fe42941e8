#include "bindings/common.hpp"
#include "markovrep/automata/equivalence.hpp"
#include "markovrep/automata/minimization.hpp"
#include "markovrep/automata/product.hpp"

namespace markovrep::bindings {
namespace {

// Calls function(machine, monitor) with the GIL released.
template <class Function>
auto run_on_machine(py::handle table, const Function& function) {
  const MachineView machine = make_machine_view(table);
  return run_with_monitor([&](Monitor& monitor) { return function(machine, monitor); });
}

// Checks for Ctrl-C periodically, in a loop that holds the GIL.
void check_signals(size_t iteration) {
  if (iteration % 65536 == 65535 && PyErr_CheckSignals() != 0) throw py::error_already_set();
}

// Runs a machine on words that are Python sequences. Encoding their symbols is most of the cost.
class WordRunner {
 public:
  WordRunner(py::object table, py::dict input_codes, py::list output_symbols)
      : table_(std::move(table)),
        machine_(make_machine_view(table_)),
        input_codes_(std::move(input_codes)),
        output_symbols_(std::move(output_symbols)) {}

  // `encode_symbol` is called for each symbol that is not a key of `input_codes`.
  py::list compute_outputs(const py::iterable& words, const py::object& encode_symbol) const {
    std::vector<int64_t> offsets{0};
    std::vector<int32_t> inputs;
    for (const py::handle word : words) {
      for (const py::handle symbol : word) {
        check_signals(inputs.size());
        PyObject* code = PyDict_GetItem(input_codes_.ptr(), symbol.ptr());
        inputs.push_back(code ? static_cast<int32_t>(PyLong_AsLong(code)) : encode_symbol(symbol).cast<int32_t>());
      }
      check_signals(offsets.size());
      offsets.push_back(length(inputs));
    }
    Monitor monitor;
    const Buffer<int32_t> outputs = run_words(machine_, offsets, inputs, 1, monitor);
    py::list output_words;
    for (size_t word = 0; word + 1 < offsets.size(); ++word) {
      check_signals(word);
      const auto begin = outputs.begin() + offsets[word];
      const auto end = std::find(begin, outputs.begin() + offsets[word + 1], kNoTransition);
      output_words.append(decode_outputs({begin, end}));
    }
    return output_words;
  }

 private:
  // The output word of a Moore machine begins with the output of its initial state.
  py::list decode_outputs(View<int32_t> codes) const {
    const bool is_moore_machine = !machine_.state_outputs.empty();
    py::list symbols(is_moore_machine + codes.size());
    size_t index = 0;
    if (is_moore_machine) symbols[index++] = output_symbols_[machine_.get_state_output(machine_.initial_state)];
    for (const int32_t code : codes) {
      PyList_SET_ITEM(symbols.ptr(), index++, Py_NewRef(PyList_GET_ITEM(output_symbols_.ptr(), code)));
    }
    return symbols;
  }

  py::object table_;
  MachineView machine_;
  py::dict input_codes_;
  py::list output_symbols_;
};

void bind_machines(py::module_& module) {
  py::class_<WordRunner>(module, "WordRunner")
      .def(py::init<py::object, py::dict, py::list>())
      .def("run_words", &WordRunner::compute_outputs);
  module.def("find_reachable_states", [](py::handle table) {
    Submachine result =
        run_on_machine(table, [](const MachineView& machine, Monitor&) { return extract_reachable_part(machine); });
    return to_arrays(result.original_states, result.targets);
  });
  module.def("minimize_machine", [](py::handle table, int n_threads) {
    Submachine result = run_on_machine(table, [&](const MachineView& machine, Monitor& monitor) {
      return minimize_machine(machine, n_threads, monitor);
    });
    return to_arrays(result.original_states, result.targets);
  });
  module.def("find_equivalent_states", [](py::handle table) {
    EquivalenceClasses classes = run_on_machine(table, [](const MachineView& machine, Monitor& monitor) {
      return find_equivalence_classes(machine, 1, monitor);
    });
    return to_arrays(classes.class_by_state, classes.representatives);
  });
  module.def("find_live_states", [](py::handle table) {
    return to_array(
        run_on_machine(table, [](const MachineView& machine, Monitor&) { return find_live_states(machine); }));
  });
  module.def("run_words",
             [](py::handle table, const Array<int64_t>& offsets, const Array<int32_t>& inputs, int n_threads) {
               return to_array(run_on_machine(table, [&](const MachineView& machine, Monitor& monitor) {
                 return run_words(machine, make_view(offsets), make_view(inputs), n_threads, monitor);
               }));
             });
  module.def("build_machine_product", [](py::handle first_table, py::handle second_table,
                                         const Array<int32_t>& cascade_inputs, int64_t max_states) {
    const MachineView second = make_machine_view(second_table);
    MachineProduct product = run_on_machine(first_table, [&](const MachineView& first, Monitor& monitor) {
      return build_machine_product(first, second, make_view(cascade_inputs), max_states, monitor);
    });
    return to_arrays(product.first_states, product.second_states, product.targets);
  });
  module.def("find_shortest_counterexample", [](py::handle first_table, py::handle second_table) {
    const MachineView second = make_machine_view(second_table);
    return run_on_machine(first_table, [&](const MachineView& first, Monitor& monitor) {
      return find_shortest_counterexample(first, second, monitor);
    });
  });
}

Automaton create_automaton(py::handle python_edges, const Array<int32_t>& group_array, bool is_layered,
                           bool reads_rewards) {
  Edges edges{.sources = copy_field<int32_t>(python_edges, "sources"),
              .actions = copy_field<int32_t>(python_edges, "actions"),
              .rewards = copy_field<int32_t>(python_edges, "rewards"),
              .observations = copy_field<int32_t>(python_edges, "observations"),
              .targets = copy_field<int32_t>(python_edges, "targets"),
              .visits = copy_field<int64_t>(python_edges, "visits")};
  std::vector<int32_t> groups(group_array.data(), group_array.data() + group_array.size());
  return run_with_monitor([&](Monitor& monitor) {
    return Automaton(std::move(edges), std::move(groups), is_layered, reads_rewards, monitor);
  });
}

using CodeArray = py::array_t<int32_t, py::array::c_style | py::array::forcecast>;

Array<int32_t> compute_targets(const Automaton& automaton, const CodeArray& states, const CodeArray& actions,
                               const CodeArray& rewards, const CodeArray& observations) {
  const int64_t n_steps = states.size();
  if (actions.size() != n_steps || rewards.size() != n_steps || observations.size() != n_steps) {
    throw py::value_error("states, actions, rewards and observations must have the same size");
  }
  return to_array(run_with_monitor([&](Monitor& monitor) {
    std::vector<int32_t> targets(n_steps);
    for (int64_t i = 0; i < n_steps; ++i) {
      if (i % 65536 == 0) monitor.check_interrupt();
      const Automaton::Transition transition =
          automaton.get_transition(states.data()[i], actions.data()[i], rewards.data()[i], observations.data()[i]);
      targets[i] = transition.target;
    }
    return targets;
  }));
}

}  // namespace

MachineView make_machine_view(py::handle table) {
  const auto targets = table.attr("targets").cast<py::array>();
  const View<int64_t> offsets = get_field<int64_t>(table, "offsets");
  return {.n_states = static_cast<int32_t>(offsets.empty() ? targets.shape(0) : length(offsets) - 1),
          .n_inputs = static_cast<int32_t>(offsets.empty() ? targets.shape(1) : 0),
          .initial_state = table.attr("start").cast<int32_t>(),
          .targets = get_field<int32_t>(table, "targets"),
          .edge_outputs = get_field<int32_t>(table, "edge_outputs"),
          .state_outputs = get_field<int32_t>(table, "state_outputs"),
          .offsets = offsets};
}

py::dict make_edges_dict(Edges&& edges) {
  using namespace py::literals;
  return py::dict("sources"_a = to_array(std::move(edges.sources)), "actions"_a = to_array(std::move(edges.actions)),
                  "rewards"_a = to_array(std::move(edges.rewards)),
                  "observations"_a = to_array(std::move(edges.observations)),
                  "targets"_a = to_array(std::move(edges.targets)), "visits"_a = to_array(std::move(edges.visits)));
}

void bind_automata(py::module_& module) {
  bind_machines(module);
  py::class_<Automaton>(module, "TransitionFunction")
      .def(py::init(&create_automaton))
      .def("step",
           [](const Automaton& automaton, int32_t state, int32_t action, int32_t reward, int32_t observation) {
             const Automaton::Transition transition = automaton.get_transition(state, action, reward, observation);
             return std::pair(transition.target, transition.is_logged);
           })
      .def("get_targets", &compute_targets);
}

}  // namespace markovrep::bindings
