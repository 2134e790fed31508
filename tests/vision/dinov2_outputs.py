"""Writes dinov2_outputs.json. It needs torch and transformers, and of ours only timm_outputs.py.

python tests/vision/dinov2_outputs.py
"""

import json
from pathlib import Path

FILE = Path(__file__).with_suffix(".json")
SIDE = 126

if __name__ == "__main__":
    import torch
    from timm_outputs import picture, summary
    from transformers import Dinov2Model

    pixels = (picture()[:SIDE, :SIDE] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        model = Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
        tokens = (
            model(torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None])
            .last_hidden_state[0]
            .numpy()
        )
    patches = summary(tokens[1:].reshape(SIDE // 14, SIDE // 14, -1))
    FILE.write_text(
        json.dumps({"class": tokens[0, :24].astype(float).round(5).tolist(), "patches": patches}) + "\n"
    )
