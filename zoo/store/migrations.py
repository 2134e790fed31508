"""Manifests of earlier format versions, brought up to the present one. The other files need no change."""

from typing import Any

_PIPELINE_TAGS = {
    "lung-segmenter": "image-segmentation",
    "face-embed": "image-feature-extraction",
    "gait-embed": "other",
    "gait-ols": "other",
    "expression-kasm": "other",
}


def format_1_config(architecture: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The builder's arguments for the network that a name stood for in format 1. These never change."""
    side, kernel = settings.get("side", 128), settings.get("kernel") or {}
    configs: dict[str, dict[str, Any]] = {
        "age-fast": {"num_classes": 101, "input_shape": [None, None, 3], "blocks": 7},
        "age-ensemble": {
            "num_classes": None,
            "input_shape": [side, side, 3],
            "face_trained": settings.get("face_trained", []),
        },
        "tb-fast": {"num_classes": 1, "input_shape": [224, 224, 1], "backbone": "resnet18", "blocks": 6},
        "tb-ensemble": {
            "num_classes": 1,
            "input_shape": [300, 300, 1],
            "form": "paper",
            "shared_trunk": settings.get("shared_trunk", False),
        },
        "lung-segmenter": {"num_classes": 1, "input_shape": [160, 160, 1]},
        "face-embed": {"embedding_size": 256, "input_shape": [80, 80, 3], "blocks": 6},
        "face-hybrid": {
            "pairing": settings.get("pairing", "lateral"),
            "portions": [[0, 64, 0, 64], [16, 54, 13, 51], [10, 42, 12, 52], [28, 60, 14, 50]],
            "input_shape": [64, 64, 2],
            "portion_side": 32,
            "filters": [8, 16, 32, 64, 128, 256, 256],
        },
        "gait-embed": {"embedding_size": 64, "num_features": 457, "unit_length": True},
        "gait-ols": {"points": settings.get("ranking", [*range(60)])[: settings.get("k", 60)]},
        # The shape model's other sizes are those of its stored arrays.
        "expression-kasm": {
            "kernel": "linear" if kernel.get("kind") == "linear" else "gaussian",
            "gamma": kernel.get("gamma", 1.0),
            "points": settings.get("points", 6706),
            "dimensions": settings.get("dimensions", 3),
            "steady": False,
        },
    }
    return configs.get(architecture, {})


def migrate(content: dict[str, Any]) -> dict[str, Any]:
    """A manifest's JSON in the present format."""
    if content["format_version"] == 1:
        architecture = content["architecture"]
        content = content | {
            "format_version": 2,
            "config": format_1_config(architecture, content.get("settings", {})),
            "pipeline_tag": _PIPELINE_TAGS.get(architecture, "image-classification"),
        }
    return content
