"""A policy is trackers, which remember, and a rule, which chooses."""
