import numpy as np

import preflight
from tests.python_dataset.datasets import image
from tests.support import messages, photo_set, rows_by_rule


def test_what_a_loader_returns_gets_the_rules_for_samples(tmp_path):
    kept = []

    def load(path):
        index = int(path.rpartition("/")[2].partition(".")[0])
        kept.append(np.ones(1_000_000, np.uint8))
        if index == 5:
            raise RuntimeError("CUDA out of memory")
        faults = {2: image(2)[:1], 3: image(3) * 255, 4: image(4) + np.float32("inf")}
        return faults.get(index, image(index))

    report = preflight.check(photo_set(tmp_path, 40), loader=load, workers=1)
    assert rows_by_rule(report) == {
        "odd-sample": [2],
        "odd-range": [3],
        "non-finite": [4],
        "over-limit": [5],
    }
    assert "CUDA out of memory" in messages(report, "over-limit")[0]
    assert (report.summary["rows"]["kept"], len(messages(report, "memory-growth"))) == (38, 1)


def test_it_gives_the_plan_the_size_of_a_file_that_only_it_reads(tmp_path):
    for index in range(3):
        (tmp_path / f"{index}.scan").write_bytes(b"SCAN" + bytes([index + 1]) * 500)
    (tmp_path / "train.csv").write_text("path\n0.scan\n1.scan\n2.scan\n")
    report = preflight.check(
        tmp_path / "train.csv",
        image="{path}",
        loader=lambda path: np.ones((10, 20 + open(path, "rb").read()[4]), np.uint16),  # noqa: SIM115
        workers=1,
    )
    plan = report.summary["plan"]
    assert (plan["decoded_bytes"], plan["float32_bytes"]) == (660 * 2, 660 * 4)
    assert set(report.summary["rules"]) == {"loader-only", "ragged-batch"}
