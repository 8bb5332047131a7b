"""Questions and errors name options as their caller typed them, and the suggested call can be pasted."""

import inspect
import re
import shlex

import pytest
import typer
from helpers import breeze, export, readings

import windahead
from windahead import InputError
from windahead.cli.app import app
from windahead.io.exports.options import Options

HILL = {"farm": "Hill", "capacity": 10, "timezone": "UTC", "stamps": "end"}
BARE = "When,A,B\n01/02/2026 01:00,1500,7\n01/02/2026 02:00,2500,8\n"
TWO_FARMS = "Time,Site,MW\n" + "".join(
    f"2026-01-13 0{hour}:00Z,{farm},1\n" for hour in (1, 2) for farm in ("Bob's Hill", "Dale")
)
TWO_RUNS = "Time,Issued,Wind speed (m/s)\n2026-01-13 01:00Z,2026-01-13 00:00Z,5\n"
YEAR_OPEN = "Time,MW\n" + "".join(f"25/12/{day} {hour}:00,1\n" for day in (13, 14) for hour in (1, 2))


def refusal(call, *arguments, **options):
    with pytest.raises(InputError) as raised:
        call(*arguments, **options)
    return raised.value


def suggestion(error):
    return str(error).partition("\nTry:\n  ")[2]


def command(*words):
    app(list(map(str, words)), standalone_mode=False)


def test_the_function_the_command_and_the_options_agree():
    function = inspect.signature(windahead.import_files).parameters
    flags = {parameter.name for parameter in typer.main.get_command(app).commands["import"].params}
    documented = re.findall(r"^    (\w+): ", inspect.getdoc(windahead.import_files).partition("Returns:")[0], re.M)
    assert set(function) == flags == {"paths", "into", *Options.model_fields}
    assert documented == list(function)
    assert all(function[name].default is None for name in Options.model_fields)


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        (BARE, HILL, "power='COLUMN': in .* one of 'A' .* give columns='farms' or columns='turbines'"),
        (export([1, 2], "Power"), HILL, "unit='UNIT': 'Power' has no unit"),
        (export([1, 2]), {}, "farm='NAME': .* does not say which farm"),
        (export([1, 2]), {}, r"stamps='start\|end': whether"),
        (export([1, 2]), {}, "timezone='ZONE': .* has no time zone"),
        (export([1, 2]), {}, "capacity='MW': .* with table='farms'"),
        (BARE, HILL, "day_first=TRUE_OR_FALSE: .* may have the day or the month first"),
        (YEAR_OPEN, HILL, "year_first=TRUE_OR_FALSE: .* give day_first=True or day_first=False"),
        (export(range(100, 1300, 100), "Energy (kWh)"), HILL, "counter=TRUE_OR_FALSE: the energy"),
        (export([1]), HILL, "interval='DURATION': .* only one time"),
        (TWO_FARMS, HILL, "where='Site=VALUE': .* and the option farm is none of them"),
        (export([1, 2], "Power (kW)"), HILL | {"unit": "MW"}, "confirm='unit': .* but the option unit says MW"),
        (export(breeze(9), "Power (kW)"), HILL, "confirm='values': .* check the options unit, decimal and capacity"),
        (TWO_RUNS, HILL | {"table": "weather"}, "weather_delay='DURATION': how long"),
        (export([1, 2], "Speed (m/s)"), HILL | {"table": "weather"}, "known_ahead='DURATION': .* column='issued_at="),
        (export([1, 2]), HILL | {"counter": True}, "^counter=True is for energy, .* Give unit='kWh' or MWh"),
        (export([1, 2]), HILL | {"farm_column": "Park"}, "^farm_column: .* has no column 'Park'"),
        (export([900, 800, 700]), HILL, "is impossible .* The option unit converts, and capacity sets"),
        (b"Time,P\xe4\n", {"encoding": "utf-8"}, "name its encoding: encoding='cp1252'"),
    ],
)
def test_python_is_answered_in_python(bring, text, options, said):
    message = str(refusal(bring, text, **options))
    assert re.search(said, message)
    assert "--" not in message


@pytest.mark.parametrize(
    ("name", "value"),
    [("timezone", "Mars"), ("first_period", 2), ("unit", "hp"), ("capacity", "lots"), ("power", "Q"), ("step", "2d")],
)
def test_a_bad_option_is_named_as_it_was_typed(bring, tmp_path, fleet, name, value):
    options = HILL | {name: value}
    error = refusal(bring, export([1, 2]), **options)
    assert str(error).startswith(f"{name}: ")
    assert (error.argument, error.value) == (name, value)

    flags = [f"--{option.replace('_', '-')}={given}" for option, given in options.items()]
    error = refusal(command, "import", tmp_path / "export.csv", "--into", fleet, *flags)
    assert error.argument == f"--{name.replace('_', '-')}"
    assert str(error).startswith(f"{error.argument}: ")


def test_an_unknown_import_is_named_as_it_was_typed(bring, fleet):
    bring(export([1, 2]), **HILL)
    assert str(refusal(windahead.imports, fleet, undo=7)).startswith("undo: ")
    assert str(refusal(command, "imports", fleet, "--undo", 7)).startswith("--undo: ")


def test_the_suggested_call_works_once_its_blanks_are_filled(bring, tmp_path, fleet):
    error = refusal(bring, BARE, farm="Bob's Hill")
    assert (error.file, error.argument) == (str(tmp_path / "export.csv"), "power")
    call = suggestion(error)
    with pytest.raises(NameError):  # no answer is guessed
        eval(call)
    blanks = {"COLUMN": "A", "UNIT": "kW", "TRUE_OR_FALSE": "True", "ZONE": "UTC", "start|end": "end", "'MW'": "10"}
    for blank, answer in blanks.items():
        call = call.replace(blank, answer)
    assert eval(call).changed
    assert readings(fleet, "Bob's Hill") == {"2026-02-01 01:00": 1.5, "2026-02-01 02:00": 2.5}


def test_an_answer_joins_the_values_that_its_option_has(bring, fleet):
    texts = {"a.csv": export([1, 2], "Power (kW)"), "b.csv": export([3, 4], "Power (kW)", first=3)}
    error = refusal(bring, texts, **HILL, unit="MW", confirm="values")
    assert error.file is None
    assert suggestion(error).endswith("confirm=['values', 'unit'])")
    eval(suggestion(error))
    assert list(readings(fleet).values()) == [1, 2, 3, 4]


def test_several_capacities_are_one_list_in_python_and_quoted_flags_in_a_shell(bring, tmp_path, fleet):
    call = suggestion(refusal(bring, TWO_FARMS, stamps="end"))
    assert call.endswith("""stamps='end', capacity=["Bob's Hill=MW", 'Dale=MW'])""")
    eval(call.replace("=MW", "=5"))

    other = tmp_path / "another fleet"
    line = suggestion(refusal(command, "import", tmp_path / "export.csv", "--into", other, "--stamps", "end"))
    program, *words = shlex.split(line.replace("=MW", "=5"))
    assert program == "windahead"
    command(*words)
    assert windahead.load_fleet(other).names == windahead.load_fleet(fleet).names == ["Bob's Hill", "Dale"]


def test_the_ledger_keeps_flags_whoever_called(bring, fleet):
    bring(export([1, 2]), **HILL, day_first=False)
    options = "--farm Hill --timezone UTC --stamps end --month-first --capacity 10"
    assert windahead.imports(fleet)["options"].to_list() == [options]


def test_the_result_displays_itself(bring, tmp_path):
    path = tmp_path / "export.csv"
    assert repr(bring(export([1, 2]), **HILL)).splitlines() == [
        str(path),
        "  time: 'Time'",
        "  power_mw: 'Power (MW)' in MW",
        "  farm: 'Hill'",
        "  time zone: UTC",
        "  step: 1h; times mark the end of each interval",
        "Stated: Hill: capacity_mw = 10.0, fleet.toml: timezone = UTC, fleet.toml: step = 1h.",
        "Import 1, rows of measurements: 2 added, 0 changed, 0 unchanged.",
    ]
    assert repr(bring(export([1, 2]))).splitlines() == [
        f"Imported before, and left alone: {path}.",
        "These measurements were in the fleet already, so nothing changed.",
    ]
