"""Where a lesson holds, in words."""

UNKNOWN_PROJECT = "unknown project"


def scope_name(project: str | None) -> str:
    from harvest_assets.curate.members import is_unresolved  # `--help` loads this module, and must stay quick.

    return "all projects" if project is None else UNKNOWN_PROJECT if is_unresolved(project) else project
