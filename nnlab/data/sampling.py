"""Splits are drawn from a seed, are stratified, and keep copies and groups on one side."""

from collections.abc import Sequence

import numpy as np


def join_groups(keys: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Returns a number for each row, equal for rows that any of the keys links, directly or through other rows."""
    group = np.arange(count)
    memberships = [np.unique(key, return_inverse=True)[1] for key in keys]
    while True:
        before = group
        for members in memberships:
            lowest = np.full(count, count)
            np.minimum.at(lowest, members, group)
            group = lowest[members]
        group = group[group]
        if len(memberships) < 2 or (group == before).all():
            return group


def draw(
    rows: np.ndarray, count: float, strata: np.ndarray, groups: np.ndarray, random: np.random.RandomState, spare: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Returns about `count` of the rows, in whole groups and in the strata's proportions, and then the rest.

    With `spare`, the last group of every stratum stays in the rest.
    """
    _, first, member_of, sizes = np.unique(groups[rows], return_index=True, return_inverse=True, return_counts=True)
    stratum = strata[rows[first]]
    order = random.permutation(len(sizes))
    order = order[np.argsort(stratum[order], kind="stable")]
    stratum, sizes = stratum[order], sizes[order]
    totals = np.bincount(stratum, sizes)
    through = np.cumsum(sizes) - (np.cumsum(totals) - totals)[stratum]
    # How far into its own stratum each group lies: taking the lowest takes the same share of each.
    depth = (through - sizes / 2) / totals[stratum]
    candidates = np.flatnonzero(through < totals[stratum]) if spare else np.arange(len(sizes))
    ranked = candidates[np.argsort(depth[candidates], kind="stable")]
    is_taken = np.cumsum(sizes[ranked]) - sizes[ranked] / 2 < count
    is_taken[:1] = True
    is_drawn = np.zeros(len(sizes), bool)
    is_drawn[order[ranked[is_taken]]] = True
    return rows[is_drawn[member_of]], rows[~is_drawn[member_of]]


def draw_latest(
    rows: np.ndarray, count: int, times: np.ndarray, groups: np.ndarray | None, random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Returns about `count` of the latest rows, and the rest. Rows with no time count as the earliest.

    Rows of one moment stay together. With `groups`, the groups that began latest are taken whole.
    """
    own_times = np.nan_to_num(times[rows], nan=-np.inf)
    _, member_of, sizes = np.unique(
        own_times if groups is None else groups[rows], return_inverse=True, return_counts=True
    )
    began = np.full(len(sizes), np.inf)
    np.minimum.at(began, member_of, own_times)
    # The earliest is always spared. Groups that began together go by their first row, so no hash decides a tie.
    order = np.argsort(np.unique(member_of, return_index=True)[1])[random.permutation(len(sizes))]
    ranked = order[np.argsort(-began[order], kind="stable")][:-1]
    is_taken = np.cumsum(sizes[ranked]) - sizes[ranked] / 2 < count
    is_taken[:1] = True
    is_drawn = np.isin(member_of, ranked[is_taken])
    return rows[is_drawn], rows[~is_drawn]


def are_common(sizes: np.ndarray) -> np.ndarray:
    """Given how often each distinct input occurs, marks those that will also recur in real use."""
    return np.asarray(sizes > max(4 * np.median(sizes), 0.01 * sizes.sum()))
