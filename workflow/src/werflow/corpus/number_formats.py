"""A number or a time as a spreadsheet shows it under a number format, such as `0%` or `h:mm`."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal

_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|y+|m+|d+|h+|s+(?:\.0+)?|[#?0][#?0,]*(?:\.[#?0]*)?|.',
    re.I,
)
_EPOCH = datetime(1899, 12, 31)

Moment = date | time | timedelta


def _literal(token: str) -> str:
    """What a token that stands for no part of the value shows."""
    if token[0] == "[":  # a currency, as in [$€-407], or else a colour or a condition
        return token[2:-1].partition("-")[0] if token[1:2] == "$" else ""
    return {'"': token[1:-1], "\\": token[1:], "_": " ", "*": ""}.get(token[0], token)


def general(value: float) -> str:
    return str(int(value)) if value == int(value) else f"{value:.15g}"


def _digits(value: float, pattern: str) -> str:
    whole, _, fraction = pattern.partition(".")
    rounded = Decimal(general(value)).scaleb(len(fraction)).to_integral_value(ROUND_HALF_UP)
    before, after = divmod(int(rounded), 10 ** len(fraction))
    shown = f"{before:{',' * (',' in whole)}}".zfill(whole.count("0"))
    decimals = str(after).zfill(len(fraction)).rstrip("0").ljust(fraction.count("0"), "0")
    return f"{shown}.{decimals}" if decimals else shown


def shown_number(value: float, code: str) -> str:
    """A number as a spreadsheet shows it under a format code.

    >>> [shown_number(*cell) for cell in [(0.5, "0%"), (7, "000"), (-1234.5, '"$"#,##0.00')]]
    ['50%', '007', '-$1,234.50']
    """
    tokens = _TOKEN.findall(code.partition(";")[0])
    slots = [t for t in tokens if t[0] in "#?0" or t.lower() == "general"]
    if len(slots) > 1 and not set("".join(slots)) - {"0"}:  # a code, such as 000-000
        digits = iter(_digits(value, "".join(slots)))
        if len(_digits(value, "0")) <= len("".join(slots)):
            return "".join(
                "".join(next(digits) for _ in t) if t in slots else _literal(t) for t in tokens
            )
    if len(slots) != 1:  # text, a fraction or an exponent
        return general(value)
    size = abs(value) * 100 ** tokens.count("%")
    number = general(size) if slots[0].lower() == "general" else _digits(size, slots[0])
    return "-" * (value < 0) + "".join(number if t in slots else _literal(t) for t in tokens)


def as_datetime(value: Moment) -> datetime:
    if isinstance(value, timedelta):
        return _EPOCH + value
    if isinstance(value, time):
        return datetime.combine(_EPOCH, value)
    return value if isinstance(value, datetime) else datetime.combine(value, time())


def elapsed_seconds(value: time | timedelta) -> float:
    return (as_datetime(value) - _EPOCH).total_seconds()


def shown_moment(value: Moment, code: str) -> str:
    """A date or time as a spreadsheet shows it under a format code.

    >>> shown_moment(time(1, 2), "h:mm"), shown_moment(date(2024, 5, 3), "d mmmm yyyy")
    ('1:02', '3 May 2024')
    """
    moment, tokens = as_datetime(value), _TOKEN.findall(code.partition(";")[0])
    lowered = [token.lower() for token in tokens]
    clock = [n for n, token in enumerate(lowered) if re.match(r"\[?[ymdhs]+(\]|\.0+)?$", token)]
    letters, elapsed = [lowered[n].strip("[")[0] for n in clock], (moment - _EPOCH).total_seconds()
    names = {"mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A", "yy": "%y", "yyyy": "%Y"}
    hour = (moment.hour - 1) % 12 + 1 if "am/pm" in lowered else moment.hour
    shown = [moment.strftime("%p") if t.lower() == "am/pm" else _literal(t) for t in tokens]
    for place, (n, letter) in enumerate(zip(clock, letters, strict=True)):
        token = lowered[n]
        is_minute = "h" in letters[place - 1 : place] or "s" in letters[place + 1 : place + 2]
        if token in names:
            shown[n] = moment.strftime(names[token])
        elif token[0] == "[":
            count = int(elapsed // {"h": 3600, "m": 60}.get(letter, 1))
            shown[n] = str(count).zfill(len(token) - 2)
        else:
            month = moment.minute if is_minute else moment.month
            second = moment.second + moment.microsecond / 1e6
            parts = {"y": moment.year, "m": month, "d": moment.day, "h": hour, "s": second}
            shown[n] = _digits(parts[letter], token.replace(letter, "0"))
    return "".join(shown)
