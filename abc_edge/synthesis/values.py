"""Sample formatted values: prices, measurements, dates, times, numbers and codes."""

import string
from random import Random

_SYMBOLS = {
    "9": string.digits,
    "1": string.digits[1:],
    "A": string.ascii_uppercase,
    "L": "ABCDEFGHJKLMNPRSTUVWXYZ",
    "X": string.digits * 2 + "ABCDEFGHJKLMNPQRSTUVWXYZ",
    "H": string.digits + "ABCDEF",
    "h": string.digits + "abcdef",
}
_PRICE_FORMATS = (
    "€{}", "€{}", "€ {}", "{}€", "{} €", "{} €", "${}", "${}", "${}", "$ {}", "{}$", "£{}", "£{}",
    "£ {}", "¥{}", "¥{}", "¥ {}", "{} zł", "{} Kč", "{} kr", "{} Ft", "{} lei", "CHF {}", "EUR {}",
    "{} EUR", "USD {}", "R$ {}", "RM{}", "RM {}", "{}/kg", "€{}/m²", "-{}", "-€{}", "-${}", "({})",
    "@{}", "{}",
)  # fmt: skip
_UNITS = (
    "°", "°", "°", "°C", "°C", "°C", "°F", "%", "%", "kg", "g", "mg", "µg", "µm", "µF", "µs", "µl",
    "mm", "cm", "m", "km", "m²", "m²", "cm²", "km²", "m³", "m³", "cm³", "m³/h", "µg/m³", "l", "L",
    "ml", "V", "mV", "A", "mA", "W", "kW", "kWh", "Hz", "MHz", "bar", "psi", "kPa", "rpm", "km/h",
    "mph", "dB", "lb", "oz", "ft", "min", "h", "s", "GB", "pcs",
)  # fmt: skip
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()  # noqa: SIM905
_DATE_FORMATS = (
    "{d:02}/{m:02}/{y}", "{d:02}.{m:02}.{y}", "{d:02}-{m:02}-{y}", "{y}-{m:02}-{d:02}",
    "{y}/{m:02}/{d:02}", "{m:02}/{d:02}/{s:02}", "{d:02}.{m:02}.{s:02}", "{d:02}-{m:02}-{s:02}",
    "{m}/{d}/{s:02}", "{m}/{d}/{y}", "{d}/{m}/{y}", "{d}/{m}",
    "{d}.{m}.{y}", "{m:02}/{y}", "{d:02} {n} {y}", "{d:02}{n}{s:02}",
    "{d:02}-{n}-{y}", "{n} {y}", "{y}{m:02}{d:02}", "{y}.{m:02}.{d:02}",
)  # fmt: skip
_CODE_PATTERNS = (
    "999-999-9999", "(999) 999-9999", "+19 999 999 999", "+19-199-9999999", "09-9999 9999",
    "09 99 99 99 99", "199.199.9.19", "HH:HH:HH:HH:HH:HH", "hhhhhhhh-hhhh-hhhh-hhhh-hhhhhhhhhhhh",
    "XXXXX-XXXXX-XXXXX-XXXXX", "AA99 9999 9999 9999 9999 99", "1LLXX99X9LL999999",
    "9 999999 999999", "9999999999999", "999999999999", "000999999999", "AA00099999", "(999999-A)",
    "99999", "A9A 9A9", "AA9 9AA", "#999999", "v1.9.19", "1.9.9", "AAA/9999/99", "****9999",
    "999999-A", "AA-9999", "A999", "1999",
)  # fmt: skip
_REFERENCE_FORMATS = (  # noqa: SIM905
    "§{}|§ {}|§ {}|§§ {}|№{}|№ {}|№ {}|N°{}|n° {}|No. {}|No.{}|#{}|{}×{}|{} × {}|{}×|×{}|{}x{}|"  # noqa: RUF001
    "{}±{}|{} ± {}|±{}|±{}%|{}°{}'|{}°|{}²|{}³|{}/{}|{}-{}|{}+{}|{}={}|[{}]|<{}|>{}|~{}|{}*{}"
).split("|")


def fill_pattern(pattern: str, random: Random) -> str:
    """Replace the placeholders in `pattern` with random characters.

    9 is a digit, 1 a nonzero digit, A a capital, L a capital other than I, O and Q, X a digit or
    a capital, and H and h are hexadecimal digits.
    """
    return "".join(random.choice(_SYMBOLS[c]) if c in _SYMBOLS else c for c in pattern)


def sample_number(random: Random, decimal_count: int, decimal_mark: str | None = None) -> str:
    """Return a number with `decimal_count` decimals, and in some cases thousands separators."""
    decimal_mark = decimal_mark or random.choice("..,")
    value = random.random() * 10 ** random.choice((0.3, 1, 1, 2, 2, 2, 3, 3, 4, 5))
    if random.random() < 0.25:
        value = round(value, random.choice((0, 1)))
    text = f"{value:{random.choice(('', ','))}.{decimal_count}f}"
    return text.translate({44: random.choice(".. "), 46: ","}) if decimal_mark == "," else text


def sample_price(random: Random) -> str:
    return random.choice(_PRICE_FORMATS).format(sample_number(random, random.choice((2, 2, 2, 0))))


def sample_measurement(random: Random) -> str:
    sign = random.choices(("", "-", "+", "±"), (80, 11, 4, 5))[0]
    unit, number = random.choice(_UNITS), sample_number(random, random.choice((0, 0, 1, 1, 2, 3)))
    if unit.startswith("°") and random.random() < 0.8:
        number = fill_pattern(random.choice(("9", "19", "19", "19.9", "19,9", "199")), random)
    return sign + number + (" " if unit != "°" and random.random() < 0.5 else "") + unit


def sample_date(random: Random) -> str:
    year, month, day = random.randint(1960, 2049), random.randint(1, 12), random.randint(1, 31)
    fields = {"y": year, "s": year % 100, "m": month, "d": day, "n": _MONTHS[month - 1]}
    return random.choice(_DATE_FORMATS).format_map(fields)


def sample_time(random: Random) -> str:
    hour, minute, second = random.randrange(24), random.randrange(60), random.randrange(60)
    if random.random() < 0.2:
        return f"{hour % 12 + 1}:{minute:02}" + random.choice((" AM", " PM", "AM", "PM"))
    return f"{hour:02}:{minute:02}" + random.choice(("", f":{second:02}"))


def sample_code(random: Random) -> str:
    """Return an identifier of at most 40 characters."""
    if random.random() < 0.55:
        return fill_pattern(random.choice(_CODE_PATTERNS), random)
    if random.random() < 0.5:
        code = fill_pattern(random.choice("XXX99Hh") * round(4 * 10 ** random.random()), random)
    else:
        groups = [random.choice("AX99") * random.randint(1, 7) for _ in range(random.randint(2, 5))]
        code = fill_pattern(random.choice("---/._:").join(groups), random)
    if random.random() < 0.2:
        # Runs of one character are the hard case for CTC.
        start, length = random.randrange(len(code)), random.randint(2, 6)
        code = code[:start] + random.choice(("0", code[start])) * length + code[start + length :]
    return code[:40]


def sample_reference(random: Random) -> str:
    """Return a number with a symbol, such as a section number, a size or a tolerance."""
    numbers = (
        fill_pattern(random.choice(("1", "19", "19", "199", "9.9")), random) for _ in range(2)
    )
    return random.choice(_REFERENCE_FORMATS).format(*numbers)


def sample_value(random: Random) -> str:
    """Return a value of any of the above kinds. It may contain spaces."""
    samplers = (
        sample_price,
        sample_measurement,
        sample_date,
        sample_time,
        sample_code,
        sample_reference,
    )
    return random.choices(samplers, (26, 22, 14, 6, 22, 14))[0](random)
