"""Users' files: logs, stored models and policies, other solvers' formats."""
