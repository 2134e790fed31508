"""`face-sface`: nothing is trained."""

from training.face.lfw import LIMITS
from zoo.data.examples import pack_seen
from zoo.store.folder import SEEN
from zoo.store.manifest import Manifest, Terms
from zoo.tasks.face.model import EmbedSettings, FaceSFace
from zoo.tasks.face.published.sface import SFACE

DRAFT = Manifest(
    name="face-sface",
    architecture="face-sface",
    summary="Same person or not, and who it is, by OpenCV's YuNet and SFace.",
    settings=EmbedSettings(detector="yunet").model_dump(),
    limits=["SFace's training data is not known to us. People in it flatter any figure.", *LIMITS],
    data=["The networks are their makers'. Faces are aligned by YuNet's five landmarks."],
    training=["Nothing was trained. Reproduce with: python -m training.face --only face-sface"],
    terms=[
        SFACE.terms,
        Terms(
            licence="MIT",
            text="YuNet's weights come from opencv/face_detection_yunet on the Hugging Face hub. Exports "
            "contain them.",
        ),
    ],
)


def published() -> FaceSFace:
    """The model with OpenCV's weights, which its folder leaves out. It has no threshold yet."""
    model = FaceSFace(DRAFT, {SEEN: pack_seen()})
    model.restart()
    model.store_weights()
    return model
