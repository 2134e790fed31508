"""Train and measure `expression-kasm`: `python -m training.expression`."""
