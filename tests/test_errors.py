"""A message names an argument as its caller typed it."""

import ast
import re

import pytest
from helpers import ROOT, run

import windahead

SOURCE = ROOT / "src" / "windahead"
SPELL_BOTH_WAYS = {SOURCE / "io/exports" / name for name in ("options.py", "questions.py")}  # see io/test_wording.py


def texts_in(path):
    """The file's strings, other than docstrings."""
    tree = ast.parse(path.read_text())
    docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and id(node) not in docstrings]
    return [node.value for node in constants if isinstance(node.value, str)]


def test_no_flag_is_spelled_out_outside_the_commands_unless_in_a_whole_command():
    found = []
    for path in sorted(set(SOURCE.rglob("*.py")) - set(SOURCE.glob("cli/*.py")) - SPELL_BOTH_WAYS):
        for text in texts_in(path):
            if re.search(r"(?<![\w-])--[a-z]", re.sub(r"(`windahead|`ray|curl) [^`]*", "", text)):
                found.append((path.name, text))
    assert found == []


def test_the_same_fault_in_python_and_in_a_command(folder, tmp_path):
    with pytest.raises(windahead.InputError, match=r"^start: 'soon' is not a time") as raised:
        windahead.backtest(folder, start="soon")
    assert (raised.value.argument, raised.value.value) == ("start", "soon")
    assert "Error: --from: 'soon' is not a time" in run("backtest", folder, "--from", "soon", cwd=tmp_path).stderr
