"""Users' text in the CSV files that kofd writes: a spreadsheet must never run it as a formula."""

import re

# Apostrophes that already stand before a formula count too, so that escaping can be undone.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")


def escape(text: str) -> str:
    """Put an apostrophe before text that would be read as a formula. Not for numbers.

    >>> escape("=1+1"), escape("Valentia"), escape("'s-Hertogenbosch")
    ("'=1+1", 'Valentia', "'s-Hertogenbosch")
    """
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(cell: str) -> str:
    """The text that `escape` was given.

    >>> unescape("'=1+1"), unescape("'s-Hertogenbosch")
    ('=1+1', "'s-Hertogenbosch")
    """
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
