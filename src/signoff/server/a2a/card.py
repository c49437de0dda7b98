"""The Agent Card. Anyone may read it, so it has the workers' names and jobs, and no more."""

from importlib.metadata import version

from a2a.types import a2a_pb2 as a2a

from signoff.server.a2a.reading import MEDIA_TYPES

JSONRPC = "/a2a/jsonrpc"
REST = "/a2a/rest"


def card(name: str, jobs: dict[str, str], origin: str) -> a2a.AgentCard:
    bearer = a2a.HTTPAuthSecurityScheme(scheme="bearer")
    return a2a.AgentCard(
        name=name,
        description=(
            "A team of agents whose work is checked. Send the goal as text, and each item to work "
            "on as a part with a filename. A task is completed only if all of it was signed off."
        ),
        version=version("signoff"),
        supported_interfaces=[
            a2a.AgentInterface(url=origin + path, protocol_binding=binding, protocol_version=spoken)
            for spoken in ("1.0", "0.3")
            for binding, path in (("JSONRPC", JSONRPC), ("HTTP+JSON", REST))
        ],
        capabilities=a2a.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={"token": a2a.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[a2a.SecurityRequirement(schemes={"token": a2a.StringList()})],
        default_input_modes=MEDIA_TYPES,
        default_output_modes=["text/plain", "application/json"],
        skills=[
            a2a.AgentSkill(id=role, name=role, description=job or role, tags=[name])
            for role, job in jobs.items()
        ],
    )
