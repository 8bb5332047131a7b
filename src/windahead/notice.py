"""Something that the reader of a forecast should know, as data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """What a forecast lacks, or what was set aside to make it. Instants are seconds since 1970.

    Attributes:
        kind: A fixed word or two, like "bad-reading". docs/warnings.md lists them.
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
