"""The addresses of the pages, within Datasette."""

from __future__ import annotations

from collections.abc import Callable
from sqlite3 import Connection
from typing import Any

from datasette import Response

from clinreplay.browse import pages
from clinreplay.browse.render import prepare, render
from clinreplay.results.statistics.intervals import t_quantile

Page = Callable[[Connection, pages.Query], pages.Context]

_PAGES: dict[str, tuple[Page, str]] = {
    r"/$": (pages.home, "home.html"),
    r"/-/runs/(?P<id>[0-9]+)$": (pages.run, "run.html"),
    r"/-/episodes$": (pages.episodes, "episodes.html"),
    r"/-/episodes/(?P<id>[0-9]+)$": (pages.episode, "episode.html"),
    r"/-/compare$": (pages.comparison, "compare.html"),
    r"/-/search$": (pages.search, "search.html"),
}
_TABLES = ("runs", "tasks", "episodes", "messages", "documents", "findings", "checks")


def routes(database: Any, root: str) -> list[tuple[str, Any]]:
    prepare(root)
    t_quantile(1)  # imports scipy, which the first comparison would otherwise wait for
    return [(pattern, _view(database, root, page, template)) for pattern, (page, template) in _PAGES.items()]


def _view(database: Any, root: str, page: Page, template: str) -> Any:
    async def view(datasette: Any, request: Any) -> Any:
        # The pages join these tables, so whoever is denied one of them by Datasette's own rules is denied the pages.
        for table in _TABLES:
            needed = [("view-table", (database.name, table)), ("view-database", database.name), "view-instance"]
            await datasette.ensure_permissions(request.actor, needed)
        query = {name: request.args.getlist(name) for name in request.args}
        query |= {name: [value] for name, value in request.url_vars.items()}

        tables = datasette.urls.database(database.name)

        def write(connection: Connection) -> str:
            return render(template, root, database=tables, **page(connection, query))

        try:
            return Response.html(await database.execute_fn(write))
        except pages.Missing as missing:
            return Response.html(render("missing.html", root, database=tables, problem=str(missing)), status=404)

    return view
