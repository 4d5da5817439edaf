"""Where a lesson holds: everywhere, in a project, or in one that is not known."""

UNRESOLVED = "unresolved:"  # With a session's id, it stands in for an unknown project. Null would mean everywhere.
UNKNOWN_PROJECT = "unknown project"


def is_unresolved(project: object) -> bool:
    return str(project).startswith(UNRESOLVED)


def scope_name(project: str | None) -> str:
    return "all projects" if project is None else UNKNOWN_PROJECT if is_unresolved(project) else project
