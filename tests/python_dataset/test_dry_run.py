"""The dry run of a training step, with real torch. Each fault has a sound twin."""

import json
import os
import sys
import time
from types import SimpleNamespace

import pytest

import preflight
from preflight.model.dry_run import MARGIN_BYTES, MARGIN_SHARE
from tests import in_process
from tests.python_dataset.datasets import Made
from tests.python_dataset.in_process import workers_in_process  # noqa: F401
from tests.support import messages, rows_by_rule

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def check(workers_in_process, monkeypatch):  # noqa: F811
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    return lambda data, **options: preflight.check(data, grid=0, progress=False, **options)


def pictures(target=lambda index: index % 3, faults=None, side=16, batch_size=4, **options):
    def make(index):
        return torch.rand(3, side, side), (faults or {}).get(index, target(index))

    return torch.utils.data.DataLoader(Made(12, make), batch_size, shuffle=True, **options)


def mask(*ids):
    return torch.tensor(ids).repeat(256)[:256].reshape(16, 16)


def classifier(channels=3, width=8):
    layers = nn.Conv2d(channels, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 3))


def cross_entropy(model, batch):
    return functional.cross_entropy(model(batch[0]), batch[1])


def peak(report):
    return report.summary["step"]["peak_bytes"]


def said(report):
    return " ".join(report.summary["notices"] + report.summary["notes"])


def test_a_sound_step_raises_nothing_and_leaves_the_model_as_it_was(check):
    model = classifier().eval()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    report = check(pictures(), model=model, gpu_memory="4GB")
    assert not report.summary["rules"]
    step = report.summary["step"]
    assert step["batch_size"] == 4 < step["largest_batch"]
    assert step["peak_bytes"] < step["needed_bytes"] < step["gpu_bytes"] == 4_000_000_000
    assert not model.training and all(weight.grad is None for weight in model.parameters())
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())


def test_a_wrong_number_of_channels_names_the_line_and_the_layer(check):
    report = check(pictures(), model=classifier(channels=1), step=cross_entropy)
    (message,) = messages(report, "step-failed")
    line = cross_entropy.__code__.co_firstlineno + 1
    assert "to have 1 channels" in message
    assert f"test_dry_run.py:{line}, in cross_entropy, in the layer '0'" in message
    assert not report.ok and len(report.kept) == 12 and "step" not in report.summary


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (lambda model, batch: model(batch[0].double()).sum(), "RuntimeError"),
        (lambda model, batch: (batch[0] - 2).log().sum(), "NaN. That starts with 'log' at test_"),
        (lambda model, batch: model(batch[0]).sum() / 0, "infinite. That starts with 'div'"),
        (lambda model, batch: model(batch[0]), "a tensor of 12 values"),
        (lambda model, batch: None, "returned NoneType"),
        (lambda model, batch: model(batch[0]).sigmoid().mul_(2).sum(), "inplace operation"),
        (lambda model, batch: cross_entropy(model, (batch[0], batch[1] + 9)), "out of bounds"),
        (lambda model, batch: model(batch.cuda()).sum(), "no attribute 'cuda'"),
        (lambda model, batch: model(batch[0].to({}["gpu"])).sum(), "KeyError"),
    ],
)
def test_a_step_that_fails(check, step, expected):
    report = check(pictures(), model=classifier, step=step)
    assert list(report.summary["rules"]) == ["step-failed"]
    assert expected in messages(report, "step-failed")[0]


def on_the_gpu(model, batch):
    images = batch[0].cuda(non_blocking=True) + torch.zeros(1, device="cuda:0")
    images = images.type(torch.cuda.FloatTensor) * torch.cuda.FloatTensor([1])
    torch.cuda.synchronize()
    return cross_entropy(model.to("cuda"), (images, batch[1].to(torch.device("cuda"))))


def whole_update(model, batch):
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    loss = cross_entropy(model, batch)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return {"loss": loss.item(), "name": "train"}


def with_a_metric(model, batch):
    return {"loss": cross_entropy(model, batch), "precision": torch.tensor(0.0) / 0}


@pytest.mark.parametrize(
    "step",
    [
        on_the_gpu,
        whole_update,
        lambda model, batch: whole_update(model, batch)["loss"],
        with_a_metric,
        lambda model, batch: model(batch[0].view(4, 3, 16, 16)).sum(),
        lambda model, batch: {"a": cross_entropy(model, batch), "b": model[0].weight.sum()},
        lambda model, batch: model(batch[0])[batch[1] >= batch[1].min().item()].sum(),
    ],
)
def test_steps_as_people_write_them(check, step):
    report = check(pictures(), model=lambda: nn.Sequential(*classifier().cuda()), step=step)
    assert not report.summary["rules"] and peak(report) > 4 * 8 * 16 * 16 * 4


def test_a_shuffled_batch_has_several_classes_although_the_rows_are_sorted(check):
    def contrastive(model, batch):
        vectors, labels = model(batch[0]), batch[1]
        return -torch.cdist(vectors, vectors)[labels[:, None] != labels].mean()

    report = check(pictures(lambda index: index // 6), model=classifier, step=contrastive)
    assert not report.summary["rules"]


@pytest.mark.parametrize("drop_last", [False, True])
def test_a_step_that_counts_on_the_batch_size_fails_on_the_short_last_batch(check, drop_last):
    def step(model, batch):
        return model(batch[0].view(5, 3, 16, 16)).sum()

    report = check(pictures(batch_size=5, drop_last=drop_last), model=classifier, step=step)
    assert report.ok == drop_last and peak(report)
    if not drop_last:
        assert "last batch of an epoch, which holds 2" in messages(report, "step-failed")[0]


def test_an_output_that_the_default_step_cannot_read_is_nobodys_fault(check):
    class Wrapping(nn.Conv2d):
        def forward(self, images):
            return SimpleNamespace(scores=super().forward(images))

    report = check(pictures(), model=Wrapping(3, 3, 1))
    assert report.ok and "returns SimpleNamespace" in said(report)


def test_what_is_computed_from_weights_alone_does_not_grow_with_the_batch(check):
    class Standardised(nn.Linear):
        def forward(self, images):
            weight = functional.layer_norm(self.weight.reshape(1, 300, -1), [768])
            return functional.linear(images.flatten(1), weight[0])

    plain = nn.Sequential(nn.Flatten(), nn.Linear(768, 300))
    loader = pictures(batch_size=64)
    assert peak(check(loader, model=Standardised(768, 300))) < 1.5 * peak(
        check(loader, model=plain)
    )


def test_lazy_layers(check):
    assert peak(check(pictures(), model=nn.Sequential(nn.Flatten(), nn.LazyLinear(3))))


def test_a_step_that_needs_a_gpu_is_nobodys_fault(check):
    report = check(pictures(), model=classifier, step=lambda *_: torch.cuda.get_device_name())
    assert report.ok and "The step was not tried" in said(report)


@pytest.mark.parametrize(("limit", "value"), [("_MOST_OPERATIONS", 200), ("_MOST_SECONDS", 0)])
def test_a_step_that_never_ends_is_given_up(check, monkeypatch, limit, value):
    def step(model, batch):
        while True:
            model(batch[0])

    monkeypatch.setattr(f"preflight.workers.python_dataset.dry_run.tracker.{limit}", value)
    assert "does not seem to end" in said(check(pictures(), model=classifier, step=step))


def test_box_classes_past_the_outputs_of_a_detector(check):
    class Detector(nn.Module):
        def __init__(self):
            super().__init__()
            self.head = classifier()

        def forward(self, images, targets=None):
            labels = torch.stack([target["labels"][-1] for target in targets])
            return {"classes": cross_entropy(self.head, (torch.stack(images), labels))}

    def target(label):
        return {"boxes": torch.tensor([[1.0, 1, 9, 9]] * 2), "labels": torch.tensor([1, label])}

    loader = pictures(
        lambda _: target(2),
        {6: target(3)},
        collate_fn=lambda batch: tuple(zip(*batch, strict=True)),
    )
    assert rows_by_rule(check(loader, model=Detector))["unknown-class"] == [6]


def test_a_rejected_sample_does_not_fail_the_step_too(check):
    faults = {5: lambda index: (torch.rand(4, 32, 32), 0)}
    dataset = Made(12, lambda index: (torch.rand(3, 16, 16), index % 3), faults)
    assert list(check(dataset, model=classifier).summary["rules"]) == ["odd-sample"]


def test_the_default_step_takes_named_fields_and_several_inputs(check):
    class Stereo(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Conv2d(6, 1, 1)

        def forward(self, left, right):
            return self.layer(torch.cat([left, right], 1).cuda())

    pairs = Made(6, lambda _: (torch.rand(3, 16, 16), torch.rand(3, 16, 16), torch.rand(16, 16)))
    report = check(pairs, model=Stereo)
    assert report.ok and "its mean stood in for the loss" in said(report)
    left, right = torch.rand(2, 3, 16, 16)
    assert check(Made(6, lambda _: {"name": "a", "A": left, "B": right}), model=Stereo).ok
    named = Made(6, lambda index: {"id": "a", "label": index, "image": torch.rand(3, 16, 16)})
    assert rows_by_rule(check(named, model=classifier)) == {"unknown-class": [3, 4, 5]}


@pytest.mark.parametrize("step", [None, cross_entropy])
def test_labels_past_the_outputs_are_found_on_their_rows(check, step):
    report = check(pictures(faults={0: 3, 7: -1, 9: 12}), model=classifier, step=step)
    assert rows_by_rule(report) == {"unknown-class": [0, 7, 9]}
    assert "is 3, but the model has outputs only for 0 to 2" in messages(report, "unknown-class")[0]
    assert "step-failed" not in report.summary["rules"] and peak(report)


def test_labels_that_the_step_renumbers_are_sound(check):
    def step(model, batch):
        return cross_entropy(model, (batch[0], batch[1] - 1))

    report = check(pictures(lambda index: 1 + index % 3), model=classifier, step=step)
    assert not report.summary["rules"]


@pytest.mark.parametrize(
    ("step", "rows"),
    [
        (None, [8]),
        (cross_entropy, [3, 8]),
        (
            lambda model, batch: functional.cross_entropy(
                model(batch[0]), batch[1], ignore_index=255
            ),
            [8],
        ),
        (lambda model, batch: cross_entropy(model, (batch[0], batch[1] % 255)), [8]),
    ],
)
def test_mask_ids_past_the_outputs_unless_they_are_ignored(check, step, rows):
    loader = pictures(lambda _: mask(0, 1, 2), {3: mask(0, 255), 8: mask(1, 7, 255)})
    report = check(loader, model=nn.Conv2d(3, 3, 1), step=step)
    assert rows_by_rule(report) == {"unknown-class": rows}
    assert ("needs ignore_index=255" in said(report)) == (step is None)


def profiled_peak(model, batch_size, batches=1):
    """Return the most bytes that real steps take beside the weights, with no update between."""
    images, labels = torch.rand(batch_size, 3, 16, 16), torch.zeros(batch_size, dtype=torch.long)
    with torch.profiler.profile(profile_memory=True) as profile:
        for _ in range(batches):
            cross_entropy(model, (images, labels)).backward()
    events = [
        each for each in profile.profiler.kineto_results.events() if each.name() == "[memory]"
    ]
    changes = torch.tensor([each.nbytes() for each in sorted(events, key=lambda e: e.start_ns())])
    return int(changes.cumsum(0).max()) + images.nbytes


def test_the_estimate_for_a_batch_agrees_with_a_step_on_all_of_it(check):
    report = check(pictures(batch_size=32), model=classifier(width=64))
    assert peak(report) == pytest.approx(profiled_peak(classifier(width=64), 32), rel=0.15)


@pytest.mark.parametrize("batch_size", [2, 256])
def test_there_is_room_for_the_gradients_that_accumulation_keeps(check, batch_size):
    layers = [layer for _ in range(30) for layer in (nn.Linear(256, 256), nn.Tanh())]
    model = nn.Sequential(nn.Flatten(), nn.Linear(768, 256), *layers)
    report = check(pictures(batch_size=batch_size), model=model, optimizer="sgd")
    tensors = (report.summary["step"]["needed_bytes"] - MARGIN_BYTES) / (1 + MARGIN_SHARE)
    weights_and_momentum = 2 * sum(weight.nbytes for weight in model.parameters())
    real = profiled_peak(model, batch_size, batches=2) + weights_and_momentum
    assert tensors == pytest.approx(real, rel=0.05)


def mixed(model, batch):
    with torch.autocast("cuda"):
        return cross_entropy(model, batch)


def test_the_optimizers_state_and_mixed_precision_count(check):
    wide = nn.Sequential(nn.Flatten(), nn.Linear(768, 300))
    adamw, sgd = (peak(check(pictures(), model=wide, optimizer=name)) for name in ("adamw", "sgd"))
    assert adamw - sgd == 4 * 769 * 300
    deep, loader = classifier(width=64), pictures(batch_size=64)
    assert (
        0.45 < peak(check(loader, model=deep, step=mixed)) / peak(check(loader, model=deep)) < 0.6
    )


@pytest.mark.parametrize(
    "layer", [nn.GroupNorm(2, 8), nn.LayerNorm(16), nn.Upsample(scale_factor=2), nn.Softmax(1)]
)
def test_autocast_keeps_in_float32_what_a_gpu_does(check, layer):
    def step(model, batch):
        with torch.autocast("cuda"):
            features = model[0](batch[0])
            output = model[1](features)
        assert (features.dtype, output.dtype) == (torch.float16, torch.float32)
        assert functional.softmax(features, 1).dtype == torch.float16
        return output.mean()

    report = check(pictures(), model=nn.Sequential(nn.Conv2d(3, 8, 1), layer), step=step)
    assert not report.summary["rules"] and peak(report)


def test_a_checkpoint_computes_again_in_the_same_precision(check):
    def step(model, batch):
        with torch.autocast("cuda"):
            return torch.utils.checkpoint.checkpoint(model, batch[0], use_reentrant=False).mean()

    model = nn.Sequential(nn.Conv2d(3, 8, 1), nn.GroupNorm(2, 8), nn.SiLU(), nn.Conv2d(8, 3, 1))
    report = check(pictures(), model=model, step=step)
    assert not report.summary["rules"] and peak(report)


def test_dropout_in_attention_keeps_no_score_for_each_pair_of_tokens(check):
    def step(model, batch):
        tokens = batch[0].flatten(2).mT.contiguous()
        by_name = functional.scaled_dot_product_attention(*[tokens[:, None]] * 3, dropout_p=0.1)
        return model(tokens, tokens, tokens, need_weights=False)[0].mean() + by_name.mean()

    report = check(pictures(), model=nn.MultiheadAttention(3, 1, 0.1, batch_first=True), step=step)
    scores_bytes = 4 * 256 * 256 * 4
    assert peak(report) < scores_bytes / 2


def test_a_batch_that_is_too_large_gets_one_that_fits(check):
    options = {"model": classifier(width=64), "gpu_memory": "600MB"}
    report = check(pictures(batch_size=1000), **options)
    largest = report.summary["step"]["largest_batch"]
    assert f"that fits 600 MB is {largest}." in messages(report, "batch-too-large")[0]
    assert "batch-too-large" not in check(pictures(batch_size=largest), **options).summary["rules"]
    assert not check(pictures(batch_size=largest + 1), **options).ok


def test_a_step_larger_than_this_machine_is_estimated_on_shapes_alone(check, monkeypatch):
    monkeypatch.setattr("tests.python_dataset.in_process.InProcessSupervisor.spare_bytes", 100_000)
    model = classifier(width=64)
    report = check(pictures(side=128), model=model, gpu_memory="505MB")
    assert "too large to run here with values" in said(report)
    assert (
        "Not even one sample fits 505 MB. One of about 48x48"
        in messages(report, "batch-too-large")[0]
    )
    by_values = check(pictures(side=128), model=model, step=lambda m, b: m(b[0]).nonzero().sum())
    assert by_values.ok and "its memory is unknown" in said(by_values)
    monkeypatch.setattr("tests.python_dataset.in_process.InProcessSupervisor.spare_bytes", 1 << 30)
    assert peak(report) == pytest.approx(peak(check(pictures(side=128), model=model)), rel=0.02)


def test_the_largest_batch_of_a_batch_sampler_counts(check):
    dataset = Made(8, lambda index: (torch.rand(3, *[8 if index < 6 else 64] * 2), 0))
    loader = torch.utils.data.DataLoader(dataset, batch_sampler=[range(6), [6, 7]])
    report = check(loader, model=classifier)
    assert report.summary["step"]["batch_size"] == 2 and peak(report) > 2 * 8 * 64 * 64 * 4


def test_a_stream(check):
    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return ((torch.rand(3, 16, 16), 5 if row == 9 else 0) for row in range(12))

    report = check(torch.utils.data.DataLoader(Stream(), 4), model=classifier)
    assert rows_by_rule(report) == {"unknown-class": [9]} and peak(report)


@pytest.mark.skipif(
    sys.platform == "win32", reason="The stand-in for nvidia-smi is a shell script."
)
def test_the_visible_gpu_gives_its_memory_and_a_note(check, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 4096\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setattr("os.get_exec_path", lambda _: [str(tmp_path)])
    assert "lies on the CPU" not in said(check(pictures(), model=classifier()))
    os.environ["CUDA_VISIBLE_DEVICES"] = "0"
    report = check(pictures(), model=classifier())
    assert report.summary["step"]["gpu_bytes"] == 4 << 30 and "lies on the CPU" in said(report)


@pytest.mark.parametrize("workers", [0, 4])
def test_a_slow_loader_gets_its_workers_and_its_line(check, monkeypatch, workers):
    def load(index):
        time.sleep(0.005)
        return torch.zeros(3, 16, 16), 0

    monkeypatch.setattr("preflight.workers.python_dataset.dry_run.pace.usable_cores", lambda: 4)
    loader = torch.utils.data.DataLoader(Made(20_000, load), 8, num_workers=workers)
    report = check(loader, sample=20)
    line = f"test_dry_run.py:{load.__code__.co_firstlineno + 1}, in load"
    if workers:
        assert not report.summary["rules"] and line in said(report)
        assert report.summary["sample"]["loader"]["ram_bytes"] == 4 * 300_000_000 + 8 * 8 * 3080
    else:
        (message,) = messages(report, "slow-loader")
        assert line in message and "Pass num_workers=4" in message


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"model": type("Model", (), {"__call__": print})()}, "only for torch"),
        ({"model": dict}, "only for torch"),
        ({"model": lambda: 1 / 0}, "Building the model raised ZeroDivisionError"),
        ({"model": "model.pt"}, "module:name"),
        ({"model": classifier, "step": 3}, "takes a function"),
        ({"gpu_memory": "4GB"}, "needs model"),
    ],
)
def test_refusals(check, options, expected):
    with pytest.raises(preflight.PreflightError, match=expected):
        check(pictures(), **options)


@pytest.mark.slow
def test_the_command_survives_a_step_that_crashes(tmp_path):
    (tmp_path / "train.py").write_text(
        "import os, torch\n"
        "data = [(torch.rand(3), 0)]\n"
        "model = torch.nn.Linear(3, 2)\n"
        "def step(model, batch): os.abort()\n"
    )
    flags = "--dataset train:data --model train:model --step train:step --batch-size 1 --grid 0"
    done = in_process.run_command(
        ["check", *flags.split(), "--workers", "1", "--format", "json"], tmp_path
    )
    assert done.returncode == 1 and "step-failed" in json.loads(done.stdout)["rules"]
    assert "ended the worker" in (tmp_path / "preflight-report/findings.csv").read_text()
