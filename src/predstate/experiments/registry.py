"""Every experiment that `reproduce` can run."""

from predstate.experiments import slides, thesis

EXPERIMENTS = thesis.EXPERIMENTS | slides.EXPERIMENTS
