"""The age models, on UTKFace."""
