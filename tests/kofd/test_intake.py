import numpy as np

from kofd import Learner

LIMITS = {"a": {"min": 0, "max": 50, "missing": [-200, 9.5]}}


def learner():
    return Learner(["a", "b"], 2, method="algorithm1", sensor=LIMITS)


def test_a_sensors_range_and_markers_hold_for_steps_and_blocks_alike():
    steps, blocks = learner(), learner()
    values = [3.0, -200, 9.5, 50.0, 50.1, -0.1, 7.0]
    reasons = [steps.tell({"a": x, "b": x}, x).rejected.get("a") for x in values]
    missing, outside = "marked as missing", "out of range"
    assert reasons == [None, missing, missing, None, outside, outside, None]

    blocks.schedule(len(values))
    estimates = blocks.tell_block(np.repeat(values, 2).reshape(-1, 2), values)
    assert estimates.rejected == ((1, "a"), (2, "a"), (4, "a"), (5, "a"))
    assert blocks.save() == steps.save()


def test_numbers_of_any_numeric_type_are_readings():
    plain, mixed = learner(), learner()
    plain.tell({"a": 2.0, "b": 3.0}, 1.0)
    assert not mixed.tell({"a": np.float32(2), "b": 3}, np.int64(1)).rejected
    assert mixed.save() == plain.save()
