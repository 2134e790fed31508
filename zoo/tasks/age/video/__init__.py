"""Ages through a video."""
