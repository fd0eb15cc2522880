"""The options of one check, parsed from a flag's text or a natural Python value."""

from __future__ import annotations

import math
import numbers
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from preflight.errors import PreflightError, did_you_mean

Size = tuple[int, int]
Value = TypeVar("Value")

ROLE_KINDS = ("image", "mask", "target")
EVERY_ROLE = ""
MODES = "1 L LA P PA RGB RGBA RGBX CMYK YCbCr LAB HSV I I;16 I;16B I;16L F".split()  # noqa: SIM905
_ROLE = re.compile(rf"({'|'.join(ROLE_KINDS)})\d*")
_BYTE_UNITS = {
    "": 1,
    "b": 1,
    **{prefix + end: 1000**n for n, prefix in enumerate("kmgt", 1) for end in ("", "b")},
    **{prefix + "ib": 1024**n for n, prefix in enumerate("kmgt", 1)},
}


@dataclass(frozen=True)
class Settings:
    """The dictionaries are keyed by a role's name or kind; see for_role."""

    root: str | None = None
    image: tuple[str, ...] = ()
    mask: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    scale: float = 1
    size: dict[str, Size] = field(default_factory=dict)
    min_size: dict[str, Size] = field(default_factory=dict)
    max_size: dict[str, Size] = field(default_factory=dict)
    mode: dict[str, list[str]] = field(default_factory=dict)
    mask_values: tuple[tuple[int, int], ...] = ()  # Ranges, both ends included.
    loader: dict[str, list[str | Callable[[str], object]]] = field(default_factory=dict)
    label: str | None = None
    split: str | None = None
    group: str | None = None
    against: tuple[Any, ...] = ()
    against_image: tuple[str, ...] = ()
    batch_size: int | None = None
    severities: dict[str, dict[str, str]] = field(default_factory=dict)  # Rule, role, its choice.
    grid: int = 64
    seed: int = 0
    sample: int | None = None
    workers: int | None = None
    timeout: float = 60
    memory_limit: int | None = None
    cache: bool | str = True
    scheduler: Any = None
    storage_options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    git: bool = False
    encoding: str | None = None
    progress: bool = True


def for_role(by_role: Mapping[str, Value], role: str) -> Value | None:
    """The most specific entry: for mask2, that of mask2, of mask, or of every role."""
    keys = (role, role.rstrip("0123456789"), EVERY_ROLE)
    return next((by_role[key] for key in keys if key in by_role), None)


def parse_settings(options: Mapping[str, Any]) -> Settings:
    """An option that is None keeps its default."""
    given = {name: value for name, value in options.items() if value is not None}
    severities = _severities({name: given.pop(name, ()) for name in ("error", "warn", "ignore")})
    parsed = {
        name: _PARSERS[name]("--" + name.replace("_", "-"), value) for name, value in given.items()
    }
    settings = Settings(**parsed, severities=severities)
    if settings.against_image and not settings.against:
        raise PreflightError("--against-image needs --against.")
    return settings


def _refuse(flag: str, wanted: str, value: object, hint: str = "") -> PreflightError:
    return PreflightError(f"{flag} takes {wanted}, not {repr(value)[:80]}.{hint}")


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _text(flag: str, value: Any) -> str:
    # A DataFrame's columns may be numbered.
    if not isinstance(value, str | os.PathLike | numbers.Integral) or value == "":
        raise _refuse(flag, "text", value)
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def _texts(flag: str, value: Any) -> tuple[str, ...]:
    return tuple(_text(flag, item) for item in _listed(value))


def _whole_number(least: int, most: float = math.inf) -> Callable[[str, Any], int]:
    def parse(flag: str, value: Any) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", str(value).strip()) or int(value) < least:
            raise _refuse(flag, f"a whole number of at least {least}", value)
        if int(value) > most:
            raise _refuse(flag, f"at most {most:,}", value)
        return int(value)

    return parse


def _positive_number(flag: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 < number < math.inf:
        raise _refuse(flag, "a number above 0", value)
    return int(number) if number.is_integer() else number


def _byte_count(flag: str, value: Any) -> int:
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *([a-z]*)", str(value).strip().lower())
    if not match or match[2] not in _BYTE_UNITS or not float(match[1]):
        raise _refuse(flag, "an amount such as 2GB or 512MB", value)
    return math.ceil(float(match[1]) * _BYTE_UNITS[match[2]])


def _switch(flag: str, value: Any) -> bool:
    if value not in (True, False):
        raise _refuse(flag, "true or false", value)
    return bool(value)


def _cache(flag: str, value: Any) -> bool | str:
    return value if isinstance(value, bool) else _text(flag, value)


def _storage_options(flag: str, value: Any) -> dict[str, Any]:
    import json

    if isinstance(value, Mapping):
        return dict(value)
    options: dict[str, Any] = {}
    for item in _listed(value):
        key, equals, text = str(item).partition("=")
        if not equals or not key:  # The value may be a secret, so the message leaves it out.
            raise PreflightError("--storage-option takes KEY=VALUE.")
        try:
            # Digits stay text, because a key or a password may consist of them.
            structured = text.startswith(("{", "[")) or text.lower() in ("true", "false")
            options[key] = (
                json.loads(text if text[0] in "{[" else text.lower()) if structured else text
            )
        except ValueError:
            options[key] = text
    return options


def _role(flag: str, name: str) -> str:
    role = name.strip().lower()
    if not _ROLE.fullmatch(role):
        raise _refuse(
            flag, "image, mask or target before '='", name, did_you_mean(role, ROLE_KINDS)
        )
    return role


def _scoped(flag: str, value: Any, default_role: str) -> Iterator[tuple[str, Any]]:
    """Each item with its role. In "mask=L,P" the role holds for the rest of the list."""
    if isinstance(value, Mapping):
        for role, items in value.items():
            yield from _scoped(flag, items, _role(flag, str(role)))
    elif isinstance(value, str):
        role = default_role
        for part in filter(None, map(str.strip, value.split(","))):
            name, equals, item = part.rpartition("=")
            role = _role(flag, name) if equals else role
            yield role, item.strip()
    elif isinstance(value, list | tuple | set | frozenset) and not _is_numbers(value):
        for item in value:
            yield from _scoped(flag, item, default_role)
    else:
        yield default_role, value


def _is_numbers(items: Any) -> bool:
    return bool(items) and all(isinstance(item, numbers.Number) for item in items)


def _sizes(flag: str, value: Any) -> dict[str, Size]:
    sizes: dict[str, Size] = {}
    for role, item in _scoped(flag, value, "image"):
        text = "x".join(map(str, _listed(item)))
        match = re.fullmatch(r"([1-9]\d{0,9}) *[xX\N{MULTIPLICATION SIGN}] *([1-9]\d{0,9})", text)
        if not match:
            raise _refuse(flag, "a width and a height, such as 640x480", value)
        size = (int(match[1]), int(match[2]))
        if sizes.setdefault(role, size) != size:
            raise PreflightError(f"{flag} gives two sizes for the role {role}. Keep one.")
    return sizes


def _modes(flag: str, value: Any) -> dict[str, list[str]]:
    modes: dict[str, list[str]] = {}
    for role, item in _scoped(flag, value, "image"):
        if (mode := str(item)) not in MODES:
            hint = did_you_mean("L" if mode.lower().startswith(("gray", "grey")) else mode, MODES)
            raise _refuse(flag, f"Pillow's modes ({', '.join(MODES)})", item, hint)
        modes.setdefault(role, []).append(mode)
    return modes


def _loaders(flag: str, value: Any) -> dict[str, list[Any]]:
    loaders: dict[str, list[Any]] = {}
    for role, item in _scoped(flag, value, "image"):
        if not isinstance(item, str) and not callable(item):
            raise _refuse(flag, "a loader's name or a function", item)
        loaders.setdefault(role, []).append(item)
    return loaders


def _value_ranges(flag: str, value: Any) -> tuple[tuple[int, int], ...]:
    if isinstance(value, range) and value and value.step == 1:
        return ((value[0], value[-1]),)
    if not isinstance(value, str) and hasattr(value, "__iter__"):
        return tuple(span for item in value for span in _value_ranges(flag, item))
    ranges = []
    for part in str(value).split(","):
        match = re.fullmatch(r"(-?\d{1,18})(?: *- *(-?\d{1,18}))?", part.strip())
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise _refuse(flag, "values and rising ranges, such as 0-5,255", value)
        ranges.append((int(match[1]), int(match[2] or match[1])))
    return tuple(ranges)


def named_rules(flag: str, value: Any) -> list[tuple[str, str]]:
    """The (role, rule) pairs of --error, --warn or --ignore."""
    return [(role, str(rule)) for role, rule in _scoped(flag, value, EVERY_ROLE)]


def _severities(by_choice: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    severities: dict[str, dict[str, str]] = {}
    for choice, value in by_choice.items():
        for role, rule in named_rules(f"--{choice}", value):
            earlier = severities.setdefault(rule, {}).setdefault(role, choice)
            if earlier != choice:
                raise PreflightError(f"--{earlier} and --{choice} both name {rule}. Keep one.")
    return severities


_PARSERS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(("root", "label", "split", "group", "encoding"), _text),
    **dict.fromkeys(("image", "mask", "target", "against_image"), _texts),
    **dict.fromkeys(("size", "min_size", "max_size"), _sizes),
    **dict.fromkeys(("batch_size", "sample", "workers"), _whole_number(1)),
    "grid": _whole_number(0, 1000),
    "seed": _whole_number(0),
    **dict.fromkeys(("scale", "timeout"), _positive_number),
    **dict.fromkeys(("git", "progress"), _switch),
    "mode": _modes,
    "mask_values": _value_ranges,
    "loader": _loaders,
    "against": lambda _, value: tuple(_listed(value)),
    "memory_limit": _byte_count,
    "cache": _cache,
    "scheduler": lambda _, value: value,
    "storage_options": _storage_options,
}
