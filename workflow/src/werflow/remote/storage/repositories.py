"""Local mirrors of git repositories, and trees checked out of them."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from werflow.common.errors import WerflowError
from werflow.common.redact import environment_secrets, redact
from werflow.remote.storage.local import cache_entry, replacing_folder

_LOGIN = re.compile(r"(?P<scheme>https?://)(?P<login>[^/]*)@(?P<host>[^/@]+)(?P<path>/.*)?")
_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$WERFLOW_USER" "$WERFLOW_LOGIN"; }; f'
# Set in a git hook, where they would point our commands at the caller's own repository.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


def checkout(url: str, ref: str, folder: Path) -> str:
    """Make `folder` the tree of a branch, tag or commit, and return the commit's id."""
    with cache_entry("repositories", Mirror.address(url)) as entry:
        mirror = Mirror(url, entry / "mirror.git")
        pinned = re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", ref)
        if not (pinned and mirror.find(ref)):
            mirror.update()
        commit = mirror.resolve(ref)
        mirror.check_out(commit, folder)
    return commit


class Mirror:
    """A bare mirror of a git repository, to be used under a lock.

    A login in the URL reaches no file or command line.
    """

    def __init__(self, url: str, folder: Path) -> None:
        self.url, self.folder = self.address(url), folder.absolute()
        self._secrets = environment_secrets()
        self._environment = {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
        self._settings = ["gc.autoDetach=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=120"]
        if match := _LOGIN.fullmatch(url):
            user, _, password = map(unquote, match["login"].partition(":"))
            self._secrets.append(password or user)
            self._environment |= {"WERFLOW_USER": user, "WERFLOW_LOGIN": password}
            helper = f"credential.{match['scheme']}{match['host']}.helper"
            # The empty value drops the user's own helpers, which would save the login.
            self._settings += [f"{helper}=", f"{helper}={_HELPER}"]
        if not self.folder.exists():
            with replacing_folder(self.folder) as scratch:
                self.git("init", "--quiet", "--bare", cwd=scratch)

    @staticmethod
    def address(url: str) -> str:
        """The URL without its login, or the absolute path."""
        if match := _LOGIN.fullmatch(url):
            return f"{match['scheme']}{match['host']}{match['path'] or ''}"
        return url if re.match(r"[^/]+:", url) else os.path.abspath(os.path.expanduser(url))

    def git(self, *arguments: str, cwd: Path | None = None) -> str:
        try:
            from git import Git  # fails to load where git is not installed
        except ImportError:
            raise WerflowError("git is not on the PATH. Install it.") from None
        for name in _HOOK_VARIABLES:
            os.environ.pop(name, None)
        settings = [word for setting in self._settings for word in ("-c", setting)]
        place = [] if cwd else ["--git-dir", str(self.folder)]
        status, output, complaint = Git(cwd or self.folder).execute(
            ["git", *place, *settings, *arguments],
            with_extended_output=True,
            with_exceptions=False,
            env=self._environment,
        )
        if status:
            message = f"{self.url}: git {arguments[0]} failed: {' '.join(complaint.split())}"
            raise WerflowError(redact(message, self._secrets))
        return output

    def update(self) -> None:
        # Only the lock's holder runs git here, so git's own locks are those of a killed run.
        for stale in [*self.folder.glob("*.lock"), *self.folder.glob("refs/**/*.lock")]:
            stale.unlink()
        refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        self.git("fetch", "--quiet", "--prune", "--update-shallow", "--", self.url, *refs)

    def find(self, ref: str) -> str | None:
        try:
            return self.git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except WerflowError:
            return None

    def resolve(self, ref: str) -> str:
        if commit := self.find(f"refs/heads/{ref}") or (ref != "HEAD" and self.find(ref)):
            return commit
        names = self.git("for-each-ref", "--count=10", "--format=%(refname:lstrip=2)", "refs/heads")
        raise WerflowError(
            f"{redact(self.url)}: there is no branch, tag or commit '{ref}'. "
            f"Its branches include: {', '.join(names.split()) or 'none'}."
        )

    def check_out(self, commit: str, folder: Path) -> None:
        """Replace `folder` by a repository of its own at `commit`, with its submodules."""
        with replacing_folder(folder) as tree:
            self.git("clone", "--quiet", "--no-checkout", "--", str(self.folder), ".", cwd=tree)
            self.git("remote", "set-url", "--", "origin", redact(self.url, ()), cwd=tree)
            self.git("checkout", "--quiet", "--detach", commit, cwd=tree)
            if (tree / ".gitmodules").exists():
                self.git("submodule", "--quiet", "update", "--init", "--recursive", cwd=tree)
