"""The built-in topologies, as the rest of signoff knows them. Their flows are in `topologies`.

Code asks for a trait, and never for a name. So a new topology is one flow and one entry here.
"""

from dataclasses import dataclass

SUPERVISOR = "supervisor"
"""A handoff to this name gives the work back to whoever dispatched the team."""


@dataclass(frozen=True, slots=True)
class Traits:
    keys: tuple[str, ...] = ()
    """The team and worker keys that belong to it. Other built-in topologies reject them."""
    plans: bool = False
    """A model decides who does what. Otherwise the workers' order does, so a resume checks it."""
    in_stages: bool = False
    """Each worker gets all items, and the results of the workers before it."""
    shares_items: bool = False
    """Each task has all the items, and the last worker's result is the team's."""
    independent: bool = False
    """No worker sees another's result."""
    takes_turns: bool = False
    """Unless there is a `route`, the workers get the items round-robin."""
    hands_off: bool = False
    """The first worker starts, and any worker may pass the work to any other."""
    unpredictable: str | None = None
    """What a dry run cannot know about it."""
    is_users: bool = False
    """It is a user's own flow, which may do anything."""


TOPOLOGIES = {
    "supervisor": Traits(
        keys=("stalls", "replans", "review_plan"),
        plans=True,
        unpredictable="the supervisor's plan and rounds",
    ),
    "fanout": Traits(keys=("route", "quorum", "hedge"), independent=True, takes_turns=True),
    "pipeline": Traits(keys=("handoffs",), in_stages=True, shares_items=True),
    "handoff": Traits(keys=("handoffs",), hands_off=True, unpredictable="handoffs"),
    "debate": Traits(
        keys=("speakers", "judge", "stance"), shares_items=True, unpredictable="the debate's rounds"
    ),
    "blackboard": Traits(
        keys=("writes", "watches"), shares_items=True, unpredictable="the blackboard's wake-ups"
    ),
    "auction": Traits(keys=("bid",), independent=True, unpredictable="bids and runners-up"),
}
