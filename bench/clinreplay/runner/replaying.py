"""Replaying a whole run, and counting how its episodes fared."""

from dataclasses import dataclass, field

from clinreplay.core.options import Options
from clinreplay.core.suite import Executing
from clinreplay.runner.recorded import RecordedRun


@dataclass
class Replayed:
    """One run's replay. It holds when there is no divergence."""

    suite: str
    run: str
    judge: str | None
    replayed: int = 0
    checked: int = 0
    """Episodes that no loop of ours produced: their hashes hold, but they were not played again."""
    unfinished: int = 0
    divergences: list[str] = field(default_factory=list)


def replay_run(recorded: RecordedRun, executing: Options | None = None) -> Replayed:
    """With `executing`, recorded code is also run again, with those options."""
    report = Replayed(recorded.suite.name, recorded.name, recorded.judge_name)
    for graded in recorded.graded(replay=True):
        episode = graded.episode
        divergence = graded.divergence
        if executing is not None and isinstance(recorded.suite, Executing) and not (divergence or episode.problem):
            divergence = "; ".join(recorded.suite.execute_again(episode, executing))
        if divergence:
            report.divergences.append(f"{episode.task.task_id} (repeat {episode.repeat}): {divergence}")
        elif episode.problem:
            report.unfinished += 1
        elif recorded.replayable:
            report.replayed += 1
        else:
            report.checked += 1
    return report
