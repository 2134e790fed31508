"""The model folder: manifest, weights, card, migrations, and downloads from the hub."""
