"""Images: reading, decoding, face detection, alignment and backbones. Knows no task."""
