"""Deciding which commits to run, and what their results mean."""

from collections.abc import Callable
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.redact import redact
from werflow.remote.storage.local import remove
from werflow.remote.storage.repositories import Mirror
from werflow.tools.track import page, scores, trees
from werflow.tools.track.github import GitHub
from werflow.tools.track.measure import measure, now
from werflow.tools.track.options import TrackOptions
from werflow.tools.track.records import Change, CommitRecord, ForcePush, Running
from werflow.tools.track.workdir import Workdir, opened
from werflow_runtime.files import sha256_of

EXIT_REGRESSION = 3
EXIT_FAILED_COMMIT = 4


def track(options: TrackOptions, say: Callable[[str], None]) -> int:
    """Bring the history up to date, and return the exit status."""
    try:
        with opened(options.workdir) as workdir:
            return _Tracker(options, workdir, lambda line: say(redact(line))).run()
    except OSError as error:
        raise WerflowError(
            f"{error.filename or options.workdir}: {error.strerror}. Check the path, its "
            "permissions and the free space, and run again."
        ) from None


class _Tracker:
    def __init__(self, options: TrackOptions, workdir: Workdir, say: Callable[[str], None]) -> None:
        self.options, self.workdir, self.say = options, workdir, say
        self.state, self.records = workdir.state, workdir.records
        self.mirror = Mirror(options.repo, workdir.private / "mirror.git")
        self.github = GitHub.configured(self.mirror.url, options.github)
        self.restore = self._unused_checkpoint()
        self.mirror.update()
        self.line = self._first_parents(self.mirror.resolve(options.branch))

    def run(self) -> int:
        chosen = list(dict.fromkeys(map(self.mirror.resolve, self.options.shas)))
        self._follow_branch()
        killed = self.state.running
        if killed and killed.commit in self.records:  # it was killed while being tidied away
            trees.clear(self.workdir)
        elif killed and not chosen and killed.commit in self.line:
            self._run(killed.commit)
        for commit in sorted(chosen, key=self._depth) or self._new_commits():
            self._run(commit)
        while self.options.bisect and (bad := self._unlocated_regression()):
            self._bisect(bad)
        self._post_verdicts()
        return self._conclude()

    def _first_parents(self, commit: str, *filters: str) -> list[str]:
        """Oldest first, ending with `commit`."""
        return self.mirror.git("rev-list", "--first-parent", "--reverse", *filters, commit).split()

    def _depth(self, commit: str) -> int:
        return len(self._first_parents(commit))

    def _follow_branch(self) -> None:
        state, head, repo = self.state, self.line[-1], redact(self.mirror.url)
        same_repo = state.repo == repo or state.head in self.line  # a repository may move
        if self.records and state.head and not (same_repo and state.branch == self.options.branch):
            raise WerflowError(
                f"{self.workdir.root} tracks '{state.branch}' of {state.repo}. "
                "Give each repository and branch its own --workdir."
            )
        old = state.head if self.records or state.running else None
        if old and old not in self.line and old not in self.mirror.git("rev-list", head):
            state.force_pushes.append(ForcePush(time=now(), old=old, new=head))
            self.say(f"force-push: {old:.8} has left '{state.branch}', which is now at {head:.8}.")
        state.repo, state.branch, state.head = repo, self.options.branch, head
        self.workdir.save()

    def _new_commits(self) -> list[str]:
        done = [place for place, commit in enumerate(self.line) if commit in self.records]
        new = self.line[done[-1] + 1 :] if done else self.line[-1:]
        if done and self.options.merges_only:
            merges = set(self._first_parents(self.line[-1], "--merges"))
            return [commit for commit in new if commit in merges]
        return new

    def _unused_checkpoint(self) -> tuple[Path, str] | None:
        if not self.options.restore:
            return None
        path = self.options.restore.resolve()
        if not path.is_file() or path.is_relative_to(self.workdir.private):
            raise WerflowError(f"--restore {path}: give a checkpoint file, outside .track/.")
        digest = sha256_of(path)
        return None if digest in self.state.restored else (path, digest)

    def _run(self, commit: str) -> CommitRecord:
        running = self._begin(commit)
        self._post(commit, "running", "Measuring the word error rate")
        record = measure(running, self.mirror, self.workdir, self.options)
        pushes = (push.old for push in self.state.force_pushes if push.new == commit)
        record.force_pushed_from = next(pushes, None)
        self.records[commit] = record
        self._judge(record)
        self.state.unreported.append(commit)
        if running.checkpoint_sha256:
            self.state.restored.append(running.checkpoint_sha256)
        self.workdir.save()
        trees.clear(self.workdir)
        hint = f"; see {self.workdir.root / record.log}" if record.error else ""
        self.say(f"{commit:.8} {record.summary()}{hint}")
        self._post_verdicts()
        page.write(self.workdir, self.line)
        return record

    def _begin(self, commit: str) -> Running:
        options, killed = self.options, self.state.running
        running = Running(
            commit=commit, command=options.command and redact(options.command), share=options.share
        )
        restore, self.restore = self.restore, None
        if restore:
            running.checkpoint, running.checkpoint_sha256 = str(restore[0]), restore[1]
        # A run resumes with its checkpoint even if --restore is not repeated.
        same = {"commit", "command", "share"} | ({"checkpoint_sha256"} if restore else set())
        if killed and killed.model_dump(include=same) == running.model_dump(include=same):
            self.say(f"{commit:.8} resuming")
            return killed
        self.records.pop(commit, None)
        trees.clear(self.workdir)
        remove(self.workdir.outputs(commit))
        self.state.running = running
        self.workdir.save()
        self.say(f"{commit:.8} running" + (f", from {running.checkpoint}" if restore else ""))
        return running

    def _measured(self, commit: str) -> bool:
        return commit in self.records and bool(self.records[commit].results)

    def _judge(self, record: CommitRecord, baseline: str | None = None) -> None:
        """Compare a commit with `baseline`, or else the nearest ancestor that has a result."""
        if record.results:
            ancestors = self._first_parents(record.commit)[-2::-1]
            gap = next((n for n, commit in enumerate(ancestors) if self._measured(commit)), None)
            if gap is not None:
                baseline, record.skipped = baseline or ancestors[gap], gap
            elif record.force_pushed_from and self._measured(record.force_pushed_from):
                baseline = record.force_pushed_from
            record.baseline = baseline
            record.changes = self._changes(baseline, record) if baseline else []
            record.status = "regression" if any(c.regression for c in record.changes) else "ok"
        if self.github and record.commit not in self.state.unposted:
            self.state.unposted.append(record.commit)

    def _changes(self, baseline: str, record: CommitRecord) -> list[Change]:
        root, margin = self.workdir.root, self.options.margin
        return scores.compare(self.records[baseline], record, root, margin)

    def _between(self, record: CommitRecord) -> list[str]:
        if record.baseline not in self.line or not self._measured(record.baseline):
            return []
        return self.line[self.line.index(record.baseline) + 1 : self.line.index(record.commit)]

    def _unlocated_regression(self) -> CommitRecord | None:
        """The newest regression that is not bisected yet: after a kill, the one under way."""
        for record in filter(None, map(self.records.get, reversed(self.line))):
            if record.status == "regression" and not record.bisected:
                between = self._between(record)
                if any(c not in self.records or self._measured(c) for c in between):
                    return record
        return None

    def _bisect(self, bad: CommitRecord) -> None:
        good, between, culprit = str(bad.baseline), self._between(bad), bad
        worse = {change.name for change in bad.changes if change.regression}
        self.say(f"bisecting between {good:.8} and {bad.commit:.8}")
        suspects = list(between)
        while suspects:
            middle = len(suspects) // 2
            record = self.records.get(suspects[middle]) or self._run(suspects[middle])
            changes = [change for change in self._changes(good, record) if change.name in worse]
            if not changes:  # it failed, or does not score these sets
                del suspects[middle]
            elif any(change.regression for change in changes):
                culprit, suspects = record, suspects[:middle]
            else:
                suspects = suspects[middle + 1 :]
        for commit in filter(self._measured, [*between, bad.commit]):
            self._judge(self.records[commit])
        if culprit.status == "ok":  # a slow drift: no single step is significant, but their sum is
            self._judge(culprit, good)
        culprit.bisected = True
        self.state.unreported.append(culprit.commit)
        self.workdir.save()

    def _post(self, commit: str, status: str, description: str) -> bool:
        try:
            if self.github:
                self.github.post(commit, status, description)
        except WerflowError as error:
            self.say(f"warning: {commit:.8} has no '{status}' status yet: {error}.")
            return False
        return True

    def _post_verdicts(self) -> None:
        for commit in list(self.state.unposted) if self.github else []:
            record = self.records.get(commit)
            if not record or self._post(commit, record.status, record.summary()):
                self.state.unposted.remove(commit)
                self.workdir.save()

    def _conclude(self) -> int:
        news = [
            record for commit, record in self.records.items() if commit in self.state.unreported
        ]
        regressions = [record for record in news if record.status == "regression"]
        for record in regressions:
            self.say(self._blame(record))
        path = page.write(self.workdir, self.line)
        self.say(f"See {path}" if news else f"Nothing new on '{self.state.branch}'.")
        self.state.unreported.clear()
        self.workdir.save()
        if regressions:
            return EXIT_REGRESSION
        return EXIT_FAILED_COMMIT if any(record.error for record in news) else 0

    def _blame(self, record: CommitRecord) -> str:
        label = "first bad commit" if record.bisected else "regression"
        text = f'{label}: {record.commit:.8} "{record.subject}"'
        if not record.skipped:
            return text
        untried = record.commit in self.line and set(self._between(record)) - set(self.records)
        advice = "; --bisect tells which" if untried and not record.bisected else ""
        return f"{text}, or one of the {record.skipped} before it that have no result{advice}"
