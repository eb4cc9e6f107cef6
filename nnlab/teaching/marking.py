"""Marks each answer on a paper by itself, against the teacher's key or against the paper's own network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import ValidationError

from nnlab.config.expectations import Claim
from nnlab.errors import InputError, KeyPath, dotted, quoted
from nnlab.model.layers.base import show_shape
from nnlab.model.layers.expect import Expect, is_blank
from nnlab.model.plan import Plan, make_plan, walk
from nnlab.teaching.carrying import carried_forward
from nnlab.teaching.exercise import Paper, questions, read_paper
from nnlab.teaching.summary import Summary

Verdict = Literal["right", "carried", "wrong", "unreadable", "missing"]


@dataclass(frozen=True)
class Answer:
    path: KeyPath
    title: str
    """This names the layer, or the total."""
    written: str
    verdict: Verdict
    note: str = ""

    @property
    def earns_mark(self) -> bool:
        return self.verdict in ("right", "carried")


@dataclass(frozen=True)
class Marks:
    name: str
    questions: int
    answers: tuple[Answer, ...] = ()
    fault: str | None = None
    """This says why the file earns nothing: it cannot be read, or its network is not the key's."""

    def _notes(self, *verdicts: Verdict) -> list[str]:
        return [f"{dotted(answer.path)}: {answer.note}" for answer in self.answers if answer.verdict in verdicts]

    @property
    def right(self) -> int:
        return sum(answer.earns_mark for answer in self.answers)

    @property
    def wrong(self) -> list[str]:
        return self._notes("wrong", "unreadable")

    @property
    def carried(self) -> list[str]:
        return self._notes("carried")

    @property
    def missing(self) -> list[str]:
        return [dotted(answer.path) for answer in self.answers if answer.verdict == "missing"]

    @property
    def ok(self) -> bool:
        return not self.fault and self.right == self.questions

    def as_json(self) -> dict[str, Any]:
        keys = ("name", "questions", "right", "ok", "wrong", "carried", "missing", "fault")
        answers = [
            {"question": dotted(one.path), "written": one.written, "verdict": one.verdict} for one in self.answers
        ]
        return {key: getattr(self, key) for key in keys} | {"answers": answers}


def _as_text(given: Any) -> str:
    return f"[{', '.join(map(str, given))}]" if isinstance(given, list) else str(given)


def _stated(claim: Claim, given: Any) -> Claim:
    """Returns the claim with the student's answer, or with none if that is blank or cannot be read."""
    question = str(claim.path[-1])
    try:
        return replace(claim, written=getattr(Expect.model_validate({question: given}), question))
    except ValidationError:
        return replace(claim, written=None)


def _judge(claim: Claim, given: Any, follows: bool, reveals: bool) -> tuple[Verdict, str]:
    if is_blank(given):
        return "missing", ""
    if claim.written is None:
        kind = "a whole number" if isinstance(claim.actual, int) else "a shape"
        return "unreadable", f"you wrote {quoted(_as_text(given))}, which cannot be read as {kind}."
    if not claim.is_wrong:
        return "right", ""
    if follows:
        return "carried", f"you wrote {claim.stated}, which follows from your earlier answers and earns its mark."
    return "wrong", f"you wrote {claim.stated}, {f'but it is {claim.working}' if reveals else 'which is wrong'}."


def _answers(given: Mapping[KeyPath, Any], key: Summary, asked: Sequence[KeyPath], reveals: bool) -> tuple[Answer, ...]:
    stated = [_stated(key.claims[path], given.get(path)) for path in asked]
    carried = carried_forward(key.plan, {one.path: one.expected for one in stated if one.expected is not None})
    titles = {node.path: f"{node.number} {node.title}" for node in walk(key.plan.nodes)}
    answers = []
    for claim in stated:
        path, written = claim.path, given.get(claim.path)
        verdict, note = _judge(claim, written, path in carried and claim.agrees_with(carried[path]), reveals)
        text = "" if verdict == "missing" else _as_text(written)
        answers.append(Answer(path, titles.get(path[:-2], "total"), text, verdict, note))
    return tuple(answers)


def _settings(plan: Plan) -> dict[KeyPath, Any]:
    apart = {"expect", "name", "layers", "branches", "shortcut"}
    return {node.path: node.layer.model_dump(exclude=apart) for node in walk(plan.nodes)}


def _change(plan: Plan, key: Plan) -> str | None:
    if plan.input_shape != key.input_shape:
        return f"its input is {show_shape(plan.input_shape)}"
    ours, theirs = _settings(plan), _settings(key)
    return next((f"{dotted(path)} differs" for path in theirs | ours if ours.get(path) != theirs.get(path)), None)


def mark(name: str, key: Summary) -> Marks:
    """Marks a paper for the teacher, with the true value beside each wrong answer."""
    asked = questions(key)
    try:
        paper = read_paper(name)
        model = paper.file.config.model
        with paper.file.locating():
            plan = make_plan(model.layers, model.input or key.plan.input_shape)
    except InputError as error:
        return Marks(name, len(asked), fault=str(error))
    if change := _change(plan, key.plan):
        return Marks(name, len(asked), fault=f"the network was changed: {change}")
    return Marks(name, len(asked), _answers(paper.answers, key, asked, reveals=True))


def check(paper: Paper, network: Summary) -> Marks:
    """Marks a paper for its student, against its own network. The result holds no true value."""
    asked = [path for path in network.claims if path in paper.answers] or questions(network)
    return Marks(paper.file.name, len(asked), _answers(paper.answers, network, asked, reveals=False))
