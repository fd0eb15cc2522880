"""Work out how long a DataLoader takes for an epoch, and which lines take that time."""

import numpy as np

from preflight.model.dry_run import Pace
from preflight.model.loads import Loads
from preflight.model.majority import spread
from preflight.workers.backend import memory_share
from preflight.workers.cores import usable_cores
from preflight.workers.protocol import Profile
from preflight.workers.supervisor import Lost, Supervisor

_PROFILED_ROWS = 200


def pace_of(loads: Loads, supervisor: Supervisor, available_bytes: int) -> Pace | None:
    traits = loads.traits
    if not traits or traits.collation == "unknown" or not len(loads):
        return None
    epoch_samples = loads.sampling.epoch_samples or traits.length or len(loads)
    batch_size = traits.batch_size or max(map(len, loads.sampling.batches), default=1)
    batch_bytes = int(loads.sample_bytes().mean() * batch_size)
    each_bytes = supervisor.idle_bytes + (traits.prefetch or 2) * batch_bytes
    pace = Pace(
        serial_seconds=float(np.mean(loads.seconds)) * epoch_samples,
        workers=traits.loader_workers,
        best_workers=max(1, min(usable_cores(), memory_share(available_bytes) // each_bytes)),
        worker_bytes=supervisor.idle_bytes,
        prefetched_batches=traits.loader_workers * traits.prefetch,
        batch_bytes=batch_bytes,
    )
    if not pace.is_long:
        return pace
    rows = sorted(set(loads.items))
    rows = rows[:_PROFILED_ROWS] if traits.is_stream else spread(rows, _PROFILED_ROWS)
    lines = supervisor.call(Profile(rows))
    return pace if isinstance(lines, Lost) else pace._replace(lines=lines)
