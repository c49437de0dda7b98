"""Who gets which brief. Each topology is a plain async function of a context."""

from signoff.config.team import Team
from signoff.runtime.flow import Flow
from signoff.topologies.auction import auction
from signoff.topologies.blackboard import blackboard
from signoff.topologies.debate import debate
from signoff.topologies.fanout import fanout
from signoff.topologies.handoff import handoff
from signoff.topologies.pipeline import pipeline
from signoff.topologies.supervisor import supervisor

_BUILT_IN: dict[str, Flow] = {
    "supervisor": supervisor,
    "fanout": fanout,
    "pipeline": pipeline,
    "handoff": handoff,
    "debate": debate,
    "blackboard": blackboard,
    "auction": auction,
}


def flow_of(team: Team) -> Flow:
    return _BUILT_IN[team.topology] if isinstance(team.topology, str) else team.topology
