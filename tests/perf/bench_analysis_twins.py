"""Run through the real sandbox each wrong twin that no baseline plays, and grade it."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from clinreplay.sandbox import Sandbox
from clinreplay.suites.analysis.grading.diagnosis import CLASS_OF_FAMILY
from clinreplay.suites.analysis.grading.strict import grade_artifacts
from clinreplay.suites.analysis.tasks.program import program_for
from clinreplay.suites.analysis.tasks.store import Store
from clinreplay.suites.analysis.tasks.variant import split


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=200, help="the first 40 tasks are one of each workflow")
    store, sandbox = Store([], 0), Sandbox()

    def play(variant):
        built, counts = store.get(variant), Counter()
        for twin in built.task.truth["twins"]:
            if not twin.get("baseline"):
                execution = sandbox.run(program_for(variant, twin["mistake"]), data={"data": built.package})
                verdict = grade_artifacts(execution, built.task.truth)
                right = verdict.failure is CLASS_OF_FAMILY[twin["family"]]
                counts.update(twins=1, ran=execution.ok, failed=verdict.passed is False, classed=right)
                if not (execution.ok and right):
                    print(f"{variant.task_id}, {twin['mistake']}: {verdict.failure} {execution.stderr[-200:]}")
        return counts

    with ThreadPoolExecutor(2) as pool:
        total = sum(pool.map(play, split("full")[: parser.parse_args().limit]), Counter())
    print("Of {twins} twins, {ran} run, {failed} fail StrictPass and {classed} get the right class".format_map(total))
    return 0 if total["twins"] == total["ran"] == total["failed"] and total["classed"] >= 0.98 * total["twins"] else 1


if __name__ == "__main__":
    sys.exit(main())
