"""What a reproduction hands to the command."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dephase.results.summary import Summary

if TYPE_CHECKING:
    from dephase.report.page import Page, Section


@dataclass(frozen=True)
class Reproduction:
    """The verdict and tables, the same as plain values, and a function that draws the figures when they are wanted."""

    title: str
    summary: Summary
    values: dict[str, Any]
    sections: Callable[[], Sequence[Section]]

    def page(self) -> Page:
        from dephase.report.page import Page

        return Page(self.title, self.summary, self.sections())
