"""The interface of a model, and models with signed linear operators."""
