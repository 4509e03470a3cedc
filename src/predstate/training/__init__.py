"""The main job, from a source to a result."""
