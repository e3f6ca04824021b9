"""The escaping that makes a spreadsheet read a CSV cell as text."""

import re

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
# A formula; a number, date or time; a date with a month's name, such as the arm name "sep-3"; or a boolean.
CONVERTED_TEXT_PATTERN = re.compile(
    rf"[=+\-@].*|(?=.*\d)[\d .,:/%$()+\-]+(e[+-]?\d+)?|\d+[ /-]?{_MONTH}|{_MONTH}[ /-]?\d+|true|false", re.IGNORECASE
)


def escape_spreadsheet_text(text: str) -> str:
    """Return `text` on one line, after an apostrophe if a spreadsheet would evaluate it or convert its type."""
    text = " ".join(text.split())
    return f"'{text}" if CONVERTED_TEXT_PATTERN.fullmatch(text) else text
