"""Train the small network that tells a negative by its texture, and write its weights into the package.

    python benchmarks/train_polarity.py ../shared/data

It takes about three minutes on one core. Rows of `fold` 0 and films of `role` test are left for `polarity.py`.
"""

import csv
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn

from calcspot.pixels.texture import STRIDES, WEIGHTS, WORKING_MM, local_contrast
from calcspot.simulation.phantom import phantom_case

SHARES = {"cbis": 0.5, "inbreast": 0.33, "mias": 0.12, "phantoms": 0.05}
PATCH_PIXELS, BATCH, STEPS = 48, 48, 3500
CHANNELS, KERNEL_SIDES = (1, 12, 16, 16), (5, 3, 3)


def training_images(folder):
    """Stored pixels and their spacing. They are decoded here, as `calcspot.read` needs the weights."""
    if folder.name == "phantoms":
        yield from ((view.image.pixels, 0.1) for seed in range(2) for view in phantom_case(seed=seed))
        return
    with (folder / "images.csv").open(encoding="utf-8-sig") as table:
        for row in csv.DictReader(table):
            if row.get("fold") != "0" and row.get("role") != "test":
                yield cv2.imread(str(folder / row["image"]), cv2.IMREAD_GRAYSCALE), float(row["spacing_mm"])


def altered_detail(pixels, spacing_mm, rng):
    """The image's detail at a random scale, under a random grey curve: some as steep as that of raw pixels."""
    scale = min(1, spacing_mm / (WORKING_MM * rng.uniform(0.75, 1.3)))
    greys = cv2.resize(pixels.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    greys /= greys.max()
    curvature = rng.choice([-3, -1, 0.01, 0.01, 1]).item()
    return local_contrast(np.expm1(curvature * greys) / curvature)


def patch(details, rng):
    while True:
        detail = details[rng.integers(len(details))]
        top, left = rng.integers(np.array(detail.shape) - PATCH_PIXELS + 1)
        cut = detail[top : top + PATCH_PIXELS, left : left + PATCH_PIXELS]
        if np.abs(cut).mean() > 0.4:  # not air
            return np.rot90(cut[:: rng.choice([-1, 1])], rng.integers(4))


def main(data):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    details = {}
    for name in SHARES:
        every = (altered_detail(*image, rng) for image in training_images(data / name))
        details[name] = [detail for detail in every if min(detail.shape) >= PATCH_PIXELS]

    convolutions = [nn.Conv2d(*shape) for shape in zip(CHANNELS, CHANNELS[1:], KERNEL_SIDES, STRIDES, strict=False)]
    output = nn.Conv2d(CHANNELS[-1], 1, 1, bias=False)
    network = nn.Sequential(*(part for layer in convolutions for part in (layer, nn.ReLU())), output)
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.015, total_steps=STEPS)
    losses = []
    for step in range(1, STEPS + 1):
        names = rng.choice(list(SHARES), BATCH, p=list(SHARES.values()))
        patches = torch.from_numpy(np.stack([patch(details[name], rng) for name in names]))[:, None]
        upright, negative = network(torch.cat([patches, -patches])).mean((1, 2, 3)).chunk(2)
        loss = nn.functional.softplus(negative - upright).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 500 == 0:
            print(f"step {step}: loss {np.mean(losses[-500:]):.3f}", flush=True)

    weights = {"output": output.weight.flatten()}
    for index, layer in enumerate(convolutions):
        weights |= {f"kernel{index}": layer.weight.permute(2, 3, 1, 0), f"bias{index}": layer.bias}
    np.savez(WEIGHTS, **{name: values.detach().numpy().astype(np.float16) for name, values in weights.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
