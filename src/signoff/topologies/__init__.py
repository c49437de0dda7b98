"""Who gets which brief. Each topology is a plain async function of a context."""

from typing import cast

from signoff.config.team import Team
from signoff.runtime.flow import Flow
from signoff.topologies.auction import auction
from signoff.topologies.blackboard import blackboard
from signoff.topologies.debate import debate
from signoff.topologies.fanout import fanout
from signoff.topologies.handoff import handoff
from signoff.topologies.pipeline import pipeline
from signoff.topologies.supervisor import supervisor

_BUILT_IN = {
    "supervisor": supervisor,
    "fanout": fanout,
    "pipeline": pipeline,
    "handoff": handoff,
    "debate": debate,
    "blackboard": blackboard,
    "auction": auction,
}


def flow_of(team: Team) -> Flow:
    if isinstance(team.topology, str):
        return cast(Flow, _BUILT_IN[team.topology])  # each flow is given a PlanningContext
    return team.topology
