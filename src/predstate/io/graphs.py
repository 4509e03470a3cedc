"""Policies as graphs."""

from predstate.policies.graph import Graph, HasGraph
from predstate.policies.policy import Policy


def controller_graph(policy: Policy) -> Graph | None:
    """The policy's own graph, or that of a small controller that does as well, if there is one."""
    return policy.rule.graph(policy) if isinstance(policy.rule, HasGraph) else None
