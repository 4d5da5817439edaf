"""Real git repositories."""

import os
import subprocess


def commit(folder, moment=None):
    """Commits all that the folder holds, making it a repository first."""
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), moment.isoformat()) if moment else {}
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Change"]):
        subprocess.run([*git, *step], check=True, env=os.environ | dates, capture_output=True)
