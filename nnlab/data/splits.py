"""This module decides which rows are trained on, which validate and which test."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nnlab.config.recipe import Recipe
from nnlab.config.sections import Data
from nnlab.console import notice
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.folds import Folds, draw_folds
from nnlab.data.partition import SplitRows
from nnlab.data.sampling import are_common, draw, draw_latest, join_groups
from nnlab.errors import InputError, SettingError, counted
from nnlab.preprocessing.raw import Raw, RawSplits


class TooFewExamples(SettingError):
    """There are so few examples that none can be held out."""


def _copies(raw: Raw) -> np.ndarray:
    return raw.encoder.hash_examples(raw) if raw.hashes is None else raw.hashes


def repeats_by_chance(raw: Raw) -> bool:
    """With few possible rows, as in a survey of yes and no, equal rows are separate examples."""
    if raw.hashes is not None:
        return False
    choices = raw.encoder.count_distinct(raw)
    return bool(np.log(choices).sum() < np.log(20 * len(raw.inputs)) and max(choices) <= 20)


def _without_common_values(copies: np.ndarray) -> np.ndarray:
    """Frees rows whose input is so common that it will recur in real use. As one group they would skew a split."""
    _, member_of, sizes = np.unique(copies, return_inverse=True, return_counts=True)
    return np.where(are_common(sizes)[member_of], np.arange(len(copies), dtype=np.uint64), copies)


@dataclass(frozen=True)
class Splitter:
    data: Data
    recipe: Recipe
    must_validate: bool = False
    keeps_all_copies_together: bool = False
    """Runs of format versions 1 and 2 store no rows, so their split is made again by their own rule."""

    def _links(self, raw: Raw, with_copies: bool) -> dict[str, np.ndarray]:
        links = {}
        if with_copies:
            are_examples = raw.hashes is None and not self.keeps_all_copies_together
            links["a copy"] = _without_common_values(_copies(raw)) if are_examples else _copies(raw)
        if raw.groups is not None:
            links["its subject"] = raw.groups
        return links

    def _without_leaks(self, splits: RawSplits, links: dict[str, np.ndarray]) -> np.ndarray:
        """Returns the training rows, less those with a copy or their subject in a split that the user held out."""
        pool, rows = splits["train"], splits["train"].rows
        for split, held in list(splits.items())[1:]:
            theirs = {"a copy": _copies(held) if "a copy" in links else None, "its subject": held.groups}
            for link, ours in links.items():
                if (keys := theirs[link]) is None:
                    continue
                leaks = np.isin(ours[rows], keys[held.rows])
                way_out = ", or set data.group: none" if link == "its subject" else ""
                if leaks.all():
                    raise InputError(
                        f"Every training example has {link} in the {split} set, {held.origin}. "
                        f"Hold out others{way_out}."
                    )
                if leaks.any():
                    notice(
                        f"Not training on {counted(int(leaks.sum()), 'example')} with {link} in the {split} set, first "
                        f"{pool.where(rows[leaks][0])}."
                    )
                rows = rows[~leaks]
        return rows

    def _groups(self, links: dict[str, np.ndarray], count: int) -> np.ndarray:
        groups = join_groups(list(links.values()), count)
        if len(links) == 1 or "its subject" not in links or self.keeps_all_copies_together:
            return groups
        # Where equal rows chain most subjects together, they are equal by chance.
        subjects = join_groups([links["its subject"]], count)
        return subjects if 2 * len(np.unique(groups)) < len(np.unique(subjects)) else groups

    def _shares(self, splits: RawSplits) -> dict[str, float]:
        if self.recipe.folds > 1:
            if "validation" in splits:
                problem = "each fold is its own validation set, but the data has another. Set data.validation: 0"
                raise SettingError(("train", "folds"), f"{problem} to leave that out, or train.folds: 1.")
            if self.data.validation:
                notice("data.validation is not used, because with train.folds the folds are the validation data.")
            return {name: share for name, share in self.data.shares(False, splits).items() if name == "test"}
        validated = self.recipe.validated_setting
        shares = self.data.shares(self.must_validate or bool(validated or self.data.forecast), splits)
        is_settled = self.data.all_rows and not (self.recipe.early_stopping or self.recipe.threshold)
        if validated and not is_settled and "validation" not in {*shares, *splits}:
            raise SettingError(("train", validated), "this needs validation data. Set data.validation: 0.15.")
        return shares

    def split(
        self, splits: RawSplits, strata: np.ndarray, learnt: Mapping[str, np.ndarray]
    ) -> tuple[SplitRows, Folds | None]:
        """`learnt` has, by split, the rows that transferred layers were trained on. They are never held out."""
        pool, data = splits["train"], self.data
        with_copies = data.source not in BUILT_IN and not repeats_by_chance(pool)
        links = self._links(pool, with_copies)
        rows = self._without_leaks(splits, links)
        groups = self._groups(links, len(strata))
        # RandomState's stream never changes, so a config gives the same split under any later NumPy.
        seed = self.recipe.seed if data.seed is None else data.seed
        random = np.random.RandomState(seed)

        chosen = {name: (name, np.setdiff1d(raw.rows, learnt.get(name, []))) for name, raw in list(splits.items())[1:]}
        is_learnt = np.isin(groups[rows], groups[learnt["train"]]) if learnt else np.zeros(len(rows), bool)
        free, shares = rows[~is_learnt], self._shares(splits)
        total = min(len(rows), len(free) / sum(shares.values())) if shares else 0
        for name, share in shares.items():
            if not len(free):
                held = free
            elif pool.times is None:
                held, free = draw(free, round(share * total), strata, groups, random, spare=not is_learnt.any())
            else:
                held, free = draw_latest(free, round(share * total), pool.times, pool.groups, random)
                free = free if pool.ends is None else free[pool.ends[free] < pool.times[held].min()]
            chosen[name] = ("train", held)
        for name, (_, held) in chosen.items():
            if not len(held) or not (len(free) or is_learnt.any()):
                cause = f"{counted(len(rows), 'example')} in {counted(len(np.unique(groups)), 'group')} are too few"
                if any(map(len, learnt.values())):
                    cause = "the run in model.transfer was trained on too many of these examples"
                raise TooFewExamples(("data", name), f"{cause} to hold any out. Add data, or set data.{name}: 0.")

        rows = np.sort(np.concatenate([free, rows[is_learnt]]))
        if data.limit and data.limit < len(rows):
            rows, _ = draw(rows, data.limit, strata, np.arange(len(strata)), random, spare=False)
        folds = None
        # A refit in time must learn from the latest rows, so its members differ only in their seeds.
        if self.recipe.folds > 1 and not (data.all_rows and pool.times is not None):
            folds = draw_folds(pool, rows, np.intersect1d(rows, free), self.recipe.folds, strata, groups, seed)
            if folds is None:
                problem = (
                    f"{counted(len(rows), 'training example')} in {counted(len(np.unique(groups[rows])), 'group')}"
                )
                raise TooFewExamples(("train", "folds"), f"{problem} cannot fill so many folds. Set train.folds: 1.")
        return {"train": ("train", rows)} | chosen, folds
