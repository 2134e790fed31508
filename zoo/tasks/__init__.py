"""One package a task. Each has the same file names for the same jobs, and imports no other."""
