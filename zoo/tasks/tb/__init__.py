"""Tuberculosis screening on chest X-rays, and the lung segmenter that it rests on."""
