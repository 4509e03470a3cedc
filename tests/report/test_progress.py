import io

import pytest

from predstate.cli.progress import progress_bars
from predstate.core import progress


@pytest.mark.parametrize("terminal", [True, False])
def test_bars_go_to_a_terminal_alone(terminal, monkeypatch, capsys):
    errors = io.StringIO()
    errors.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", errors)
    monkeypatch.setenv("TERM", "xterm")
    with progress_bars():
        progress.report("Reading [/x].csv", 0.5)
        print("{}")
    assert ("Reading [/x].csv" in errors.getvalue()) == terminal
    assert capsys.readouterr().out == "{}\n"
    assert progress.listener.get() is None
