"""What the segmenter and the two screening models share."""

from functools import cached_property
from pathlib import Path

import keras

from zoo.errors import ModelError
from zoo.learning.supervised import Supervised
from zoo.model import R
from zoo.store import weights
from zoo.tasks.tb import architecture as networks
from zoo.tasks.tb.pipeline import LungFinder
from zoo.tasks.tb.results import NOTICE
from zoo.vision.model import ImageModel

SEGMENTER = "segmenter.safetensors"
FILM_CHECK = "film_check.safetensors"
AVERAGE_FILM = Path(__file__).with_name("average_film.png")


class FilmModel(ImageModel[R], Supervised[R]):
    """A model that checks a film and finds its lungs before anything else."""

    notice = NOTICE
    duplicate_likeness = 0.96

    def stored_network(self, network: keras.Model, file: str) -> keras.Model:
        """`network`, filled from one of the model folder's files."""
        if file not in self.files:
            raise ModelError(f"{self.name} is damaged: its manifest lists no {file}.")
        return weights.unpack(network, self.files[file])

    def segmenter(self) -> keras.Model:
        """The U-Net that this model uses."""
        return self.stored_network(networks.unet(), SEGMENTER)

    @cached_property
    def finder(self) -> LungFinder:
        """The film check and the segmenter."""
        return LungFinder(self.segmenter(), self.stored_network(networks.film_check(), FILM_CHECK))

    def networks(self) -> list[keras.Model]:
        return [self.network, self.finder.unet, self.finder.check]

    def sample(self) -> tuple[str, Path]:
        return "the average of many chest films, which is no patient's film", AVERAGE_FILM
