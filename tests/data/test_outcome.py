"""The event, trials, weights and offset."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bayeslogit.data.held_out import held_out
from bayeslogit.data.outcome import Outcome
from bayeslogit.data.tally import Tally
from bayeslogit.data.training import from_arrays, from_formula
from bayeslogit.errors import DataError

pytestmark = pytest.mark.filterwarnings("error")


def by_formula(y, **options):
    return from_formula("y ~ x", {"y": y, "x": np.arange(len(y))}, **options)


def by_arrays(y, **options):
    return from_arrays(np.arange(len(y)), y, **options)


@pytest.fixture(params=[by_formula, by_arrays])
def build(request):
    return request.param


@pytest.mark.parametrize(
    ("values", "event", "phrase"),
    [
        ([0, 1, 1], None, "y = 1"),
        ([0.0, 1.0, 1.0], None, "y = 1"),
        (["0", "1", "1.0"], None, "y = 1"),
        ([False, True, True], None, "y = True"),
        (["FALSE", "True", " true"], None, "y = true"),
        (np.array(["NO", "yes", "yes"]), None, "y = yes"),
        (pd.Categorical(["no", "Yes", "Yes"], ["Yes", "no", "unused"]), None, "y = Yes"),
        ([1, 0, 0], 0, "y = 0"),
        (["yes", "no", "No"], "NO", "y = No"),
        ([True, False, False], "false", "y = False"),
        ([1, 2, 2], "2", "y = 2"),
        ([1.0, -1.0, -1.0], np.int8(-1), "y = -1"),
        (["well", "ill", "ill"], "ill", "y = ill"),
    ],
)
def test_codings(build, values, event, phrase):
    data = build(values, event=event)
    assert_array_equal(data.rows.sample(3).successes, [0, 1, 1])
    assert data.outcome.event == phrase
    assert data.tally == Tally(3, 3, 2, 0, {})
    assert Outcome.from_json(json.loads(json.dumps(data.outcome.to_json()))) == data.outcome


@pytest.mark.parametrize(("value", "events"), [(0, 0), (1, 2), ("no", 0), ("Yes", 2), (False, 0)])
def test_a_constant_outcome_keeps_its_meaning(build, value, events):
    assert build([value, value]).rows.sample(2).successes.sum() == events


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["y", "n"], {}, "'n', 'y'. Say which is the event with event="),
        ([-1, 1], {}, "-1, 1. Say which"),
        (["ill", "well"], {"event": "sick"}, "'sick' is not a value.*'ill', 'well'"),
        ([0, 1], {"event": 2}, "2 is not a value"),
        ([0, 1, 2], {"event": 2}, "two values, but has 0, 1, 2.*trials="),
        ([0, 1, 0, None, 1, 2], {}, "0, 1, 2; for example, 2 is in data row 6"),
        (np.linspace(0, 1, 500), {}, "two values.* and more"),
        ([1, 6], {"trials": [5, 5]}, "'y' has 6 in data row 2. That is more events"),
        ([1, 1], {"trials": [5, 0]}, "'y' has 1 in data row 2"),
        ([1, 0.4], {"trials": 5}, "0.4 in data row 2.*not a proportion"),
        ([-1, 0], {"trials": 5}, "-1 in data row 1"),
        ([1, 0], {"trials": [5, 2.5]}, "'trials' has 2.5 in data row 2"),
        ([1, 0], {"trials": 5, "event": 1}, "Leave out event="),
        ([1, 0], {"weights": [1, -2]}, "'weights' has -2 in data row 2"),
        ([1, 0], {"weights": [1, np.inf]}, "'weights' has inf in data row 2"),
        ([1, 0], {"weights": [1, "two"]}, "'weights' has 'two' in data row 2"),
        ([1, 0], {"weights": [1, 2, 3]}, "each of the 2 rows"),
        ([1, 0], {"weights": [0, 0]}, "all trials or weights are 0"),
        ([1, 0], {"offset": [-np.inf, 0]}, "'offset' has -inf in data row 1"),
    ],
)
def test_refusals(build, values, options, message):
    with pytest.raises(DataError, match=message):
        build(values, **options)


def test_rows_without_trials_or_weight_add_nothing(build):
    data = build(
        [2, 0, 1, 3], trials=[4, 0, 2, 3], power_weights=[2, 1, 0, 0.5], offset=[1, 2, 3, 4]
    )
    block = data.rows.sample(4)
    assert data.tally == Tally(2, 9.5, 5.5, 0, {})
    assert data.outcome.event == "y out of trials"
    assert_array_equal(block.x[:, -1], [0, 3])
    assert_array_equal([block.events, block.cases, block.offset], [[4, 1.5], [8, 1.5], [1, 4]])


def test_values_are_never_realigned(people):
    with pytest.raises(DataError, match="indexes of the data and weights differ"):
        from_formula("y ~ x", people, weights=people.z.sort_values())


def test_values_do_not_replace_a_column_of_the_same_name(people):
    data = from_formula(
        "y ~ power_weights", people.assign(power_weights=people.x), power_weights=people.z
    )
    block = data.rows.sample(120)
    assert_array_equal([block.x[:, 1], block.weights], [people.x, people.z])
    assert data.outcome.given == {"power_weights": None}


def test_a_test_as_the_outcome(people):
    frame = people.rename(columns={"z": "birth weight"})
    data = from_formula("I(`birth weight` < 2) ~ .", frame)
    assert "birth weight" not in data.design.variables
    assert_array_equal(data.rows.sample(120).successes, people.z < 2)
    assert_array_equal(
        held_out(data.design, data.outcome, frame[:9]).rows.sample(9).successes, people.z[:9] < 2
    )
    assert from_formula("I(g == 'b') ~ x", people).tally.events == (people.g == "b").sum()
    with pytest.raises(DataError, match="the same in every row"):
        from_formula("I(g == 'bb') ~ x", people)


@pytest.mark.parametrize("make", [by_formula, by_arrays])
@pytest.mark.parametrize("events", [[0, 1, 3, 4], [1, 3, 3, 1]])
def test_proportions_with_weights_are_pointed_to_trials(make, events):
    with pytest.raises(DataError, match=r"holds proportions.*trials=") as refusal:
        make(np.array(events) / 4, weights=[4] * 4)
    assert "ordinal" not in str(refusal.value)
    assert make(events, trials=[4] * 4).tally.events == 8
    assert make([0.25, 0.75], weights=[4, 2], event=0.75).tally.events == 2  # labels, by request
