"""This module decides which rows are trained on, which validate and which test."""

import numpy as np

from nnlab.config.recipe import Recipe
from nnlab.config.sections import Data
from nnlab.console import notice
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.sampling import draw, join_groups
from nnlab.errors import InputError, SettingError, counted
from nnlab.preprocessing.raw import Raw, RawSplits


class TooFewExamples(SettingError):
    """There are so few examples that none can be held out."""


def _copies(raw: Raw) -> np.ndarray:
    return raw.encoder.hash_examples(raw) if raw.hashes is None else raw.hashes


def _repeats_by_chance(raw: Raw) -> bool:
    """With few possible rows, as in a survey of yes and no, equal rows are separate examples."""
    choices = raw.encoder.count_distinct(raw)
    return bool(np.log(choices).sum() < np.log(20 * len(raw.inputs)) and max(choices) <= 20)


def _links(raw: Raw, with_copies: bool) -> list[np.ndarray]:
    return ([_copies(raw)] if with_copies else []) + ([] if raw.groups is None else [raw.groups])


def _without_leaks(splits: RawSplits, links: list[np.ndarray], with_copies: bool) -> np.ndarray:
    """Returns the training rows, less those with a copy or a group-mate in a split that the user held out."""
    rows = splits["train"].rows
    for split, held in list(splits.items())[1:]:
        for ours, theirs in zip(links, _links(held, with_copies), strict=False):
            leaks = np.isin(ours[rows], theirs[held.rows])
            if leaks.all():
                raise InputError(f"Every training example is also in the {split} set, {held.origin}. Hold out others.")
            if leaks.any():
                notice(
                    f"Not training on {counted(leaks.sum(), 'example')} with a copy or group-mate in the {split} set, "
                    f"first {splits['train'].where(rows[leaks][0])}."
                )
            rows = rows[~leaks]
    return rows


def partition(
    splits: RawSplits, strata: np.ndarray, data: Data, recipe: Recipe, must_validate: bool
) -> dict[str, tuple[str, np.ndarray]]:
    """Returns, for train, validation and test, the source's split that it comes from and its rows there."""
    pool = splits["train"]
    with_copies = data.source not in BUILT_IN and (pool.hashes is not None or not _repeats_by_chance(pool))
    links = _links(pool, with_copies)
    rows = _without_leaks(splits, links, with_copies)
    total, groups = len(rows), join_groups(links, len(strata))
    # RandomState's stream never changes, so a run's split can be made again under any later NumPy.
    random = np.random.RandomState(recipe.seed)

    chosen = {split: (split, raw.rows) for split, raw in splits.items()}
    for split, share in data.shares(must_validate or bool(recipe.validated_setting), splits).items():
        held, rows = draw(rows, round(share * total), strata, groups, random, spare=True)
        if not len(held):
            raise TooFewExamples(
                ("data", split),
                f"{counted(total, 'example')} in {counted(len(np.unique(groups)), 'group')} of copies are too few to "
                f"hold any out. Add data, or set data.{split}: 0.",
            )
        chosen[split] = ("train", held)
    if recipe.validated_setting and "validation" not in chosen:
        raise SettingError(
            ("train", recipe.validated_setting), "this needs validation data. Set data.validation: 0.15."
        )
    if data.limit and data.limit < len(rows):
        rows, _ = draw(rows, data.limit, strata, np.arange(len(strata)), random, spare=False)
    return chosen | {"train": ("train", rows)}
