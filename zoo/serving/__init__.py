"""Export for TensorFlow Serving, an embedded server that speaks its protocols, and a client."""
