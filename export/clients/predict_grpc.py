"""Images through the gRPC API. It needs only: pip install tensorflow-serving-api

python predict_grpc.py MODEL IMAGE... [--server HOST:PORT] [--label stable]
"""

import argparse
import json
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


def main() -> None:
    """Print one JSON object for each image."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("images", nargs="+", type=Path)
    parser.add_argument("--server", default="127.0.0.1:8500")
    parser.add_argument("--label")
    arguments = parser.parse_args()

    request = predict_pb2.PredictRequest(
        model_spec={"name": arguments.model, "version_label": arguments.label},
        inputs={"image_bytes": tf.make_tensor_proto([image.read_bytes() for image in arguments.images])},
    )
    # By default a client takes answers of up to 4 MiB, which a few masks can exceed.
    with grpc.insecure_channel(arguments.server, [("grpc.max_receive_message_length", -1)]) as channel:
        response = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=60)
    columns = {name: tf.make_ndarray(tensor).tolist() for name, tensor in sorted(response.outputs.items())}
    for place, image in enumerate(arguments.images):
        row = {name: values[place] for name, values in columns.items() if not name.endswith("_bytes")}
        row = row if row["status"] == b"ok" else {"status": row["status"]}  # the rest are placeholders
        print(json.dumps({"input": str(image), **row}, default=bytes.decode))


if __name__ == "__main__":
    try:
        main()
    except grpc.RpcError as error:
        raise SystemExit(f"Error: {error.code().name}: {error.details()}") from None
    except OSError as error:
        raise SystemExit(f"Error: {error}") from None
