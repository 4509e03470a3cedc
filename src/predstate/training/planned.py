"""The planning agent: plan in each near-best model, and keep the policy that is safest in all."""

from functools import partial

from predstate.control.planner import plan
from predstate.control.risk.planner import plan_cvar
from predstate.core import progress
from predstate.core.encoder import Encoder
from predstate.core.objective import Objective
from predstate.learning.data import Layout
from predstate.learning.em import converge
from predstate.learning.fit import Fit
from predstate.learning.starts import observed
from predstate.policies.policy import Policy
from predstate.pomdp.model import POMDP
from predstate.training.job import Job
from predstate.trust.interval import Prepare
from predstate.trust.pessimism import cautious
from predstate.trust.select import safest

_STAGE = "Planning"


def plan_for(model: POMDP, objective: Objective, seed: int) -> Policy:
    if objective.risk < 1:
        return plan_cvar(model, objective, seed)
    # Learning a large model took long enough that its plan may take longer too.
    return plan(model, objective, seed, effort=min(max(1, (model.rank / 30) ** 2), 8))


def cautious_model(job: Job) -> POMDP:
    return job.prepare(cautious(job.fits[0]))


def _candidate(prepare: Prepare, objective: Objective, seed: int, fit: Fit) -> tuple[POMDP, Policy]:
    model = prepare(cautious(fit, objective.risk))
    return model, plan_for(model, objective, seed)


def _memoryless(job: Job) -> Fit:
    data = Layout.of(job.log, Encoder.fit(job.log)).code(job.log)
    return Fit(converge(observed(data), data, 1), data)


def planned_policy(job: Job) -> Policy:
    task = job.settings.task
    if job.known is not None:
        return plan_for(job.prepare(job.known), job.objective, task.seed)
    if task.model in ("tpsr", "cpsr"):
        job.warnings.append(
            f"Planning in a raw {task.model.upper()} is unsafe, so the policy was planned in a "
            "model refined by likelihood."
        )
    fits = [_memoryless(job)] if task.model == "none" else job.fits
    progress.report(_STAGE, 0)
    found = job.workers.map(partial(_candidate, job.prepare, job.objective, task.seed), fits)
    models, policies = zip(*found, strict=True)
    credits = [fit.credit for fit in fits]
    policy = safest(models, credits, policies, job.objective, task.seed, job.workers)
    progress.report(_STAGE, 1)
    return policy
