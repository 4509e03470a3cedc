"""From episodes to a model."""
