"""Rare class names that are misspellings of common ones."""

import re
from collections.abc import Iterator, Mapping
from statistics import median
from unicodedata import normalize

_TIMES_AS_COMMON = 5
_LONGEST = 60
# Not between two digits, since "1_1" is not "11".
_SEPARATORS = re.compile(r"(?<=\D)[\s_-]+|(?<=\d)[\s_-]+(?=\D)")


def misspelt(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each odd name to the name that was probably meant."""
    names = [name for name in counts if counts[name] and len(name) <= _LONGEST]
    ranked = sorted(names, key=lambda name: -counts[name])
    usual: dict[str, str] = {}
    odd = {}
    for name in ranked:
        plain = _SEPARATORS.sub("", normalize("NFKC", name)).casefold()
        # The case of one or two letters may be the class itself, as in handwriting or chess.
        if len(plain) > 2 and usual.setdefault(plain, name) != name:
            odd[name] = usual[plain]
    words = [name for name in usual.values() if not re.search(r"\d", name)]
    typos = dict(_typos(words, counts))
    # Where many classes are rare, a rare `house` beside a common `horse` is no surprise.
    typical = median([counts[name] for name in words if name not in typos] or [0])
    return odd | {name: meant for name, meant in typos.items() if 3 * counts[name] <= typical}


def _typos(ranked: list[str], counts: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    # Names that are one slip apart are equal once each has lost a letter at most.
    shortened: dict[str, list[str]] = {}
    for name in ranked:
        text = name.casefold()
        keys = [text, *(text[:n] + text[n + 1 :] for n in range(len(text)))]
        similar = (other for key in keys for other in shortened.get(key, ()))
        for other in similar:
            is_far_commoner = counts[other] >= _TIMES_AS_COMMON * counts[name]
            if is_far_commoner and _is_slip(text, other.casefold()):
                yield name, other
                break
        if counts[name] >= _TIMES_AS_COMMON:
            for key in keys:
                shortened.setdefault(key, []).append(name)


def _is_slip(one: str, other: str) -> bool:
    """Whether the names differ by one letter that is missing, wrong or swapped with the next."""
    short, long = sorted((one, other), key=len)
    at = next((n for n, letter in enumerate(short) if letter != long[n]), len(short))
    word = re.split(r"[\W_]", long[:at])[-1] + re.split(r"[\W_]", long[at:])[0]
    if len(short) < len(long):
        return len(word) > 3 and short[at:] == long[at + 1 :]
    if short[at + 1 :] == long[at + 1 :]:  # In a short word, another letter makes another word.
        return len(word) > 4 and at > 0
    return short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
