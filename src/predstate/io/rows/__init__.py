"""From a table's rows to episodes."""
