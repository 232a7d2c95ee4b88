"""The original Moving MNIST through tensorflow-datasets, without TensorFlow."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.video.moving_mnist import MovingMnist

from tcvbm_jax.data.sequences import Reader
from tcvbm_jax.support.errors import InputError


class MovingMnistArrays(MovingMnist):
    """The stock download, stored as arrays: the stock video feature needs TensorFlow to be read."""

    url_infos = MovingMnist.url_infos  # The download's checksum.

    def _info(self) -> tfds.core.DatasetInfo:
        frames = tfds.features.Tensor(shape=(20, 64, 64, 1), dtype=np.uint8, encoding="zlib")
        features = tfds.features.FeaturesDict({"image_sequence": frames})
        return tfds.core.DatasetInfo(builder=self, features=features)

    def _generate_examples(self, data_path: Any) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        sequences = np.load(data_path, mmap_mode="r").swapaxes(0, 1)
        for index, sequence in enumerate(sequences):
            yield index, {"image_sequence": np.array(sequence)[..., None]}


def open_moving_mnist() -> tuple[Reader, int]:
    """A reader and the number of sequences. The first call downloads 819 MB to $TFDS_DATA_DIR."""
    try:
        folder = os.environ.get("TFDS_DATA_DIR")
        builder = MovingMnistArrays(data_dir=folder, file_format="array_record")
        builder.download_and_prepare()
    except (OSError, tfds.download.DownloadError) as error:
        raise InputError(
            f"Cannot prepare tfds:moving_mnist: {error}\n"
            "If you have mnist_test_seq.npy, give its path as data.path instead."
        ) from error
    records = builder.as_data_source(split="test")
    return (lambda index, frames: records[index]["image_sequence"][frames]), len(records)
