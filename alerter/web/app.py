"""What every route shares: who is asking, the turn it waits for, errors and headers."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any
from urllib.parse import quote

from flask import Flask, Response, request
from msgspec import json
from werkzeug.exceptions import HTTPException, InternalServerError, ServiceUnavailable

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.mail.entry import full_time
from alerter.mail.templates import Templates, shipped
from alerter.web import api, health, jobpage, nodes, reports, sponsors, words
from alerter.web.access import Viewer, identify
from alerter.web.joblist.page import job_list
from alerter.web.pace import Pace
from alerter.web.published import PublishedCycle
from alerter.web.visit import Visit

log = logging.getLogger(__name__)

# The path, its function, its template (none for JSON), and whether it can be slow because it
# waits for a metric store or a long query.
_ROUTES: list[tuple[str, Callable[..., Any], str, bool]] = [
    ("/", job_list, "jobs", False),
    ("/jobs", jobpage.go_to, "", False),
    ("/jobs/<name>", jobpage.job_page, "job", True),
    ("/nodes", nodes.node_list, "nodes", False),
    ("/reports", reports.report_page, "reports", True),
    ("/health", health.health_page, "health", False),
    ("/api/jobs", api.jobs, "", False),
    ("/api/jobs/<name>/metrics", api.metrics, "", True),
]
_HEADERS = {
    # The pages have no script and no inline style, so a job's name could run neither.
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class Site(Flask):
    """The web application. `latest` gives the last cycle's result, once there is one."""

    def __init__(self, config: Config, latest: Callable[[], PublishedCycle | None]) -> None:
        super().__init__(__name__, static_folder=shipped("templates") / "web" / "static")
        self._site, self._latest, self._pace = config, latest, Pace()
        self._pages = Templates(None).environment
        self._pages.globals |= words.FOR_TEMPLATES
        self.url_map.merge_slashes = False  # its redirect would lose a proxy's prefix
        for path, answer, page, slow in _ROUTES:
            self.add_url_rule(path, path, self._view(answer, page, slow))
            if path != "/":
                self.add_url_rule(f"{path}/", f"{path}/", _without_slash)
        self.register_error_handler(Exception, self._error)
        self.after_request(_finish)

    def _view(self, answer: Callable[..., Any], page: str, slow: bool) -> Callable[..., Response]:
        @wraps(answer)
        def view(**named: str) -> Response:
            viewer = self._viewer()
            with self._pace.turn(slow):
                if (cycle := self._latest()) is None:
                    raise ServiceUnavailable("The first cycle has not finished yet.", retry_after=5)
                found = answer(Visit(cycle, viewer, request.args), **named)
                if page:
                    return self._page(page, viewer, cycle, found)
            return found if isinstance(found, Response) else _json(found)

        return view

    def _viewer(self) -> Viewer:
        viewer = identify(request, self._site.web)
        if viewer.admin or (cycle := self._latest()) is None:
            return viewer
        return replace(viewer, accounts=sponsors.accounts_of(viewer.name, cycle))

    def _page(
        self, name: str, viewer: Viewer, cycle: PublishedCycle | None, found: dict[str, Any]
    ) -> Response:
        config = cycle.config if cycle else self._site
        now = cycle.at if cycle else time.time()
        shared = {
            "name": name,
            "cluster": config.cluster,
            "viewer": viewer,
            "query": request.args,
            # Links are relative, so they hold under whatever path a proxy gives the site.
            "root": "../" * (request.path.count("/") - 1) or "./",
            "link": lambda **changes: words.link(request.args, changes),
            "when": lambda moment: full_time(moment, config.timezone),
            "short_time": lambda moment: words.short_time(moment, now, config.timezone),
            "as_of": cycle and cycle.at,
            "warnings": health.warnings(cycle, time.time()) if cycle else [],
        }
        response = Response(self._pages.get_template(f"web/{name}.html").render(shared | found))
        if config.web.hide_names and not config.web.viewer_header:
            # Nobody is there to reload a public screen.
            response.headers["Refresh"] = f"{max(config.every, 60):.0f}"
        return response

    def _error(self, error: Exception) -> Response:
        if not isinstance(error, HTTPException):
            log.error("%s: %s", request.path, error if isinstance(error, Failure) else repr(error))
            error = InternalServerError("This could not be answered. The daemon's log says why.")
        if request.path.startswith("/api/"):
            response = _json(json.encode({"error": error.description}))
        else:
            try:
                viewer = identify(request, self._site.web)
            except HTTPException:
                viewer = Viewer()
            response = self._page("error", viewer, None, {"error": error})
        response.status_code = error.code or 500
        response.headers.extend(it for it in error.get_headers() if it[0] != "Content-Type")
        if isinstance(error, ServiceUnavailable):
            response.headers["Refresh"] = str(error.retry_after)
        return response


def _without_slash(**_: str) -> Response:
    """Redirects a path that ends in a slash. The target is relative, to keep a proxy's prefix."""
    target = "../" + quote(request.path.split("/")[-2], "")
    query = f"?{quote(request.query_string, '=&%+')}" if request.query_string else ""
    return Response(status=308, headers={"Location": target + query})


def _json(body: bytes) -> Response:
    return Response(body, mimetype="application/json")


def _finish(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")  # the answer depends on the viewer
    return response
