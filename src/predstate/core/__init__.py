"""Types that every layer shares: episodes, codes, objectives, the rollout loop."""
