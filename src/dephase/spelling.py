"""What a misspelt name probably meant."""

from collections.abc import Iterable
from difflib import get_close_matches


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of an error message: the closest choice, ignoring letter case, or else all of them."""
    by_lower = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), by_lower, n=1)
    return f"did you mean {by_lower[close[0]]!r}?" if close else f"choose from {', '.join(by_lower.values())}"
