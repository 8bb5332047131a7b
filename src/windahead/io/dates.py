"""Month names, and the order of day, month and year in a file's dates."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from windahead import clock
from windahead.io.sheets import Sheet

DateOrder = Literal["dmy", "mdy", "ymd"]

# Without accents, in English, German, French, Spanish, Italian, Portuguese, Dutch, Polish and Scandinavia's languages.
_MONTH_NAMES = (
    "january januar janner janvier enero gennaio janeiro januari styczen stycznia",
    "february februar fevrier febrero febbraio fevereiro februari luty lutego",
    "march marz maerz mrz mars marzo marco maart mrt marts marzec marca",
    "april avril abril aprile kwiecien kwietnia",
    "may mai mayo maggio maio mei maj maja",
    "june juni juin junio giugno junho czerwiec czerwca",
    "july juli juillet julio luglio julho lipiec lipca",
    "august aout agosto augustus augusti sierpien sierpnia",
    "september septembre septiembre settembre setembro wrzesien wrzesnia",
    "october oktober octobre octubre ottobre outubro pazdziernik pazdziernika",
    "november novembre noviembre novembro listopad listopada",
    "december dezember decembre diciembre dicembre dezembro desember grudzien grudnia",
)
_SHORTEST_ABBREVIATION = 3


def _months_by_word() -> dict[str, int]:
    """Every name, and every start of a name that fits only one month: 'jui' could be juin or juillet."""
    months: dict[str, set[int]] = {}
    for month, names in enumerate(_MONTH_NAMES, 1):
        for name in names.split():
            for length in range(_SHORTEST_ABBREVIATION, len(name) + 1):
                months.setdefault(name[:length], set()).add(month)
    return {word: found.pop() for word, found in months.items() if len(found) == 1}


MONTHS = _months_by_word()
WEEKDAY = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun|die|mit|don|fre|sam|son|lun|mer|jeu|ven|dim)[a-z]*"
    r"|mardi|mo|di|mi|do|fr|sa|so)\.?,? "
)
# A date's three fields are `a`, `b` and `c`, since which is the day is not yet known.
DATE = (
    rf"^'?(?:{WEEKDAY})?"
    r"(?<a>\d{1,4}|[a-z]{3,12})(?:st|nd|rd|th|er)?(?<mark>[-/. 年]) ?"
    r"(?<b>\d{1,2}|[a-z]{3,12})(?:st|nd|rd|th)?[-/., 月]+"
    r"(?<c>\d{4}|\d{1,2})[日.]?"
)
_FARTHEST_AHEAD = 31 * clock.DAY  # that a file's only date is taken to lie
_LAST_PLAUSIBLE_YEAR = 2069  # two digits from 70 on mean the 1900s


def told_order(day_first: bool | None, year_first: bool | None) -> DateOrder | None:
    """The order that these options or keys ask for."""
    if year_first:
        return "ymd"
    if day_first is None:
        return None
    return "dmy" if day_first else "mdy"


def plain(text: pl.Expr) -> pl.Expr:
    """A spelling in lower case and single spaces, without accents or the 'de' of '14 de enero'."""
    text = text.str.normalize("NFKD").str.replace_all(r"\p{Mn}", "").str.to_lowercase()
    return text.str.replace_all(r"\s+", " ").str.replace_all(" de ", " ", literal=True)


def _field(name: str) -> pl.Expr:
    month = pl.col(name).replace_strict(MONTHS, default=None, return_dtype=pl.Int64)
    return pl.col(name).cast(pl.Int64, strict=False).fill_null(month)


def midnight(order: DateOrder) -> pl.Expr:
    """Seconds since 1970 at the start of the date in the fields a, b and c, or null if there is no such date.

    `order` counts only where a year of four digits or a month's name does not settle it.
    """
    a, b, c = map(_field, "abc")
    month_named_first = pl.col("a").str.contains("^[a-z]")
    may_start_with_year = (pl.col("a").str.len_chars() == 2) & (pl.col("c").str.len_chars() <= 2)
    year_first = pl.col("a").str.contains(r"^\d{4}$") | (may_start_with_year & (order == "ymd"))
    month_second = year_first | pl.col("b").str.contains("^[a-z]") | (~month_named_first & (order != "mdy"))

    year = pl.when(year_first).then(a).otherwise(c)
    year_digits = pl.when(year_first).then("a").otherwise("c").str.len_chars()
    century = pl.when(year + 2000 <= _LAST_PLAUSIBLE_YEAR).then(2000).otherwise(1900)
    year = pl.when(year_digits == 4).then(year).when(year_digits == 2).then(year + century)
    month = pl.when(month_second).then(b).otherwise(a)
    day = pl.when(year_first).then(c).when(month_second).then(a).otherwise(b)

    well_formed = ~(month_named_first & pl.col("b").str.contains("^[a-z]")) & ~pl.col("a").str.contains(r"^\d{3}$")
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
    return pl.when(well_formed).then(date.dt.epoch("s"))


def date_order(sheet: Sheet, columns: Sequence[str]) -> DateOrder | None:
    """The one order that fits all the dates in these columns. None if no date depends on it."""
    texts = [sheet.rows[column].alias("text") for column in columns if sheet.rows[column].dtype == pl.String]
    if not texts:
        return None
    return order_of(pl.concat(text.unique() for text in texts), sheet, columns)


def order_of(texts: pl.Series, sheet: Sheet, columns: Sequence[str]) -> DateOrder | None:
    """As `date_order`, from the columns' distinct `texts`. It raises Unsettled if several orders fit."""
    dates = texts.alias("text").to_frame().filter(~pl.col("text").str.contains(r"^\d{4}"))
    dates = dates.with_columns(fields=plain(pl.col("text")).str.extract_groups(DATE)).unnest("fields")
    dates = dates.filter(pl.col("a").str.contains(r"^\d\d?$")).unique(["a", "b", "c"], maintain_order=True)
    if dates.is_empty():
        return None
    days = dates.select("text", dmy=midnight("dmy"), mdy=midnight("mdy"), ymd=midnight("ymd"))

    def ask(why: str, key: str) -> None:
        for column in columns:
            unsettled = pl.col(column).cast(pl.String).is_in(days["text"].implode())
            sheet.refuse_unsettled(unsettled, column, why, key, "true")

    by_custom = (dates["mark"] == ".").all()  # wherever dates are written with dots, the day comes first
    fitting = [order for order in ("dmy", "mdy") if not days[order].has_nulls()]
    if _may_start_with_year(days, fitting, by_custom or dates["b"].str.contains("^[a-z]").all()):
        ask("may have the year first, or last.", "year_first")
    if len(fitting) == 2 and days["dmy"].equals(days["mdy"]):
        return None
    if len(fitting) == 2 and not by_custom:
        days = days.filter(pl.col("dmy") != pl.col("mdy"))
        ask("may have the day or the month first.", "day_first")
    return "mdy" if days["mdy"].count() > days["dmy"].count() else "dmy"


def _may_start_with_year(days: pl.DataFrame, fitting: list[str], customary: bool) -> bool:
    """Whether dates like 26/12/13 are as likely to be of 2026 as of 2013: they lie closer together when read so."""
    if days["ymd"].has_nulls() or any(days["ymd"].equals(days[order]) for order in fitting):
        return False
    if not fitting:
        return True
    spans = days.select(pl.exclude("text").max() - pl.exclude("text").min()).row(0, named=True)
    if days.height == 1:
        last = clock.now() + _FARTHEST_AHEAD  # one date has only its nearness to today to go by
        others = [days[order][0] for order in fitting if days[order][0] < last]
        with_year_first = days["ymd"][0]
        if with_year_first >= last:
            return False
        return not others or (not customary and with_year_first > max(others))
    return spans["ymd"] <= min(spans[order] for order in fitting)
