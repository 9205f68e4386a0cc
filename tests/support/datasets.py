"""Unpacks the packed public images into the layouts that users download: `python -m support.datasets DIR`."""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from support import public_data


def unpack_cifar(folder, limit=None):
    packed = dict(np.load(public_data("images/cifar10_full_jpeg.npz")))
    folder = folder / "cifar-10-batches-bin"
    folder.mkdir(parents=True)
    (folder / "batches.meta.txt").write_text("\n".join(packed["classes"]) + "\n\n")
    for split, names in (("train", [f"data_batch_{n}" for n in range(1, 6)]), ("test", ["test_batch"])):
        data, offsets, labels = (packed[f"{part}_{split}"] for part in ("jpeg", "offsets", "y"))
        records = [
            np.r_[
                np.uint8(label),
                np.asarray(Image.open(io.BytesIO(data[start:end]))).transpose(2, 0, 1).ravel(),
            ]
            for start, end, label in zip(offsets, offsets[1:], labels[:limit], strict=False)
        ]
        for name, batch in zip(names, np.array_split(np.array(records, np.uint8), len(names)), strict=True):
            batch.tofile(folder / f"{name}.bin")
    return folder


def unpack_gtsrb(folder, every=1):
    packed, root = dict(np.load(public_data("images/gtsrb.npz"))), folder / "GTSRB"
    training = zip(packed["x_train"], packed["y_train"], packed["track_train"], strict=True)
    for index, (image, label, track) in list(enumerate(training))[::every]:
        (class_folder := root / "Final_Training/Images" / f"{label:05d}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(class_folder / f"{track:05d}_{index:05d}.ppm")
    (test_folder := root / "Final_Test/Images").mkdir(parents=True)
    lines = ["Filename;Width;Height;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;ClassId"]
    for index, (image, label) in list(enumerate(zip(packed["x_test"], packed["y_test"], strict=True)))[
        ::every
    ]:
        Image.fromarray(image).save(test_folder / f"{index:05d}.ppm")
        lines.append(f"{index:05d}.ppm;32;32;0;0;31;31;{label}")
    (root / "GT-final_test.csv").write_text("\n".join(lines) + "\n")
    return root


def unpack_photos(folder, limit=None):
    (folder := folder / "photos").mkdir(parents=True)
    for index, image in enumerate(np.load(public_data("images/photos_imagenet_128.npz"))["x"][:limit]):
        Image.fromarray(image).save(folder / f"{index:04d}.png")
    return folder


if __name__ == "__main__":
    for unpack in (unpack_cifar, unpack_gtsrb, unpack_photos):
        print(unpack(Path(sys.argv[1])))
