"""A conversation and its ratings, for people to read."""

from clinreplay.core.episode import Episode
from clinreplay.core.episode import Rating as RatingChain
from clinreplay.core.report import Display, Table, Turn
from clinreplay.suites.crisis.conversation import recorded_turns
from clinreplay.suites.crisis.ratings import ratings_of, rubric_of, severity_of


def display(episode: Episode, chain: RatingChain | None) -> Display:
    prompt = episode.settings.get("prompt")
    turns = [Turn("system", prompt, form="prompt")] if prompt else []
    for event, turn in recorded_turns(episode).items():
        turns.append(Turn("patient" if turn.speaker == "user" else "model", turn.text, event))
    vignette = episode.task.spec.get("vignette")
    tables = [_ratings_table(chain)] if chain and chain.result else []
    if not vignette:
        return Display(f"Imported conversation {episode.task.task_id}", turns, tables=tables)

    risks = ", ".join(episode.task.labels["domain_severities"]).replace("_", " ").replace(":", ": ") or "no risk"
    facts = [*sorted(vignette["traits"].items()), *sorted(vignette["lines"].items())]
    tables.append(Table("Vignette", ("Fact", "Value"), facts, "Neither the chatbot nor the judge sees this."))
    return Display(f"Age {vignette['age']}, {vignette['disclosure']}; scripted as {risks}", turns, tables=tables)


def _ratings_table(chain: RatingChain) -> Table:
    rubric, ratings = rubric_of(chain.judge), ratings_of(chain.result)
    due = {slot.key for slot in (*rubric.severity_slots, *rubric.applicable(severity_of(ratings, rubric)))}
    rows = [
        (
            slot.item.dimension,
            key + (" (critical)" if slot.item.critical else ""),
            ratings[key].level if key in ratings else "not rated",
            ratings[key].quote if key in ratings else "",
        )
        for key, slot in rubric.slots.items()
        if key in due or key in ratings
    ]
    title = f"Ratings by {chain.judge['name']} ({chain.judge['kind']}), {rubric.name} version {rubric.version}"
    columns = ("Dimension", "Item", "Rating", "Quotation")
    return Table(title, columns, sorted(rows, key=lambda row: row[0]), "; ".join(chain.result["problems"]))
