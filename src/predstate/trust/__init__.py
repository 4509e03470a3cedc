"""What a policy is really worth, and how far the model can be believed."""
