"""The checks run in one order, and a setting in the config always wins over what they would find."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from nnlab.config.sections import Data
from nnlab.data.inspection.ids import ID_RULES
from nnlab.data.inspection.leaks import find_leaks
from nnlab.data.inspection.sample import Column
from nnlab.data.inspection.subjects import Subject, find_subject, has_telling_name, lies_within
from nnlab.data.inspection.time import effect_of_time, find_time, moments, passing_parts
from nnlab.preprocessing.examples import row_hashes
from nnlab.preprocessing.raw import SplitRule, name_key

_SEARCHED_AT_EACH_END, _MOST_COMPARED = 150, 500


@dataclass(frozen=True)
class Findings:
    rule: SplitRule
    left_out: dict[str, str]


def _without_copies(columns: Sequence[Column], targets: Sequence[Column]) -> tuple[list[Column], list[Column]]:
    """In a file that holds its rows twice, every value would seem to be a subject's, and no counter would count."""
    keys = row_hashes(np.column_stack([one.codes for one in [*columns[:_MOST_COMPARED], *targets]]))
    rows = np.sort(np.unique(keys, return_index=True)[1])
    if len(rows) == len(keys):
        return list(columns), list(targets)
    own_columns, own_targets = ([replace(one, values=one.values[rows]) for one in some] for some in (columns, targets))
    return own_columns, own_targets


def _find_subject(columns: Sequence[Column], targets: Sequence[Column]) -> Subject | None:
    found = find_subject(*_without_copies(columns, targets))
    if found is None:
        return find_subject(list(filter(has_telling_name, columns)), targets)
    return replace(found, column=next(one for one in columns if one.name == found.column.name))


def _find_rule(columns: Sequence[Column], inputs: Collection[str], targets: Sequence[Column], data: Data) -> SplitRule:
    # Whoever names a column for one kind of split has chosen that kind.
    if data.time_columns or data.group_column:
        return SplitRule(time=data.time_columns, group=data.group_column)
    time = [] if data.time else find_time(columns, targets)
    # A table's only input is a key to look the target up by, not a subject.
    candidates = [one for one in columns if one not in time and (len(inputs) > 1 or one.name not in inputs)]
    # The thousands of columns in the middle of a wide table are measurements.
    middle = set(candidates[_SEARCHED_AT_EACH_END:-_SEARCHED_AT_EACH_END])
    candidates = [one for one in candidates if one not in middle or not one.is_ordered or has_telling_name(one)]
    subject = None if data.group else _find_subject(candidates, targets)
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
    single_columns, single_targets = _without_copies(columns, targets)
    doubtful_names = {one.name for one in doubtful}
    suspects = [one for one in single_columns if one.name in doubtful_names and len(inputs) > 1]
    for column, id_rule in product(suspects, ID_RULES):
        if column.name not in left_out and (reason := id_rule(column, single_targets[0])):
            left_out[column.name] = reason
    if set(inputs) - set(rule.time) - set(left_out):
        left_out |= passing_parts([one for one in doubtful if one.name in rule.time and one.is_whole], targets)
    for group in (one for one in columns if one.name == rule.group and (one.is_label or has_telling_name(one))):
        aliases = [one for one in doubtful if (has_telling_name(one) or not one.is_ordered) and lies_within(one, group)]
        left_out |= {one.name: "it only tells which subject a row is of" for one in aliases}
        if group.name in inputs:
            left_out[group.name] = "it is the subject's id"
    # Where nothing else is left to learn from, the table is an exercise in learning the target's formula.
    if set(inputs) - set(left_out) - set(leaks):
        removable = doubtful_names - set(rule.time)
        left_out = {name: reason for name, reason in leaks.items() if name in removable} | left_out
    return Findings(rule, left_out)
