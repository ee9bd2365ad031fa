"""Read rows to predict, and give each the effects of its own, a new or a typical group."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b

import numpy as np
import pandas as pd

from bayeslogit.analysis.distinct import slices
from bayeslogit.analysis.evaluate import Evaluator
from bayeslogit.core.draws import Draws
from bayeslogit.core.priors.groups import GroupPrior, parameter_names
from bayeslogit.core.rows import Array, Block, Indexed
from bayeslogit.data.columns import as_numbers, read_column, refuse
from bayeslogit.data.design import Design
from bayeslogit.data.frames import Table
from bayeslogit.data.groups import UNNAMED
from bayeslogit.data.outcome import Outcome
from bayeslogit.errors import DataError, listed, warn

GROUPS = ("own", "new", "typical")
WITH_UNSEEN = 2048  # rows at a time, as each may bring a group whose effects must be drawn

type Unseen = set[tuple[str, str]]  # the factor and the label of groups that were not fitted


@dataclass(frozen=True)
class Scorer:
    """All that it takes to predict any rows. It holds none of the fitted ones.

    A point estimate has no `group_prior`, and gives an unseen group its most likely effects: zero.
    """

    design: Design
    evaluator: Evaluator
    group_prior: GroupPrior | None = None
    group_draws: pd.DataFrame = field(default_factory=pd.DataFrame)
    seed: int = 0

    def read(self, new: object, offset: object = None, groups: str = "own") -> pd.DataFrame:
        """Check new rows, with one warning if any are in groups that the fit has not seen."""
        frame = self.design.read(new, offset, ids=check_groups(groups) == "own")
        if groups == "own":
            self.warn_of(self.unseen(frame))
        return frame

    def encode(self, frame: pd.DataFrame, groups: str = "own") -> tuple[Evaluator, Block]:
        """The rows of a frame from `read`, and the evaluator that goes with them."""
        return self.in_groups(self.design.block(frame), frame, groups)

    def in_groups(
        self, block: Block, frame: pd.DataFrame, groups: str = "own"
    ) -> tuple[Evaluator, Block]:
        """`encode`, for a frame whose block is at hand. The two results go only with each other."""
        draws = self.evaluator.draws
        if not self.design.groups:
            return self.evaluator, block
        if check_groups(groups) == "typical":
            return self.evaluator.typical, replace(block, indexed=())
        terms = zip(self.design.groups, block.indexed, strict=True)
        if groups == "own" and all(own.codes.max(initial=0) < len(t.levels) for t, own in terms):
            return self.evaluator, block
        indexed, effects = list(block.indexed), list(draws.effects)
        for k, term in enumerate(self.design.groups):
            (codes, z), fitted = indexed[k], len(term.levels)
            if groups == "new":
                indexed[k], effects[k] = Indexed(codes * 0, z), self._drawn(k, [UNNAMED])
            elif codes.max(initial=0) >= fitted:
                present, places = np.unique(codes, return_inverse=True)
                labels = term.grouping.in_frame(frame).categories[present[present >= fitted]]
                drawn = self._drawn(k, labels.tolist())
                known = effects[k][:, present[present < fitted]]
                indexed[k], effects[k] = Indexed(places, z), np.concatenate([known, drawn], axis=1)
        evaluator = Evaluator(self.evaluator.family, Draws(draws.coef, tuple(effects)))
        return evaluator, replace(block, indexed=tuple(indexed))

    def batches(self, frame: pd.DataFrame, size: int) -> Sequence[slice | Array]:
        """Positions of at most `size` rows to encode at once. Unseen groups' rows stay together.

        They also stay apart from the others, whose predictions must not depend on their company.
        """
        terms, size = [t for t in self.design.groups if t.unseen(frame)], max(size, 1)
        if not terms:
            return slices(len(frame), size)
        codes = [term.grouping.in_frame(frame).codes for term in terms]
        is_new = np.any([own >= len(t.levels) for t, own in zip(terms, codes, strict=True)], axis=0)
        order = np.argsort(max(codes, key=lambda own: len(np.unique(own[is_new]))), kind="stable")
        kinds = (np.flatnonzero(~is_new), size), (order[is_new[order]], min(size, WITH_UNSEEN))
        return [rows[s] for rows, most in kinds if len(rows) for s in slices(len(rows), most)]

    def unseen(self, frame: pd.DataFrame) -> Unseen:
        """The groups of a frame that the fit has not seen."""
        terms = self.design.groups
        if withheld := [t.factor for t in terms if t.grouping.column in self.design.withheld]:
            raise DataError(
                f"The fit was saved without the ids of {listed(dict.fromkeys(withheld))}, so it "
                'cannot find the rows\' own groups. Predict with groups="new" or groups="typical", '
                "give the fitted rows with bl.load(path, data=frame), or save the fit with "
                "ids=True (--ids)."
            )
        return {(term.factor, label) for term in terms for label in term.unseen(frame)}

    def warn_of(self, unseen: Iterable[tuple[str, str]]) -> None:
        """Count the unseen groups in one warning, as they may be misspelt ids."""
        labels: dict[str, list[str]] = {}
        for factor, label in sorted(unseen):
            labels.setdefault(factor, []).append(repr(label))
        counts = [
            f"{len(own):,} group{'s' * (len(own) > 1)} of {factor} ({listed(own, 3)})"
            for factor, own in labels.items()
        ]
        how = "drawn from the spread of the fitted groups" if self.group_prior else "taken as zero"
        if counts:
            warn(
                f"The new rows have {' and '.join(counts)} that the fit has not seen. Each one's "
                f"effects are {how}."
            )

    def _drawn(self, k: int, labels: Sequence[str]) -> Array:
        """New groups' effects in term k. Each is seeded by its label, whatever the other rows."""
        term, (width, _, count) = self.design.groups[k], self.evaluator.draws.effects[k].shape
        effects = np.zeros((width, len(labels), count), self.evaluator.draws.effects[k].dtype)
        for place, label in enumerate(labels if self.group_prior else ()):
            name = repr((self.seed, term.factor, term.columns, label)).encode()
            rng = np.random.default_rng(int.from_bytes(blake2b(name, digest_size=16).digest()))
            normal = rng.standard_normal((width, count))
            effects[:, place] = np.einsum("ijd,jd->id", self.roots[k], normal)
        return effects

    @cached_property
    def roots(self) -> list[Array]:
        """A square root of each term's covariance, as columns by columns by draws."""
        assert self.group_prior is not None
        roots = []
        for term, prior in zip(self.design.groups, self.group_prior.terms, strict=True):
            covariance = prior.covariance(self.group_draws[parameter_names(term)].to_numpy().T)
            sds = np.sqrt(np.diagonal(covariance, 0, 1, 2))[:, :, None].clip(1e-150)
            # It may be nearly singular, which Cholesky refuses, and its columns' units may differ.
            values, vectors = np.linalg.eigh(covariance / sds / sds.mT)
            root = sds * (vectors * np.sqrt(values.clip(0))[:, None]) @ vectors.mT
            roots.append(np.ascontiguousarray(root.transpose(1, 2, 0)))
        return roots


def check_groups(groups: str) -> str:
    """Refuse anything but the three kinds of group."""
    if not (isinstance(groups, str) and groups in GROUPS):
        raise DataError(
            'groups must be "own" (each row\'s own group), "new" (a group not yet seen) or '
            f'"typical" (a group whose effects are zero); got {groups!r:.60}.'
        )
    return groups


def amounts_in(table: Table, outcome: Outcome) -> dict[str, Array]:
    """The fit's columns of trials and weights, as far as new rows have them."""
    amounts = {}
    for name in filter(None, (outcome.trials, outcome.weights)):
        if table.has(name):
            amounts[name] = values = as_numbers(name, read_column(table.frame([name])[name]))
            refuse((values < 0) | np.isinf(values), name, values, "It must be a number, 0 or more")
    return amounts
