"""`summary` shows the hand calculation at once, and Keras's counts when Keras has loaded."""

import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from nnlab.cli.output import Cell, console, mark, print_json, say, table
from nnlab.config.expectations import Claim, show
from nnlab.config.open_lengths import STAND_IN
from nnlab.console import byte_size, notice, printable
from nnlab.errors import KeyPath, NnlabError, counted
from nnlab.model.plan import walk
from nnlab.teaching.summary import Summary
from nnlab.workflows.summary import confirm, load_network, work_out


def _expected(claims: dict[KeyPath, Claim], path: KeyPath) -> tuple[str, bool]:
    labels = {"shape": "", "params": "", "receptive_field": "field "}
    stated = [claims[*path, "expect", key] for key in labels if (*path, "expect", key) in claims]
    text = "; ".join(labels[str(one.path[-1])] + show(one.expected) for one in stated if one.expected is not None)
    return text, not any(claim.is_wrong for claim in stated)


def summary_rows(summary: Summary) -> Iterator[list[Cell]]:
    def checks(path: KeyPath, keras_count: int | None, keras_agrees: bool) -> list[Cell]:
        expected, is_right = _expected(summary.claims, path)
        verdict = mark(is_right and keras_agrees) if keras_count is not None or expected else ""
        return [(expected, "" if is_right else "red"), "…" if keras_count is None else f"{keras_count:,}", verdict]

    yield [("input", "dim"), show(summary.input_shape), "", "", "", ""]
    for node in walk(summary.plan.nodes):
        count = summary.keras_layers[node.path][1] if summary.keras_layers else None
        title = f"{'  ' * node.depth}{node.number} {node.title}"
        yield [
            title,
            show(summary.shape_of(node)),
            node.arithmetic,
            *checks(node.path, count, summary.keras_agrees(node)),
        ]
    total = summary.plan.params
    total_checks = checks(("model",), summary.keras_params, summary.keras_params in (None, total))
    yield [("total", "bold"), "", (f"{total:,}", "bold"), *total_checks]


def summary_totals(summary: Summary) -> str:
    plan, batch_size = summary.plan, summary.file.config.train.batch_size
    lines = []
    if fixed := plan.params - plan.trainable_params:
        statistics = sum(node.stats.statistics for node in walk(plan.nodes))
        counts = {"frozen": fixed - statistics, "statistics": statistics}
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
        lines.append(f"Trainable      {plan.trainable_params:,}; non-trainable {fixed:,} ({kinds})")
    lines += [
        f"Multiply-adds  {plan.multiply_adds:,} per example",
        f"Memory         {byte_size(plan.weight_bytes)} of weights; about {byte_size(summary.training_bytes)} to train",
    ]
    if (folds := summary.file.config.train.folds) > 1:
        lines.append(f"Ensemble       {folds} such networks, one for each fold")
    if summary.iterations:
        reason = f"{summary.train_examples:,} examples in batches of {batch_size:,}"
        lines.append(f"Iterations     {summary.iterations:,} per epoch ({reason})")
    if summary.has_stand_in:
        lines.append(f"Open length    None is any length. Costs and sizes are worked out for a stand-in of {STAND_IN}.")
    return "\n".join([*lines, *(f"Remark         {remark}" for remark in summary.remarks)])


def _sizes(summary: Summary) -> Table:
    rows = []
    for node in walk(summary.plan.nodes):
        field = summary.receptive_field(node)
        title = f"{'  ' * node.depth}{node.number} {node.title}"
        rows.append([title, show(summary.shape_of(node)), node.stats.size_formula, show(field) if field else ""])
    return table(["Layer", "Output", "Size", "Receptive field"], rows, "lllr")


def _grid(headers: list[str], rows: list[list[Cell]], align: str, with_keras: bool, totals: int = 0) -> Table:
    """Each row ends with Keras's count and the mark. They share a column, so that the CNN fits 80 characters."""

    def ending(count: Cell, verdict: Cell) -> Cell:
        sign, style = (verdict, "") if isinstance(verdict, str) else verdict
        return (f"{count} {sign}".strip() if with_keras else sign, style)

    merged = ([*row[:-2], ending(*row[-2:])] for row in rows)
    return table([*headers, "Keras" if with_keras else ""], merged, f"{align}r", totals)


def _detail(summary: Summary, with_keras: bool, with_sizes: bool = False) -> Group:
    headers = ["Layer", "Output", "Parameters", "Expected"]
    grid = _grid(headers, list(summary_rows(summary)), "llrr", with_keras, totals=1)
    sizes: list[Table | Text] = [_sizes(summary), Text()] if with_sizes else []
    return Group(Text(printable(summary.file.name), "bold"), grid, Text(), *sizes, Text(summary_totals(summary)))


def summary_text(summary: Summary) -> str:
    text = io.StringIO()
    Console(file=text, width=10_000, force_jupyter=False).print(_detail(summary, with_keras=True))
    return "\n".join([text.getvalue().rstrip(), *(f"✗ {mismatch}" for mismatch in summary.mismatches)])


def _show_then_confirm(draw: Callable[[bool], Group | Table], ask_keras: Callable[[], None]) -> bool:
    """Prints the table and asks Keras. Returns whether Keras's column could be filled in on the screen."""
    screen = console()
    if screen.is_terminal and len(screen.render_lines(draw(True))) < screen.height - 1:
        from rich.live import Live

        with Live(draw(True), console=screen, auto_refresh=False, redirect_stderr=False) as live:
            ask_keras()
            live.update(draw(True))
        return True
    screen.print(draw(False))
    ask_keras()
    return False


def show_one(summary: Summary, as_json: bool, with_sizes: bool = False) -> int:
    def ask_keras() -> None:
        nonlocal summary
        summary = confirm(summary)

    if as_json:
        ask_keras()
        print_json([summary.as_json()])
    else:
        is_filled_in = _show_then_confirm(lambda with_keras: _detail(summary, with_keras, with_sizes), ask_keras)
        if not is_filled_in and summary.keras_layers:
            plan = summary.plan
            counts = " + ".join(f"{summary.keras_layers[node.path][1]:,}" for node in plan.nodes)
            agrees = summary.keras_params == plan.params and all(map(summary.keras_agrees, walk(plan.nodes)))
            say(f"Keras counts   {counts} = {summary.keras_params:,} {mark(agrees)[0]}")
        for mismatch in summary.mismatches:
            say(f"✗ {mismatch}", fg="red")
    return int(bool(summary.mismatches))


def _row(name: str, result: Summary | NnlabError) -> list[Cell]:
    if isinstance(result, NnlabError):
        return [name, ("cannot be read", "red"), "", "", "", "", mark(False)]
    expected, _ = _expected(result.claims, ("model",))
    shapes = f"{show(result.input_shape)} → {show(result.shape_of(result.plan.nodes[-1]))}"
    keras_count = "…" if result.keras_params is None else f"{result.keras_params:,}"
    layers = str(len(list(walk(result.plan.nodes))))
    return [name, shapes, layers, f"{result.plan.params:,}", expected, keras_count, mark(not result.mismatches)]


def show_many(names: Sequence[str], overrides: Sequence[str], as_json: bool) -> int:
    def attempt(name: str) -> tuple[str, Summary | NnlabError]:
        try:
            summary = work_out(load_network(name, overrides))
        except NnlabError as error:
            return Path(name).stem, error
        return summary.file.name, summary

    def ask_keras() -> None:
        results[:] = [(name, confirm(result) if isinstance(result, Summary) else result) for name, result in results]

    def draw(with_keras: bool) -> Table:
        headers = ["Config", "Input → output", "Layers", "Parameters", "Expected"]
        return _grid(headers, [_row(*result) for result in results], "llrrr", with_keras)

    results = [attempt(name) for name in names]
    if as_json:
        ask_keras()
        broken: dict[str, object] = {"params": None, "ok": False, "layers": []}
        print_json(
            result.as_json() if isinstance(result, Summary) else {"name": name, **broken, "error": str(result)}
            for name, result in results
        )
    else:
        _show_then_confirm(draw, ask_keras)
    summaries = [result for _, result in results if isinstance(result, Summary)]
    errors = [result for _, result in results if isinstance(result, NnlabError)]
    mismatches = [mismatch for summary in summaries for mismatch in summary.mismatches]
    if not as_json:
        agreeing = sum(not summary.mismatches for summary in summaries)
        say(f"\nExpectation, formula and Keras agree on {agreeing} of {counted(len(results), 'config')}.")
        for mismatch in mismatches:
            say(f"✗ {mismatch}", fg="red")
    for error in errors:
        notice(str(error))
    return max([int(bool(mismatches)), *(error.exit_status for error in errors)])
