"""Identical rows as one, which can shrink categorical data tenfold."""

from dataclasses import replace

import numpy as np

from bayeslogit.core.rows.block import ABSENT, Block
from bayeslogit.core.rows.coded import Array, held
from bayeslogit.core.rows.parts import InMemory
from bayeslogit.core.rows.sums import Rows

WORTH_MERGING = 0.8  # rows of counts cost more than single trials, so there must be fewer


def merged(block: Block, counts: bool, sort_by: Array | None = None) -> Block:
    """If the outcomes are `counts` of events they add up. Others must match, and weights add up."""
    offset = None if block.offset is None else block.offset * (np.abs(block.offset) < ABSENT)
    fields = [held(block.x), offset, None if counts else block.successes]
    fields += [field for indexed in block.indexed for field in indexed]
    tables = [field.reshape(len(block), -1) for field in fields if field is not None]
    mixer = np.random.default_rng(0)  # only brings equal rows together: they are compared below
    key = np.sum([np.einsum("ij,j->i", t, mixer.random(t.shape[1])) for t in tables], axis=0)
    order = np.argsort(key) if sort_by is None else np.lexsort([key, sort_by])
    if np.count_nonzero(np.diff(np.take(key, order))) >= WORTH_MERGING * len(block):
        return block if sort_by is None else block[order]
    differs = [np.diff(table[order], axis=0).any(axis=1) for table in tables]
    firsts = np.flatnonzero(np.append(True, np.any(differs, axis=0)))
    fewer, cases = block[order[firsts]], np.add.reduceat(block.cases[order], firsts)
    if not counts:
        return replace(fewer, weights=cases)
    events = np.add.reduceat(block.events[order], firsts)
    return replace(fewer, successes=events, trials=cases, weights=None)


def merged_levels(rows: Rows) -> Rows:
    """Rows whose outcomes are levels, merged if they are in memory and that pays."""
    if not rows.parts.in_memory:
        return rows
    fewer = merged(rows.sample(rows.count), counts=False)
    if len(fewer) == rows.count:
        return rows
    return replace(rows, parts=InMemory([fewer]), count=len(fewer), view=None)
