"""Files that change while the service runs."""

import subprocess
import sys

import numpy as np
import polars as pl
import watchfiles
from running import BEGIN, HOUR, in_process, readings, until

from windahead.service import watcher
from windahead.service.live import LiveFleet


def power_after_an_hour(service):
    return service.fleet.actual_mw(np.array(BEGIN + HOUR)).tolist()


def write_readings(path, *mw):
    path.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(readings(BEGIN + HOUR, *mw)).write_csv(path)


def test_events_alone_bring_a_new_folder_a_change_and_a_removal(served, served_models, set_time, monkeypatch):
    monkeypatch.setattr(watcher, "UNASKED_LOOK_AFTER", HOUR)
    set_time(HOUR + 10)
    file = served / "measurements" / "new.csv"
    with in_process(served, served_models[1]) as client:
        service = client.service
        service.run_in_background()
        write_readings(file, 1, 2, 3)
        until(lambda: power_after_an_hour(service) == [1, 2, 3])
        write_readings(file, 4, 5, 6)
        until(lambda: power_after_an_hour(service) == [4, 5, 6])
        file.unlink()
        until(lambda: np.isnan(power_after_an_hour(service)).all())


def test_files_are_still_found_when_they_cannot_be_watched(served, served_models, set_time, monkeypatch):
    def no_watches_left(*folders, **options):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(watchfiles, "watch", no_watches_left)
    set_time(HOUR + 10)
    with in_process(served, served_models[1]) as client:
        client.service.run_in_background()
        write_readings(served / "measurements" / "new.csv", 1, 2, 3)
        until(lambda: power_after_an_hour(client.service) == [1, 2, 3])


def test_only_the_file_at_fault_is_left_out_though_its_name_begins_as_anothers(served, set_time):
    good = served / "measurements" / "a.csv"
    bad = served / "measurements" / "a.csv copy.xlsx"
    write_readings(good, 1, 2, 3)
    off_the_grid = pl.DataFrame(readings(BEGIN + 2 * HOUR + 20 * 60, 1))
    off_the_grid.write_excel(bad)
    live = LiveFleet(served)
    assert list(live.problems) == [str(bad)]
    assert power_after_an_hour(live) == [1, 2, 3]


def test_a_script_that_serves_from_a_daemon_thread_can_end(served, served_models):
    script = """
import sys, threading, time, windahead

options = {"port": 0, "follow_readings": True, "retrain": None}
serving = threading.Thread(target=windahead.serve, args=sys.argv[1:], kwargs=options, daemon=True)
serving.start()
while not any("watch" in thread.name for thread in threading.enumerate()):
    assert serving.is_alive()
    time.sleep(0.1)
time.sleep(1)
"""
    done = subprocess.run([sys.executable, "-c", script, served, served_models[1]], capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
