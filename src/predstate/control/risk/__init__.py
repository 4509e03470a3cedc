"""Planning for the CVaR of the whole return."""

from predstate.control.risk.planner import plan_cvar, risk_frontier

__all__ = ["plan_cvar", "risk_frontier"]
