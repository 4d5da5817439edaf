"""Runs the user's own coding agent for one answer."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from harvest_assets.models.protocol import Fault, ServiceFault
from harvest_assets.store.home import Home
from harvest_assets.store.settings.sections import ModelSettings

# With any of these, the agent would bill an API account in place of the subscription.
_BILLING_VARIABLES = re.compile(r"ANTHROPIC_|OPENAI_|AZURE_OPENAI_|CLAUDE_CODE_USE_|AWS_BEARER_TOKEN|.*_API_KEY$")
_NESTED_SESSION = "CLAUDECODE"  # Claude Code refuses to start inside its own session.
_COMPLAINTS: dict[ServiceFault, str] = {
    "spend_limit": r"usage limit|hit your .{0,20}limit|limit reached|credit balance|quota",
    "bad_key": r"\b40[13]\b|\blog(ged)? ?in\b|unauthorized|authenticat|api key",
    "overload": r"\b[45]29\b|overloaded|rate.?limit|capacity",
    "bad_setup": r"unknown option|unexpected argument|model.{0,80}not (found|supported|exist)",
}


def missing_program(program: str) -> str | None:
    return None if shutil.which(program) else f"`{program}` is not on the PATH. Install it, and log in"


def run_agent(
    home: Home, program: str, arguments: Sequence[str], prompt: str, folder: Path, switches: Mapping[str, str]
) -> subprocess.CompletedProcess[str]:
    """The prompt goes on stdin, unseen by `ps`."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name != _NESTED_SESSION and not _BILLING_VARIABLES.match(name)
    }
    try:
        return subprocess.run(
            [shutil.which(program) or program, *arguments],
            input=prompt,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=folder,
            env={**environment, **switches, "PWD": str(folder)},
            timeout=ModelSettings.load(home).timeout_seconds,
        )
    except subprocess.TimeoutExpired as error:
        raise Fault("outage", f"{program} gave no answer in {error.timeout:g} s", maybe_billed=True) from error
    except OSError as error:
        raise Fault("bad_setup", f"{program} does not start ({error.strerror})") from error


def agent_fault(program: str, complaint: str) -> Fault:
    """The agents report faults only in words. Those are not passed on, as they may quote the prompt."""
    kinds = [kind for kind, words in _COMPLAINTS.items() if re.search(words, complaint, re.IGNORECASE)]
    kind: ServiceFault = kinds[0] if kinds else "outage"
    if kind == "bad_setup":
        return Fault(kind, f"{program} does not know an option or the model. Update it, and check models.name")
    return Fault(kind, f"reported by {program}")
