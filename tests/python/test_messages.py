"""Messages in Python's own terms, and the progress bar."""

import io
import logging
import re
import sys
from pathlib import Path

import pytest

import astra_c
from astra_c import _progress
from astra_c._calls import in_python


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("add --overwrite.", "add overwrite=True."),
        ("--no-beam-drift turns that off", "beam_drift=False turns that off"),
        ("add --rings auto, or --pad 1.5", 'add rings="auto", or pad=1.5'),
        ("--min (3) is above --max (2)", "`min` (3) is above `max` (2)"),
        ("give --angles FILE, or --angle-step", "give angles=..., or `angle_step`"),
        ("such as --device cuda:0,1", 'such as device="cuda:0,1"'),
        ("join them with astra-c stitch", "join them with astra_c.stitch"),
        ('a--rings.h5, --bin.h5 and "x --bin"', 'a--rings.h5, --bin.h5 and "x --bin"'),
    ],
)
def test_flags_become_keywords(said, meant):
    assert in_python(said) == meant


def test_no_message_of_the_library_s_keeps_a_flag():
    sources = (Path(__file__).parents[2] / "src").rglob("*.[ch]")
    texts = [text for path in sources for text in re.findall(r'"(.*?)(?<!\\)"', path.read_text())]
    with_flags = [text for text in texts if re.search(r"(^| )--[a-z][a-z-]*(?![\w=-])", text)]
    assert len(with_flags) > 200
    said = (in_python(text.replace('\\"', "")) for text in with_flags)
    assert [text for text in said if re.search(r"(^| )--[a-z]", text)] == []


def test_errors_warnings_and_notes_name_keywords(caplog):
    astra_c.simulate("scan.h5", columns=32, rows=2, views=40)
    caplog.set_level(logging.INFO, "astra_c")
    with pytest.warns(
        astra_c.ScanWarning, match='`subsets` has no effect: it is for algorithm="sart"'
    ):
        astra_c.reconstruct("scan.h5", "volume.h5", algorithm="cgls", subsets=2)
    assert "choosing `iterations` on" in caplog.text
    with pytest.raises(astra_c.BadInputError, match="overwrite=True"):
        astra_c.reconstruct("scan.h5", "volume.h5")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("screen", "progress", "is_shown"),
    [
        ("terminal", None, True),
        ("notebook", None, True),
        ("log", None, False),
        ("log", True, True),
        ("terminal", False, False),
    ],
)
def test_the_bar_is_shown_where_it_is_seen(screen, progress, is_shown, monkeypatch):
    monkeypatch.setattr(_progress, "PATIENCE", 0)
    monkeypatch.setattr(sys, "stderr", Terminal() if screen == "terminal" else io.StringIO())
    if screen == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    astra_c.simulate("scan.h5", columns=32, rows=2, views=40, progress=progress)
    assert bool(re.search(r"astra_c: +\d+%", sys.stderr.getvalue())) == is_shown
    assert ("100%" in sys.stderr.getvalue()) >= (progress is True)
