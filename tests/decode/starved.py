"""Examine each file that is named with ever more address space, and print what came of it."""

import json
import resource
import sys
from pathlib import Path

import PIL
import psutil

from preflight.decode import reading
from tests.decode.support import look, rules

STEP = 5 << 20


def outcome(content, name, spare):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + spare, limits[1]))
    try:
        return "+".join(sorted(rules(look(content, name)))) or "whole"
    except MemoryError:
        return "no memory"
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def outcomes(path):
    content = path.read_bytes()
    right = "+".join(sorted(rules(look(content, path.name)))) or "whole"
    seen = []
    while right not in seen and len(seen) < 200:
        seen.append(outcome(content, path.name, (len(seen) + 1) * STEP))
    return list(dict.fromkeys(seen))


if __name__ == "__main__":
    # As if every estimate from a header were too low, so that the decoders themselves run out.
    # Pillow 11 would crash, and so keeps the estimates that prevent it.
    if not PIL.__version__.startswith("11."):
        reading.Reading.require_memory = lambda self, needed: setattr(
            self, "peak_memory", max(needed, self.peak_memory)
        )
    print(json.dumps({Path(name).name: outcomes(Path(name)) for name in sys.argv[1:]}))
