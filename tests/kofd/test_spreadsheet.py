import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kofd.spreadsheet import escape, unescape


@pytest.mark.parametrize("text", ["=A1", "+1", "-x", "@SUM(A1)", "\tx", "\r=1", "  =1", "＝1"])
def test_a_formula_becomes_text(text):
    assert escape(text) == "'" + text


@settings(derandomize=True)
@given(st.text("'=+-@ \ta1", max_size=5))
def test_escaping_can_be_undone(text):
    assert unescape(escape(text)) == text
