from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from windahead import InputError, clock


@pytest.mark.parametrize(
    ("duration", "seconds"),
    [("1h30m", 5400), ("1.5 Hours", 5400), ("2 mins", 120), ("1mo", 31 * 86400), (timedelta(days=1), 86400)],
)
def test_durations(duration, seconds):
    assert clock.seconds(duration, "every") == seconds


@pytest.mark.parametrize("text", ["soon", "4", "3 parsecs", "-1h", "1M"])
def test_a_wrong_duration_is_named(text):
    with pytest.raises(InputError, match=f"^every: '{text}' ") as raised:
        clock.seconds(text, "every")
    assert (raised.value.argument, raised.value.value) == ("every", text)


@pytest.mark.parametrize(("every", "hours"), [("1d", [23, 24]), ("24h", [24, 24])])
def test_only_days_follow_a_change_of_the_clocks(every, hours):
    first = int(datetime(2026, 3, 28, 12, tzinfo=UTC).timestamp())  # Berlin's clocks go forward that night
    instants = clock.series(first, first + 2 * clock.DAY, every, "Europe/Berlin", "every")
    assert (np.diff(instants) / 3600).tolist() == hours
