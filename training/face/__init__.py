"""Train and measure the face models: `python -m training.face`."""
