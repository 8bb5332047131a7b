"""Something that the reader of a forecast should know, as data."""

from collections.abc import Iterable
from dataclasses import dataclass

_MOST_OF_A_KIND = 5  # sentences, so that a large fleet's notices fit on a screen


@dataclass(frozen=True)
class Notice:
    """What a forecast lacks, or what was set aside to make it. Instants are seconds since 1970.

    One that starts after the origin concerns only the intervals in its span. Any other concerns the whole forecast.

    Attributes:
        kind: A fixed word, or words with hyphens, like "bad-reading". docs/warnings.md lists them.
        sentence: For people. It names its farms and times itself, so that it can stand alone.
        farms: The farms that it is about, or none if it is about the whole fleet.
        start: When it began, if it has a span.
        end: When it ended, or will.
    """

    kind: str
    sentence: str
    farms: tuple[str, ...] = ()
    start: int | None = None
    end: int | None = None


def sentences(notices: Iterable[Notice]) -> list[str]:
    """What to tell a person: the first few sentences of each kind, and how many more there are."""
    by_kind: dict[str, dict[str, None]] = {}
    for notice in notices:
        by_kind.setdefault(notice.kind, {})[notice.sentence] = None
    told = []
    for kind, distinct in by_kind.items():
        told += list(distinct)[:_MOST_OF_A_KIND]
        if len(distinct) > _MOST_OF_A_KIND:
            told.append(f"Notices of the kind '{kind}' that are not shown: {len(distinct) - _MOST_OF_A_KIND}.")
    return told
