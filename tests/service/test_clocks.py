"""The clock that follows the readings."""

import time

import pytest

from windahead.service.clocks import ReadingsClock


def test_it_runs_in_real_time_and_stops_short_of_the_next_origin(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 50)
    clock = ReadingsClock(origin=9000, step=900, elapsed=120)
    assert clock.now() == 9120
    monkeypatch.setattr(time, "monotonic", lambda: 80)
    assert clock.now() == 9150
    monkeypatch.setattr(time, "monotonic", lambda: 5000)
    assert clock.now() == 9899
    clock.move_to(9900)
    assert clock.now() == 9900


def test_a_jump_is_undone_when_its_rows_are_not_stored():
    clock = ReadingsClock(origin=9000, step=900)
    with pytest.raises(OSError), clock.set_back_on_error():
        clock.move_to(9900)
        assert not clock.is_behind(9900)
        raise OSError
    assert clock.is_behind(9900)
