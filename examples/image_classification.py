"""Load a folder of images with one subfolder for each class, decode them as they are read, and train in torch."""

import random
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw

from arrowset import load_dataset


def draw_shapes(folder: Path) -> None:
    rng = random.Random(0)
    for shape in ("ellipse", "line", "rectangle"):
        (folder / shape).mkdir()
        for number in range(100):
            image = Image.new("L", (16, 16))
            box = [rng.randint(0, 2), rng.randint(0, 2), rng.randint(13, 15), rng.randint(13, 15)]
            getattr(ImageDraw.Draw(image), shape)(box, fill=255)
            image.save(folder / shape / f"{number}.png")


def to_tensors(batch):
    pixels = np.stack([np.asarray(image, np.float32).ravel() / 255 for image in batch["image"]])
    return {"pixels": torch.from_numpy(pixels), "label": torch.tensor(batch["label"])}


def main() -> None:
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        draw_shapes(Path(folder))
        images = load_dataset("imagefolder", data_dir=folder, split="train")
        splits = images.train_test_split(0.2, stratify_by_column="label", seed=0).with_transform(to_tensors)

        model = torch.nn.Linear(16 * 16, images.features["label"].num_classes)
        optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
        for epoch in range(10):
            for batch in splits["train"].loader(32, shuffle=True, seed=epoch):
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(model(batch["pixels"]), batch["label"]).backward()
                optimizer.step()

        test = splits["test"][:]
        print(f"accuracy {(model(test['pixels']).argmax(1) == test['label']).float().mean():.2f}")


if __name__ == "__main__":
    main()
