"""Self-contained HTML report of a `Result`, without external files, network requests or scripts."""

from os import PathLike

from markovrep.offline.diagnostics.states import Prediction, State, format_observations, select_most_visited
from markovrep.offline.result import Result
from markovrep.offline.value import LOW_COVERAGE_THRESHOLD, format_history
from markovrep.reports import charts
from markovrep.reports.automaton_svg import get_action_color, render_automaton
from markovrep.reports.markup import Markup, join_markup, render_tag
from markovrep.support.atomic_files import open_atomic_writer

MAX_STATE_ROWS = 1000
MAX_PREDICTIONS_PER_STATE = 8
MIN_TERMINATION_PROBABILITY = 0.005  # a smaller one would be printed as 0%
PAGE_STYLESHEET = """
body{font:15px/1.5 system-ui,sans-serif;color:#1a1a24;background:#fff;max-width:1100px;margin:2em auto;padding:0 1em}
h1{font-size:1.6em;margin-bottom:0}h2{font-size:1.2em;margin-top:2em;border-bottom:1px solid #ddd}
table{border-collapse:collapse}th,td{text-align:left;vertical-align:top;padding:.3em .9em .3em 0}
.states{width:100%;font-size:13px}.states tr{border-top:1px solid #e3e3e8}.states tr:target{background:#fff6cc}
.states th{position:sticky;top:0;background:#fff}
.states td{overflow-wrap:anywhere}.states td:nth-child(-n+2){white-space:nowrap}
.drawing{overflow-x:auto;border:1px solid #e3e3e8}.drawing svg{display:block;margin:auto}
.charts svg{max-width:100%;height:auto;margin:1em 2em 0 0}
.badge{padding:.1em .5em;border-radius:.8em;margin-right:.3em}.muted{color:#556}.log{white-space:pre-line}
"""


def write_report(result: Result, path: str | PathLike[str]) -> None:
    head = render_tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        render_tag("title", "markovrep report"),
        render_tag("style", Markup(PAGE_STYLESHEET)),
    )
    body = render_tag(
        "body",
        render_tag("h1", "What the log says to do"),
        render_tag("p", result.log, class_="muted log"),
        render_tag("h2", f"Estimated {result.objective}"),
        _render_summary(result),
        render_tag("div", charts.render_interval_chart(result.value.get_labeled_estimates()), class_="charts"),
        render_tag("h2", "The automaton"),
        _render_automaton_section(result, link_states=True),
        _render_learning_curve_section(result),
        render_tag("h2", "States"),
        _render_state_table(result),
    )
    page = render_tag("html", head, body, lang="en")
    with open_atomic_writer(path) as file:
        file.write(f"<!doctype html>\n{page}\n".encode())


def render_notebook_html(result: Result) -> Markup:
    return render_tag(
        "div",
        render_tag("b", f"Estimated {result.objective}"),
        _render_summary(result),
        _render_automaton_section(result, link_states=False),
    )


def _render_summary(result: Result) -> Markup:
    rows = [
        render_tag("tr", render_tag("th", name), render_tag("td", estimate))
        for name, estimate in result.value.get_labeled_estimates().items()
    ]
    conclusions = [render_tag("li", sentence) for sentence in result.findings()]
    return join_markup([render_tag("table", rows), render_tag("ul", conclusions)])


def _render_automaton_section(result: Result, *, link_states: bool) -> Markup:
    caption = (
        "A circle is a state, with its number and any observation that it stands for. An arrow reads the next "
        "observation, after the action and reward where these matter. Point at a state to see its arrows. "
        "Colours give the policy's usual action: "
    )
    actions = dict.fromkeys(state.actions[0] for state in result.states if state.actions)
    legend = [_render_action_badge(result, action) for action in actions]
    diagram = render_automaton(result.automaton, result.states, link_states=link_states)
    return join_markup([render_tag("p", caption, legend, class_="muted"), render_tag("div", diagram, class_="drawing")])


def _render_learning_curve_section(result: Result) -> list[Markup]:
    if not result.has_log:
        return []
    curve = result.learning_curve
    points = curve.points
    elements = [render_tag("h2", "Would more data help?"), render_tag("p", curve)]
    if points and result.likelihood.n_steps:
        elements.append(render_tag("p", result.likelihood))
    if len(points) > 1:
        sample_sizes = [point.n_steps for point in points]
        values = {"policy": [point.value for point in points], "the log": [result.value.logged.mean] * len(points)}
        likelihoods = {
            "learned memory": [point.likelihood.with_memory for point in points],
            "no memory": [point.likelihood.without_memory for point in points],
        }
        line_charts = [charts.render_line_chart("Return, by the model of the whole log", sample_sizes, values)]
        if result.likelihood.n_steps:
            line_charts.append(charts.render_line_chart("Held-out log-likelihood per step", sample_sizes, likelihoods))
        elements.append(render_tag("div", line_charts, class_="charts"))
    return elements


def _render_state_table(result: Result) -> Markup:
    states = select_most_visited(result.states, MAX_STATE_ROWS)
    column_names = ("State", "Visits", "Last observation", "Shortest histories", "Action", "What follows each action")
    header = render_tag("tr", [render_tag("th", name) for name in column_names])
    rows = [
        render_tag(
            "tr",
            render_tag("td", state.number),
            render_tag("td", f"{state.visits:,}"),
            render_tag("td", format_observations(state)),
            render_tag("td", [render_tag("div", format_history(history)) for history in state.histories]),
            render_tag("td", [_render_action_badge(result, action) for action in state.actions]),
            render_tag("td", _render_predictions(state)),
            id=f"state-{state.number}",
        )
        for state in states
    ]
    caption = (
        "A history lists observations, with the action between two of them in an arrow. A state has several actions "
        "where the number of steps left matters. "
        f"Grey predictions rest on fewer than {LOW_COVERAGE_THRESHOLD} logged steps."
    )
    if len(states) < len(result.states):
        caption += f" These are the {len(states):,} most visited of {len(result.states):,} states."
    return join_markup([render_tag("p", caption, class_="muted"), render_tag("table", header, rows, class_="states")])


def _render_predictions(state: State) -> list[Markup]:
    """Render the predictions for the policy's actions first, and then by decreasing sample count."""
    predictions = sorted(
        state.predictions, key=lambda prediction: (prediction.action not in state.actions, -prediction.n_logged)
    )
    elements = [_render_prediction(prediction) for prediction in predictions[:MAX_PREDICTIONS_PER_STATE]]
    omitted_count = len(predictions) - len(elements)
    if omitted_count:
        elements.append(render_tag("div", f"and {omitted_count} more", class_="muted"))
    return elements


def _render_prediction(prediction: Prediction) -> Markup:
    outcomes = [
        f"{observation} {probability:.0%}"
        for observation, probability in prediction.observations
        if observation is not None
    ]
    if prediction.termination >= MIN_TERMINATION_PROBABILITY:
        outcomes.append(f"the end {prediction.termination:.0%}")
    text = f" ({prediction.n_logged:,} logged): reward {prediction.reward:z.3g}"
    if outcomes:
        text += f", then {'; '.join(outcomes)}"
    css_class = "muted" if prediction.n_logged < LOW_COVERAGE_THRESHOLD else ""
    return render_tag("div", render_tag("b", prediction.action), text, class_=css_class)


def _render_action_badge(result: Result, action: object) -> Markup:
    color = get_action_color(result.automaton, action)
    return join_markup([render_tag("span", action, class_="badge", style=f"background:{color}"), " "])
