"""`face-sface` from file to embeddings, beside OpenCV and onnxruntime on the same two files."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime

import zoo
from benchmarks.timing import Comparison, beside, each, medians
from zoo.tasks.face.published.sface import SFACE
from zoo.vision import yunet
from zoo.vision.onnx_weights import read_onnx

SMALL_PHOTOS = 32


class OpenCv:
    """OpenCV's own recipe, at its default settings."""

    def __init__(self) -> None:
        self.detector = cv2.FaceDetectorYN.create(str(yunet.FILE.fetch()), "", (320, 320))
        self.recognizer = cv2.FaceRecognizerSF.create(str(SFACE.file.fetch()), "")

    def detect(self, photo: np.ndarray) -> np.ndarray:
        """Rows of a box, five points and a score."""
        self.detector.setInputSize(photo.shape[1::-1])
        faces = self.detector.detect(photo)[1]
        return np.zeros((0, 15)) if faces is None else faces

    def embed(self, crop: np.ndarray) -> np.ndarray:
        """One aligned BGR crop's embedding."""
        return self.recognizer.feature(crop)

    def __call__(self, file: Path) -> list[np.ndarray]:
        """Each face's embedding."""
        photo = np.asarray(cv2.imread(str(file)))
        return [self.embed(self.recognizer.alignCrop(photo, face)) for face in self.detect(photo)]


def _session(file: Path) -> onnxruntime.InferenceSession:
    """The file's network with its weights dequantised: onnxruntime runs neither file as it is."""
    read = read_onnx(file.read_bytes())
    shape = [1, 3, None, None] if file.name == yunet.FILE.name else [1, 3, 112, 112]
    graph = onnx.helper.make_graph(
        read.nodes,
        file.stem,
        [onnx.helper.make_tensor_value_info(read.inputs[0].name, onnx.TensorProto.FLOAT, shape)],
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in read.outputs],
        [onnx.numpy_helper.from_array(value, name) for name, value in read.constants.items()],
    )
    model = onnx.helper.make_model_gen_version(
        graph, opset_imports=[onnx.helper.make_opsetid("", read.opset)]
    )
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # two sessions share the cores
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


class OnnxRuntime(OpenCv):
    """The same steps, with both networks in onnxruntime."""

    def __init__(self) -> None:
        super().__init__()
        self.yunet, self.sface = _session(yunet.FILE.fetch()), _session(SFACE.file.fetch())

    def detect(self, photo: np.ndarray) -> np.ndarray:
        """Rows of a box, five points and a score."""
        padded = np.pad(photo, [(0, -side % 32) for side in photo.shape[:2]] + [(0, 0)])
        outputs, levels = self.yunet.run(None, {"input": cv2.dnn.blobFromImage(padded)}), []
        for level, stride in enumerate(yunet.STRIDES):
            kind, thing, boxes, points = (output[0] for output in outputs[level::3])
            scores = np.sqrt(kind * thing)
            cells = np.flatnonzero(scores >= 0.9)
            corners = np.stack(np.divmod(cells, padded.shape[1] // stride)[::-1], 1)
            sizes = np.exp(boxes[cells, 2:])
            places = np.c_[corners + boxes[cells, :2] - sizes / 2, sizes, points[cells] + np.tile(corners, 5)]
            levels.append(np.c_[places * stride, scores[cells]])
        faces = np.concatenate(levels).astype(np.float32)
        return faces[list(cv2.dnn.NMSBoxes(faces[:, :4].tolist(), faces[:, 14].tolist(), 0.9, 0.3))]

    def embed(self, crop: np.ndarray) -> np.ndarray:
        """One aligned BGR crop's embedding."""
        return self.sface.run(None, {"data": cv2.dnn.blobFromImage(crop, swapRB=True)})[0]


def run(arguments: Namespace) -> Iterator[Comparison]:
    """The peers search each photo at its own size, as they come."""
    data: Path = arguments.data
    inputs = {
        "family.jpg": ([data / "samples/family.jpg"], 9),
        "crowd.jpg": ([data / "samples/crowd.jpg"], 3),
        f"{SMALL_PHOTOS} LFW photos": (sorted((data / "lfw").glob("*/*.jpg"))[::300][:SMALL_PHOTOS], 3),
    }
    model, peers = zoo.load("face-sface"), {"OpenCV": OpenCv(), "onnxruntime": OnnxRuntime()}
    for name, (files, repeats) in inputs.items():
        jobs = [partial(each, peer, files) for peer in peers.values()]
        ours, *theirs = medians(partial(model.predict, files), *jobs, repeats=repeats)
        found = sum(len(result.faces) for result in model.predict(files))
        for (peer, embed), time in zip(peers.items(), theirs, strict=True):
            what = f"face-sface, file to embeddings: {name}, {found} faces"
            yield beside(what, ours, f"{peer}, {sum(map(len, each(embed, files)))} faces", time)
