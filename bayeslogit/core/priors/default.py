"""The default prior: Gaussian, weak, and blind to units, origins, codings and far-out values.

The model is rewritten in standard features: a factor's orthonormal contrasts, times numeric
predictors that are centred and scaled. Their coefficients are independent normals. Directions that
correlated predictors leave too tight are then widened. Nothing here looks at the outcomes.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import product as every_choice
from math import prod

import numpy as np

from bayeslogit.core.families import Family
from bayeslogit.core.low_rank import low_rank, solve, stacked
from bayeslogit.core.priors.dummies import constant_combination, find_dummies
from bayeslogit.core.priors.prior import Prior
from bayeslogit.core.priors.scales import (
    Polynomial,
    Scale,
    nearness,
    residuals,
    scales_of,
    typical_offset,
)
from bayeslogit.core.priors.structure import Component, Product, Structure, level_spread
from bayeslogit.core.priors.widening import loosened
from bayeslogit.core.rows import Array
from bayeslogit.core.rows.coded import MANY_LEVELS, beside

SLOPE_SD, INTERCEPT_SD = 2.5, 5.0
LEAST_REACH = SLOPE_SD / 2  # in the rows' log odds, of one prior sd: as for a balanced 0/1 column
NO_ACCIDENT = 10  # columns that never meet, where this many cases should, are levels of one factor
MAIN: frozenset[str] = frozenset()  # the component that involves no factor

type Recipe = tuple[int, tuple[Product, ...]]  # a predictor, and the products that it is freed of


def default_prior(structure: Structure, family: Family) -> tuple[Prior, Array | None]:
    """The default prior on the model's coefficients, and the moves that `given_way` may look at.

    It is built for a yes/no outcome's log odds, and then scaled and spread to suit the family.
    """
    rows, pilot, width = structure.rows, structure.rows.pilot, structure.width
    x, shares = pilot.x[:, :width], None
    if not family.implies_intercept and () not in structure.components[MAIN]:
        shares = constant_combination(rows, width)
    if family.implies_intercept or shares is not None:
        structure, x = _with_intercept(structure, width), beside(x, np.ones(len(x)))

    features = Features(structure)
    weights = nearness(features.plain)(pilot)  # a far-out row would drown the sums in rounding
    few, many = features.few / SLOPE_SD, [contrasts / SLOPE_SD for contrasts in features.many]
    centre = np.zeros(x.shape[1])
    line = f"default: Normal(0, {SLOPE_SD * family.unit:.2g}) per typical change in each predictor"
    if features.intercept is not None:
        features.exchange_dummies(few)
        # A typical row has each number at its median, and the rows' own mix of levels.
        root, mean = stacked([few, *many]), weights**2 @ x / (weights @ weights)
        mean = solve(root.T, mean[:, None])[:, 0]
        few[features.intercept] = (mean * features.discrete) @ root / INTERCEPT_SD
        centre[features.intercept] = -typical_offset(rows) / INTERCEPT_SD
        line += f", Normal(0, {INTERCEPT_SD * family.unit:.2g}) on a typical row's {family.scale}"
    root = stacked([few, *many])
    # The ways to move the coefficients that leave the contrasts among many levels as they are.
    yielding = None
    if many or features.among_many.any():
        yielding = solve(root, np.eye(len(root), len(few))[:, ~features.among_many])
    if not features.discrete.all():
        rounding = max(1e-12, 2 * rows.resolution)
        root = loosened(root, x, weights, features.discrete, LEAST_REACH, rounding)
    if shares is not None:
        root, centre = _intercept_shared_out(np.asarray(root), centre, shares)
    binary = Prior(root / family.unit, centre / family.unit, np.full(len(root), np.inf), (line,))
    prior = family.default_from(binary)
    if yielding is None:
        return prior, None
    if shares is not None:
        yielding = yielding[:-1] + np.outer(shares, yielding[-1])
    return prior, _for_family(yielding[:width], family, prior.root.shape[1])


def _for_family(moves: Array, family: Family, count: int) -> Array:
    """Moves of the columns' coefficients, as those of all `count`: with cutpoints, or by level."""
    if not family.implies_intercept:
        return np.kron(np.eye(count // len(moves)), moves)
    extra = count - len(moves)
    return np.hstack([np.pad(moves, ((0, extra), (0, 0))), np.eye(count, extra, -len(moves))])


class Features:
    """The standard features of a model.

    Attributes
    ----------
    few, many
        The rows of the matrix that takes the user's coefficients to the features': those that are
        written out, and then those of each factor whose many contrasts are not.
    among_many
        Which of the `few` are contrasts among many levels all the same.
    discrete
        Which features are made of levels and two-valued predictors alone.
    intercept
        The position of the constant among them, if there is one.
    plain
        The scales of the numeric predictors that have no parents, by column.
    """

    def __init__(self, structure: Structure) -> None:
        self._structure, components = structure, structure.components
        recipes = {
            (name, product): [self._recipe(column, product, component) for column in product]
            for name, component in components.items()
            for product in component
        }
        self._standardise({recipe for found in recipes.values() for recipe in found})
        roots, discrete, among_many = [np.empty((0, structure.width))], [], []
        self.many: list[Array] = []
        for name, component in components.items():
            if low_rank(component.get(())) is not None:
                self.many.append(component[()])
            elif component:
                own = {product: recipes[name, product] for product in component}
                slopes = np.array(list(component.values()))
                mixed = np.linalg.solve(self._expansions(own), slopes.reshape(len(own), -1))
                roots.append(mixed.reshape(-1, slopes.shape[2]))
                for found in own.values():
                    discrete += [all(self._scales[r].values <= 2 for r in found)] * slopes.shape[1]
                among_many += [slopes.shape[1] >= MANY_LEVELS] * len(roots[-1])
        self.few: Array = np.vstack(roots)
        self.among_many: Array = np.array(among_many, bool)
        self.discrete: Array = np.array(discrete + [True] * sum(map(len, self.many)))
        self.intercept = list(components[MAIN]).index(()) if () in components[MAIN] else None

    def exchange_dummies(self, root: Array) -> None:
        """Change `root` so that columns which mark one factor's levels get a factor's prior."""
        structure = self._structure
        uses = Counter(c for found in structure.components.values() for p in found for c in p)
        places = {p[0]: k for k, p in enumerate(structure.components[MAIN]) if len(p) == 1}
        midpoints = {
            column: scale.centre
            for column, scale in self.plain.items()
            if scale.values == 2 and uses[column] == 1 and column in places
        }
        for dummies in find_dummies(structure.rows, midpoints) if len(midpoints) > 1 else ():
            if (
                structure.declares_factors
                and not dummies.complete
                and dummies.surprise < NO_ACCIDENT
            ):
                continue
            where = [places[column] for column in dummies.columns]
            effects, levels = root[where] * dummies.signs[:, None], len(where)
            if not dummies.complete:  # orthonormal contrasts, with the reference's effect of zero
                levels += 1
                effects -= effects.sum(axis=0) / (levels + np.sqrt(levels))
            root[where] = effects / level_spread(levels)
            self.among_many[where] = levels > MANY_LEVELS

    def _recipe(self, column: int, product: Product, present: Collection[Product]) -> Recipe:
        """A predictor is freed only of what the model can make up for: ``g:x`` needs ``g``."""
        rest = [other for other in product if other != column]
        parents = ((), *self._structure.parents.get(column, ()))
        return column, tuple(p for p in parents if tuple(sorted([*rest, *p])) in present)

    def _standardise(self, recipes: set[Recipe]) -> None:
        """Find each recipe's polynomial and scale. A square is freed of its variable first."""
        rows = self._structure.rows
        stripped = sorted(recipe for recipe in recipes if any(recipe[1]))
        columns = sorted({column for column, parents in recipes if not any(parents)})
        self.plain = dict(
            zip(columns, scales_of(rows, [{(c,): 1.0} for c in columns]), strict=True)
        )
        self._polynomials: dict[Recipe, Polynomial] = {r: {(r[0],): 1.0} for r in recipes}
        self._scales: dict[Recipe, Scale] = {r: self.plain[r[0]] for r in recipes - {*stripped}}
        if stripped:
            found = residuals(rows, stripped, self.plain)
            self._polynomials |= zip(stripped, found, strict=True)
            self._scales |= zip(stripped, scales_of(rows, found), strict=True)
        for recipe, polynomial in self._polynomials.items():
            if () in recipe[1]:
                polynomial[()] = polynomial.get((), 0) - self._scales[recipe].centre

    def _expansions(self, recipes: dict[Product, list[Recipe]]) -> Array:
        """A column for each standardised product, multiplied out into the products as written."""
        places = {product: k for k, product in enumerate(recipes)}
        matrix = np.zeros((len(places), len(places)))
        for k, found in enumerate(recipes.values()):
            change = prod(self._scales[recipe].change for recipe in found)
            for terms in every_choice(*(self._polynomials[recipe].items() for recipe in found)):
                if (product := tuple(sorted(c for p, _ in terms for c in p))) in places:
                    matrix[places[product], k] += prod(share for _, share in terms) / change
        return matrix


def _with_intercept(structure: Structure, width: int) -> Structure:
    """The same model with one more coefficient, the last, for a column of ones."""
    components: dict[frozenset[str], Component] = {
        name: {product: _padded(slopes) for product, slopes in component.items()}
        for name, component in structure.components.items()
    }
    constant = np.eye(1, width + 1, width) + components[MAIN].pop((), 0)
    components[MAIN] = {(): constant} | components[MAIN]
    return replace(structure, components=components)


def _padded(slopes: Array) -> Array:
    if (own := low_rank(slopes)) is None:
        return np.pad(slopes, ((0, 0), (0, 1)))
    return replace(own, right=_padded(own.right)).array


def _intercept_shared_out(root: Array, centre: Array, shares: Array) -> tuple[Array, Array]:
    """The law of ``coef[:-1] + coef[-1] * shares``, which gives every row the same log odds."""
    both = np.column_stack([root[:, :-1], centre])
    # A reflection gathers the old intercept into the first row, which is then integrated out.
    mirror = root[:, -1] - root[:, :-1] @ shares
    mirror[0] += np.copysign(np.linalg.norm(mirror), mirror[0])
    both = both[1:] - np.outer(mirror[1:], 2 * mirror @ both / (mirror @ mirror))
    return both[:, :-1], both[:, -1]
