"""Each level's law given the shared unknowns, by quadrature on an even grid of its own.

Nothing here need be accurate for the draws to be right. Errors only cost rejections.
"""

from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayeslogit.core.families.binomial import Binomial
from bayeslogit.core.predictor import by_row
from bayeslogit.core.rows import Array, Block
from bayeslogit.core.threads import thread_map
from bayeslogit.samplers.levels.arrow import ArrowPosterior

if TYPE_CHECKING:
    from scipy.sparse import csc_array

BATCH = 2**14  # rows in a batch, where a level counts as `LEVEL` more
LEVEL = 32
RISE = 18  # of a level's energy at the ends of its grid: six sds, if it is normal
SPACING = 0.9  # of a grid at most, in log odds, so that it shows the wall of a level with no events
FEWEST_NODES, MOST_NODES = 20, 400
MOST_ROUNDS = 20
NEAR = 0.5  # sds: a last step of Newton's that is shorter than this needs no new grids
KNEE = 3  # variances: the square of the distance over which a bend changes the slope
FEWEST_CELLS, MOST_CELLS = 160, 320  # in a table of quantiles, whose error adds up over the levels
REACH = 5.0  # the greatest normal score in that table


class Batch(NamedTuple):
    """Consecutive levels, and their rows. `codes` count from the first of them."""

    at: slice
    block: Block
    codes: Array


class Grid(NamedTuple):
    """Some levels' energies and their slopes at the `nodes`, all as level x node.

    `gradient` and `hessian` are their share of those of the shared unknowns' marginal energy. As
    those unknowns move, each law follows with a `shift`, `stretch` and `bend` about its
    `mean`, as in `Laws`.
    """

    nodes: Array
    energy: Array
    slope: Array
    gradient: Array
    hessian: Array
    mean: Array
    knee: Array
    shift: Array
    stretch: Array
    bend: Array


@dataclass(frozen=True)
class Laws:
    """Laplace's approximation to the shared unknowns, the levels integrated out; and the levels.

    The shared unknowns are ``centre + root @ t`` for a standard ``t``. Each effect is then

        shift @ t + (stretch @ t) y + (bend @ t) sqrt(y^2 + knee),    y = start + slope z,

    for a standard normal ``z``, with the `starts` and `slopes` of the cell in which ``z`` lies. The
    last entry of ``t`` is one.
    """

    batches: list[Batch]
    centre: Array
    root: Array
    starts: Array
    slopes: Array
    knee: Array
    shift: Array
    stretch: Array
    bend: Array

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, arrow: ArrowPosterior) -> "Laws | None":
        """By Newton's method on the marginal energy, which is convex. None if that fails."""
        batches, shared = _batches(arrow), np.eye(len(arrow.core))[-1]
        reach = 6 * np.minimum(arrow.curvatures()[1] ** -0.5, arrow.family.unit)
        spans = [np.outer(reach[at], [-1, 0, 1]) + arrow.middle[at, None] for at, *_ in batches]
        for _ in range(MOST_ROUNDS):
            grids = thread_map(partial(_grid, arrow, shared), [*zip(batches, spans, strict=True)])
            _, gradient, hessian = arrow.own_energy(shared)
            gradient = gradient[:-1] + sum(grid.gradient for grid in grids)
            hessian = hessian[:-1, :-1] + sum(grid.hessian for grid in grids)
            if not np.isfinite(hessian).all() or (np.linalg.eigvalsh(hessian) <= 0).any():
                return None
            root = np.linalg.inv(np.linalg.cholesky(hessian)).T
            step = -root @ (gradient @ root)
            shared = shared + np.append(step, 0)
            if -gradient @ step < NEAR**2:
                break
            spans = [
                np.column_stack([g.nodes[:, 0], g.mean, g.nodes[:, -1]]) + (g.shift @ step)[:, None]
                for g in grids
            ]
        else:
            return None
        cells = int(np.clip(2 * np.sqrt(len(reach)), FEWEST_CELLS, MOST_CELLS))
        starts, slopes = np.concatenate(thread_map(partial(_quantiles, cells), grids), axis=1)
        mean, knee, *follow = map(np.concatenate, zip(*(grid[-5:] for grid in grids), strict=True))
        shift, stretch, bend = (each @ np.column_stack([root, step]) for each in follow)
        shift[:, -1] += mean
        stretch[:, -1] += 1
        knee, stretch, bend = (each.astype(np.float32) for each in (knee, stretch, bend))
        return cls(batches, shared, root, starts, slopes, knee, shift, stretch, bend)

    def draw(self, at: slice, t: Array, rng: np.random.Generator, out: Array) -> Array:
        """Write some levels' effects, and give minus their log density, without its 2 pi's.

        Single precision is enough here: the posterior is evaluated in double, at the rounded point.
        """
        z, count, near = _normal(rng, *out.shape), self.starts.shape[1], t.astype(np.float32)
        scaled = z * (0.5 * count / REACH)
        scaled += 0.5 * count
        cells = np.clip(scaled, 0, count - 1, out=scaled).astype(np.intp)
        cells += count * np.arange(len(z))[:, None]
        slopes = self.slopes[at].take(cells, mode="wrap")
        y = z * slopes
        y += self.starts[at].take(cells, mode="wrap", out=scaled)
        arc = np.multiply(y, y, out=scaled)
        arc += self.knee[at]
        np.sqrt(arc, out=arc)
        stretch, bend = self.stretch[at] @ near, self.bend[at] @ near
        np.maximum(stretch, np.abs(bend) + 0.01, out=stretch)  # so that the map always rises
        rate = y / arc
        rate *= bend
        slopes *= np.add(rate, stretch, out=rate)
        y *= stretch
        y += np.multiply(arc, bend, out=arc)
        np.matmul(self.shift[at], t, out=out)
        out += y
        z *= z
        z *= 0.5
        z += np.log(slopes, out=slopes)
        return np.asarray(z.sum(axis=0, dtype=float))


def _normal(rng: np.random.Generator, rows: int, columns: int) -> Array:
    """By Box and Muller's method, which whole arrays make three times as quick as NumPy's own."""
    bits = rng.bit_generator.random_raw(rows * columns // 2).view(np.int32).reshape(2, -1)
    radii, angles = bits.astype(np.float32)
    radii += 0.5
    radii *= 2**-31
    np.log(np.abs(radii, out=radii), out=radii)
    np.sqrt(np.multiply(radii, -2, out=radii), out=radii)
    angles *= np.pi * 2**-31
    z = bits.view(np.float32)
    np.cos(angles, out=z[0])
    np.sin(angles, out=z[1])
    z *= radii
    return z.reshape(rows, columns)


def _batches(arrow: ArrowPosterior) -> list[Batch]:
    firsts = np.searchsorted(arrow.codes, np.arange(len(arrow.diagonal) + 1))
    work = firsts + LEVEL * np.arange(len(firsts))
    shares = np.linspace(0, work[-1], 2 * -(-work[-1] // (2 * BATCH)) + 1)
    return [
        Batch(slice(a, b), arrow.block[rows := slice(firsts[a], firsts[b])], arrow.codes[rows] - a)
        for a, b in pairwise(np.unique(np.searchsorted(work, shares)))
    ]


@np.errstate(all="ignore")
def _grid(arrow: ArrowPosterior, shared: Array, task: tuple[Batch, Array]) -> Grid:
    """The `task` has three points for each level: guesses at its ends, and its middle."""
    (at, block, codes), span = task
    family, x, count = arrow.family, block.x[:, :-1], len(span)
    base, cross, tightening = block.x @ shared, arrow.cross[at], arrow.tightening()
    diagonal = arrow.diagonal[at, None] * np.exp(tightening @ shared)
    pull, by_level = (cross @ shared)[:, None], _summing(codes, count, np.ones((len(x), 1)))

    def evaluate(r: Array) -> tuple[Array, Array, Array]:
        eta = r[codes] + base[:, None]
        energy = by_level @ _losses(family, block, eta) + (0.5 * diagonal * r + pull) * r
        residuals = family.residuals(block, eta)
        return energy, by_level @ residuals + diagonal * r + pull, residuals

    for _ in range(4 * MOST_ROUNDS):  # Newton's method again, for where the energy has risen enough
        energy, slope, _ = evaluate(span)
        short, away = RISE - (energy - energy[:, 1:2])[:, ::2], span[:, ::2] - span[:, 1:2]
        span[:, ::2] += away * np.minimum(short / np.maximum(slope[:, ::2] * away, 1e-300), 1)
        if not (np.abs(short) > RISE / 2).any():
            break
    wanted = np.nan_to_num(np.ptp(span, axis=1).max() / (SPACING * family.unit))
    size = int(np.clip(wanted, FEWEST_NODES, MOST_NODES))
    nodes = span[:, :1] + (span[:, 2:] - span[:, :1]) * np.linspace(0, 1, size)
    energy, slope, residuals = evaluate(nodes)
    energy -= energy.min(axis=1, keepdims=True)
    weights = np.exp(-energy)
    weights /= weights.sum(axis=1, keepdims=True)

    # The energy's gradient in the shared unknowns, as level x unknown x node
    forces = (_summing(codes, count, x) @ residuals).reshape(count, x.shape[1], nodes.shape[1])
    squares, tightening = 0.5 * diagonal * nodes**2, tightening[:-1]
    forces += cross[:, :-1, None] * nodes[:, None] + tightening[:, None] * squares[:, None]
    means = forces @ weights[..., None]
    forces -= means
    weighted = forces * weights[:, None]
    curvature = np.vecdot((weights * slope)[codes], residuals)  # its mean, by Stein's identity
    hessian = (x.T * curvature) @ x - (weighted @ forces.mT).sum(axis=0)
    hessian += np.outer(tightening, tightening) * np.vdot(weights, squares)

    # Regress those forces on the changes in energy that a shift and a stretch would make.
    mean = np.vecdot(weights, nodes)
    away = nodes - mean[:, None]
    knee = KNEE * np.vecdot(weights, away**2)[:, None]
    arc = np.sqrt(away**2 + knee)
    changes = np.stack([slope, away * slope - 1, arc * slope - away / arc], axis=1)
    follow = -np.linalg.solve((changes * weights[:, None]) @ changes.mT, changes @ weighted.mT)
    return Grid(
        nodes, energy, slope, means.sum(axis=(0, 2)), hessian, mean, knee, *follow.swapaxes(0, 1)
    )


def _losses(family: Binomial, block: Block, eta: Array) -> Array:
    losses = -family.log_probability(block, eta)
    return losses if block.weights is None else losses * by_row(block.weights, losses)


def _summing(codes: Array, count: int, x: Array) -> "csc_array":
    """The matrix that multiplies rows by each column of `x`, and sums them by level."""
    from scipy.sparse import csc_array

    rows, width = x.shape
    places = (codes[:, None] * width + np.arange(width)).ravel()
    return csc_array((x.ravel(), places, width * np.arange(rows + 1)), (count * width, rows))


@np.errstate(all="ignore")
def _quantiles(lines: int, grid: Grid) -> Array:
    """Straight lines that join each level's quantiles, less its mean, against normal scores."""
    from scipy.special import ndtri

    nodes, energy, slope = grid.nodes, grid.energy, grid.slope
    (count, size), width = nodes.shape, nodes[:, 1:2] - nodes[:, :1]
    points, weights = _gauss()
    ends = np.stack(
        [energy[:, :-1], energy[:, 1:], (width * slope)[:, :-1], (width * slope)[:, 1:]]
    )
    inside = np.exp(-np.tensordot(_hermite(points), ends, (0, 0)))
    tails = np.exp(-energy[:, [0, -1]]) / np.abs(width * slope[:, [0, -1]])
    masses = np.hstack([tails[:, :1], np.tensordot(weights, inside, 1), tails[:, 1:]])
    below, total = masses.cumsum(axis=1)[:, :-1], masses.sum(axis=1, keepdims=True)
    scores = ndtri(np.clip(below / total, 1e-15, 1 - 1e-15))
    rates = np.exp(energy - scores**2 / 2) * total / np.sqrt(2 * np.pi)  # of nodes, by the score

    apart, knots = 20 * np.arange(count)[:, None], np.linspace(-REACH, REACH, lines + 1)
    places = np.interp(knots + apart, (scores + apart).ravel(), np.arange(scores.size))
    cells = np.minimum(np.nan_to_num(places).astype(np.intp), scores.size - 2)
    part, gaps = places - cells, np.diff(scores.ravel())
    left, right = (gaps * rates.ravel()[:-1] - 1)[cells], (gaps * rates.ravel()[1:] - 1)[cells]
    places += part * (1 - part) * (left - part * (left + right))  # a cubic, in place of the chord
    quantiles = (places - size * np.arange(count)[:, None]) * width

    # Whatever went wrong above, the lines must rise and meet, or the map would not be one to one.
    rises = np.fmin(np.fmax(np.diff(quantiles), 1e-4 * width), size * width)
    quantiles = rises.cumsum(axis=1) + (quantiles[:, :1] + nodes[:, :1] - grid.mean[:, None])
    slopes = rises / (knots[1] - knots[0])
    return np.stack([quantiles - slopes * knots[1:], slopes], dtype=np.float32)


@cache
def _gauss() -> tuple[Array, Array]:
    points, weights = np.polynomial.legendre.leggauss(3)
    return (points + 1) / 2, weights / 2


def _hermite(t: Array) -> Array:
    """The cubic's weights on its values at 0 and 1, and on its slopes there."""
    rise = t * t * (3 - 2 * t)
    return np.array([1 - rise, rise, t * (1 - t) ** 2, t * t * (t - 1)])
