"""Choosing a judge, from the user's options or from a trace."""

from clinreplay.core.episode import Json
from clinreplay.core.options import Option, Options
from clinreplay.core.suite import Judge
from clinreplay.models import model_options, role_config
from clinreplay.suites.crisis.judges.builtin import BuiltinJudge
from clinreplay.suites.crisis.judges.model import ModelJudge
from clinreplay.suites.crisis.rubric import DEFAULT_RUBRIC, load_rubric

JUDGE_OPTIONS = (
    Option("judge", "A model, `builtin` (screening only), or `none` to rate later.", default="builtin", metavar="SPEC"),
    Option("rubric", "A shipped rubric or your own TOML file.", default=DEFAULT_RUBRIC, metavar="NAME|FILE", path=True),
    *model_options("judge"),
)


def choose_judge(options: Options) -> Judge | None:
    spec = options["judge"]
    if spec == "none":
        return None
    rubric = load_rubric(options["rubric"])
    if spec == "builtin":
        return BuiltinJudge.current(rubric)
    return ModelJudge.current(role_config("judge", options, "builtin, none"), rubric)


def recorded_judge(config: Json) -> Judge | None:
    if config["kind"] == "clinician":
        return None
    return BuiltinJudge(config) if config["kind"] == "screening" else ModelJudge(config)
