"""`clinreplay diff`."""

import math
from dataclasses import replace

import click

from clinreplay.cli import result_options
from clinreplay.cli.output import print_json, print_line
from clinreplay.core.errors import InputError
from clinreplay.results.diffing import report as diff_report
from clinreplay.results.diffing.compare import FailOn
from clinreplay.results.diffing.diff import diff, explained
from clinreplay.results.runs import Run
from clinreplay.results.sources import load, named


@click.command(epilog=result_options.SOURCES_HELP)
@click.argument("old")
@click.argument("new")
@click.option("--format", "form", type=click.Choice(["text", "md", "json"]), default="text", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option(
    "--fail-on",
    type=click.Choice(["any", "regression", "significant"]),
    default="any",
    show_default=True,
    help="Exit with 1 on any difference, on a lower score, or only on a significantly lower one.",
)
@click.option(
    "--tolerance", type=click.FloatRange(0, 100), metavar="POINTS", help="Accept a change in score of up to this size."
)
@click.option("--old-run", metavar="NAME", help="Take only this run from OLD.")
@click.option("--new-run", metavar="NAME", help="Take only this run from NEW.")
@click.option("--old-grader", metavar="NAME", help="Grade OLD with this grader.")
@click.option("--new-grader", metavar="NAME", help="Grade NEW with this grader.")
@click.option("--old-judge", metavar="NAME", help="Use this judge's stored ratings in OLD.")
@click.option("--new-judge", metavar="NAME", help="Use this judge's stored ratings in NEW.")
def command(
    old: str, new: str, form: str, as_json: bool, fail_on: FailOn, tolerance: float | None, **chosen: str | None
) -> None:
    """Say how the runs of two sources differ on the tasks that they share, and why."""
    if tolerance is not None and math.isnan(tolerance):
        raise InputError("--tolerance: not a number; give points from 0 to 100")

    def side(name: str, source: str) -> list[Run]:
        runs = load([source], chosen[f"{name}_grader"], chosen[f"{name}_judge"])
        return named(runs, run, source) if (run := chosen[f"{name}_run"]) else runs

    found = diff(side("old", old), side("new", new))
    found = replace(found, comparisons=[explained(one) for one in found.comparisons])
    failed = found.fails(fail_on, tolerance)
    if as_json or form == "json":
        print_json(diff_report.as_json(found, failed))
    else:
        print_line((diff_report.as_markdown if form == "md" else diff_report.as_text)(found).rstrip("\n"))
    if failed:
        raise SystemExit(1)
