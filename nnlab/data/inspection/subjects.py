"""A subject is a patient, a customer or a machine that has several rows. A model can learn to recognize it.

An id differs from a measurement in that its order means nothing. Rows with the same id are alike, but rows with the
next id are not, whereas two diamonds of 0.50 carats are no more alike than one of 0.50 and one of 0.51.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnlab.data.inspection.sample import Column

_SUBJECT_WORDS = {
    "subject", "subj", "patient", "participant", "person", "individual", "respondent", "speaker", "user", "customer",
    "client", "student", "employee", "household", "animal", "pid", "uid", "mrn",
}  # fmt: skip
_ID_WORDS = {"id", "uuid", "identifier"}
_NEUTRAL_WORDS = {"no", "nr", "num", "number", "code", "name", "key"}
# The same places, kinds and hours come up again in real use, so they are inputs.
_CATEGORY_WORDS = {
    "city", "town", "country", "state", "region", "district", "neighborhood", "neighbourhood", "zip", "zipcode",
    "postcode", "product", "brand", "make", "model", "category", "type", "store", "shop", "hour", "day", "week",
    "month", "year",
}  # fmt: skip
_FEWEST_SUBJECTS, _MANY_SUBJECTS = 3, 15
_FEWEST_PAIRS = 10
_LARGEST_SHARE = 0.25
_MOST_UNEVEN = 10
_CONSTANT = 0.02
_MOST_COMPARED_COLUMNS = 100


@dataclass(frozen=True)
class Subject:
    column: Column
    effect: float
    """Knowing the subject explains this share of the target's variation."""


class _Pairs:
    """Rows are paired with another row of the same value, and with a row of the next value."""

    def __init__(self, key: Column) -> None:
        shuffled = np.random.RandomState(0).permutation(np.flatnonzero(key.is_present))
        rows = shuffled[np.argsort(key.codes[shuffled], kind="stable")]
        codes, starts = key.codes[rows], np.cumsum(key.counts) - key.counts
        is_same = codes[1:] == codes[:-1]
        self.same = rows[1:][is_same], rows[:-1][is_same]
        following = np.where(codes + 1 < len(key.counts), codes + 1, codes - 1)
        self._next = rows, rows[starts[following] + np.arange(len(rows)) % key.counts[following]]
        self._is_ordered = key.is_ordered

    def likeness(self, other: Column) -> float:
        """Returns the share of the other column's variation that belongs to the exact value of the key."""
        between = min(other.difference(*self._next), 1) if self._is_ordered else 1
        return between - other.difference(*self.same)


def _is_numbering(key: Column) -> bool:
    """The values count 1, 2, 3…, and each has one unbroken run of rows."""
    is_dense = key.is_whole and bool((np.diff(key.distinct) == 1).all())
    return is_dense and np.count_nonzero(np.diff(key.present)) == len(key.distinct) - 1


def _is_panel(key: Column, pairs: _Pairs, others: Sequence[Column]) -> bool:
    """Each value has an attribute of its own, and one row for each of a few occasions, such as visits."""
    if not key.is_label or np.median(key.counts) < 3:
        return False
    most = min(len(key.distinct), 2 * key.counts.max())
    few = [other for other in others[:_MOST_COMPARED_COLUMNS] if 1 < len(other.distinct) < most]
    are_equal = [other.codes[pairs.same[0]] == other.codes[pairs.same[1]] for other in few]
    return any(equal.all() for equal in are_equal) and any(not equal.any() for equal in are_equal)


def _is_named(key: Column) -> bool:
    return bool(key.words & _SUBJECT_WORDS) and key.words <= _SUBJECT_WORDS | _ID_WORDS | _NEUTRAL_WORDS


def has_telling_name(key: Column) -> bool:
    return _is_named(key) or bool(key.words & _ID_WORDS)


def _name_settles_it(key: Column, effect: float, own_effect: float) -> bool:
    count = len(key.distinct)
    if key.words & _ID_WORDS:
        return _is_named(key) or (count >= 10 and (count > 50 or effect > 0.2))
    # "subject" may be a school subject, and "num_customer" a count that the target follows smoothly.
    is_measurement = key.is_ordered and own_effect < effect / 5 and 0.2 < effect < 1 - _CONSTANT
    return _is_named(key) and (count >= _MANY_SUBJECTS or _is_numbering(key)) and not is_measurement


def _as_subject(key: Column, others: Sequence[Column], targets: Sequence[Column]) -> Subject | None:
    count = len(key.distinct)
    # One common value, such as a balance of 0, is no sign of subjects.
    repeats = len(key.present) - count - (key.counts.max(initial=1) - 1)
    if key.is_date or count < _FEWEST_SUBJECTS or repeats < _FEWEST_PAIRS or 2 * len(key.present) < len(key.values):
        return None
    pairs = _Pairs(key)
    effect = max(1 - target.difference(*pairs.same) for target in targets)
    own_effect = max(map(pairs.likeness, targets))
    found = Subject(key, effect)
    is_category = bool(key.words & _CATEGORY_WORDS) and not _is_named(key)
    if not is_category and _name_settles_it(key, effect, own_effect):
        return found
    are_many_and_small = count >= _MANY_SUBJECTS and key.counts.max() <= _LARGEST_SHARE * len(key.present)
    if are_many_and_small and not is_category and _is_panel(key, pairs, others):
        return found
    # Without a name to go by, the target must follow the key by clearly more than chance.
    if effect < max(0.15, 4 / np.sqrt(repeats)) or repeats < min(0.15 * len(key.present), 500):
        return None

    others = [other for other in others if other is not key and len(other.distinct) > 1][:_MOST_COMPARED_COLUMNS]
    likeness = np.array([pairs.likeness(other) for other in others] or [0])
    is_constant = np.array([other.difference(*pairs.same) < _CONSTANT for other in others] or [False])
    is_numbering, has_like_rows = _is_numbering(key), np.median(likeness) > 0.5
    if is_category or not are_many_and_small:
        is_plain = effect > 1 - _CONSTANT and has_like_rows and (count >= 5 or _is_named(key))
        return found if is_plain and key.is_label else None
    fixes_target = effect > 1 - _CONSTANT and (own_effect > 0.5 or is_numbering)
    sways_target = key.is_label and own_effect > (0.4 if is_numbering else 0.75)
    has_attributes = key.is_label and np.count_nonzero(is_constant & (likeness > 0.4)) >= (1 if is_numbering else 2)
    # Weaker signs will do for many groups of about one size. Popular values, such as disk sizes, are far from even.
    are_even = key.is_label and count >= 50 and key.counts.max() <= _MOST_UNEVEN * np.median(key.counts)
    has_like_rows |= are_even and own_effect > 0.3 and np.median(likeness) > 0.25
    return found if fixes_target or sways_target or (own_effect > 0.15 and (has_like_rows or has_attributes)) else None


def lies_within(inner: Column, outer: Column) -> bool:
    """Each value of `inner` has only one value of `outer`, as a visit has one patient."""
    return len(np.unique(inner.codes * (len(outer.distinct) + 1) + outer.codes)) == len(np.unique(inner.codes))


def find_subject(columns: Sequence[Column], targets: Sequence[Column]) -> Subject | None:
    found = [subject for key in columns if (subject := _as_subject(key, columns, targets))]
    # Anything that is constant within a subject, such as its age, also looks like one. The id is finer.
    found.sort(
        key=lambda one: (has_telling_name(one.column), one.column.is_label, len(one.column.distinct)), reverse=True
    )
    chosen = next(iter(found), None)
    # But where visits lie within patients, and the patient tells as much, new patients are the harder test.
    for wider in found[1:]:
        assert chosen
        is_id = _is_named(wider.column) or wider.effect > 1 - _CONSTANT
        if is_id and wider.column.is_label and wider.effect > 0.7 * chosen.effect:
            is_coarser = len(wider.column.distinct) < len(chosen.column.distinct)
            chosen = wider if is_coarser and lies_within(chosen.column, wider.column) else chosen
    return chosen
