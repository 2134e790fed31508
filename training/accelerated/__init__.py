"""Training that keeps its pictures and their augmentation on the accelerator.

Nothing here imports TensorFlow, so it runs on any Keras backend.
"""
