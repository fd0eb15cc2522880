import numpy as np
import pytest

import preflight
from tests.support import messages, picture, rows_by_rule, save_picture

pytestmark = pytest.mark.frameworks


def test_an_image_folder_with_transforms(tmp_path):
    from torchvision import datasets, transforms

    for index in range(20):
        size = (40, 40) if index == 13 else (96, 72)
        save_picture(tmp_path / ("cat", "dog")[index // 10] / f"{index:02}.jpg", index, size)
    cut = tmp_path / "cat/04.jpg"
    cut.write_bytes(cut.read_bytes()[:900])
    steps = [transforms.RandomCrop(64), transforms.ToTensor(), lambda image: image - 0.5]
    report = preflight.check(datasets.ImageFolder(tmp_path, transforms.Compose(steps)), workers=1)
    assert rows_by_rule(report) == {"loader-failed": [4, 13]}
    truncated, small = messages(report, "loader-failed")
    assert ("04.jpg" in truncated, "13.jpg" in small, "crop size" in small) == (True,) * 3
    assert set(report.summary["classes"]["all"]) == {"cat", "dog"}


def test_a_tf_data_pipeline_goes_on_after_a_bad_picture(tmp_path):
    paths = [str(save_picture(tmp_path / f"{index}.jpg", index)) for index in range(11)]
    (tmp_path / "3.jpg").write_bytes(b"<html>")

    def make():
        import tensorflow as tf

        files = tf.data.Dataset.from_tensor_slices((paths, list(range(11))))
        return files.map(lambda path, n: (tf.io.decode_jpeg(tf.io.read_file(path)), n % 2))

    report = preflight.check(make)
    assert rows_by_rule(report) == {"loader-failed": [3]}
    assert (report.summary["rows"]["kept"], len(report._result.previews)) == (10, 10)
    with pytest.raises(preflight.PreflightError, match="never ends"):
        preflight.check(lambda: make().repeat())
    assert preflight.check(lambda: make().ignore_errors().batch(4)).findings.empty


def test_a_keras_sequence_may_end_in_a_short_batch():
    def make():
        import keras

        class Batches(keras.utils.Sequence):
            def __len__(self):
                return 6

            def __getitem__(self, index):
                size = (50, 50) if index == 2 else (96, 72)
                images = np.stack([picture(n, size) for n in range(3 if index == 5 else 4)])
                return images, np.zeros(len(images))

        return Batches()

    assert rows_by_rule(preflight.check(make, workers=1)) == {"odd-sample": [2]}
