"""From a model or episodes to a policy."""
