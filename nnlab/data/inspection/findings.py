"""The checks run in one order, and a setting in the config always wins over what they would find."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product

from nnlab.config.sections import Data
from nnlab.data.inspection.ids import ID_RULES
from nnlab.data.inspection.leaks import find_leaks
from nnlab.data.inspection.sample import Column
from nnlab.data.inspection.subjects import find_subject
from nnlab.data.inspection.time import effect_of_time, find_time, moments, passing_parts
from nnlab.preprocessing.raw import SplitRule, name_key


@dataclass(frozen=True)
class Findings:
    rule: SplitRule
    left_out: dict[str, str]


def _find_rule(columns: Sequence[Column], inputs: Collection[str], targets: Sequence[Column], data: Data) -> SplitRule:
    # Whoever names a column for one kind of split has chosen that kind.
    if data.time_columns or data.group_column:
        return SplitRule(time=data.time_columns, group=data.group_column)
    time = [] if data.time else find_time(columns)
    # A table's only input is a key to look the target up by, not a subject.
    candidates = [one for one in columns if one not in time and list(inputs) != [one.name]]
    subject = None if data.group else find_subject(candidates, targets)
    # With both, the harder test holds out whichever tells more about the target.
    if time and subject and effect_of_time(moments(time), subject.column, targets) > subject.effect:
        subject = None
    return SplitRule(time=tuple(one.name for one in time), group=subject.column.name if subject else None)


def inspect_table(
    columns: Sequence[Column], inputs: Collection[str], targets: Sequence[Column], data: Data
) -> Findings:
    """`columns` are all but the targets. Of these, the `inputs` would be learnt from."""
    stated = set(map(name_key, data.columns))
    doubtful = [one for one in columns if one.name in inputs and name_key(one.name) not in stated]
    leaks = find_leaks([one for one in columns if one.name in inputs], targets)
    rule = _find_rule([one for one in columns if one.name not in leaks], inputs, targets, data)

    left_out = {}
    for column, id_rule in product(doubtful, ID_RULES):
        if len(inputs) > 1 and column.name not in left_out and (reason := id_rule(column)):
            left_out[column.name] = reason
    if set(inputs) - set(rule.time) - set(left_out):
        left_out |= passing_parts([one for one in doubtful if one.name in rule.time and one.is_whole], targets)
    for column in columns:
        if column.name == rule.group and column.name in inputs and column.is_label:
            left_out[column.name] = "it is the subject's id"
    # Where nothing else is left to learn from, the table is an exercise in learning the target's formula.
    if set(inputs) - set(left_out) - set(leaks):
        removable = {one.name for one in doubtful} - set(rule.time)
        left_out = {name: reason for name, reason in leaks.items() if name in removable} | left_out
    return Findings(rule, left_out)
