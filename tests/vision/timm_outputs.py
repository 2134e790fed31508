"""Writes timm_outputs.json. It needs torch and timm, and nothing of ours.

python tests/vision/timm_outputs.py
"""

import json
from pathlib import Path

import numpy as np

SIDE = 139
FILE = Path(__file__).with_suffix(".json")


def picture():
    y, x, channel = np.indices((SIDE, SIDE, 3))
    return (127.5 + 127.5 * np.sin(x * y / 300 + x / 7 + 2 * channel)).astype(np.float32)


def summary(maps):
    """Of a (height, width, channels) map: some channels' means, and a corner, where padding shows."""
    return np.concatenate([maps.mean(axis=(0, 1))[:24], maps[-1, 0, :24]]).astype(float).round(5).tolist()


if __name__ == "__main__":
    import timm
    import torch

    outputs = {}
    for name in ("resnet18.tv_in1k", "resnet50.tv_in1k", "vgg16.tv_in1k", "inception_v3.tv_in1k"):
        model = timm.create_model(name, pretrained=True).eval()
        pixels = (picture() / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
        with torch.no_grad():
            maps = model.forward_features(torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None])
        outputs[name] = summary(maps[0].permute(1, 2, 0).numpy())
        if name.startswith("vgg16"):
            fc7 = model.forward_head(maps, pre_logits=True)[0].detach().numpy()
            outputs["fc7"] = fc7[:96].astype(float).round(5).tolist()
    FILE.write_text(json.dumps(outputs) + "\n")
