"""The names of what an InfluxDB holds."""

import msgspec

from alerter.config.metrics import MetricsSection
from alerter.core.errors import Failure
from alerter.metrics.stores import influx


def databases(section: MetricsSection) -> list[str]:
    """Returns the names of the server's databases, without its internal ones."""
    names = _shown(section.model_copy(update={"database": ""}), "databases")
    return [name for name in names if not name.startswith("_")]  # those are the server's own


def measurements(section: MetricsSection) -> list[str]:
    """Returns the names of the measurements in the section's database."""
    return _shown(section, "measurements")


def _shown(section: MetricsSection, kind: str) -> list[str]:
    store = influx.InfluxStore(section.model_copy(update={"retention_policy": ""}))
    reply = b"".join(store.reply(f"SHOW {kind.upper()}"))
    try:
        chunks = map(msgspec.json.decode, reply.splitlines() or [reply])
        results = [result for chunk in chunks for result in chunk["results"]]
        if errors := [result["error"] for result in results if "error" in result]:
            raise Failure(f"its {kind} cannot be listed: {errors[0]}")
        tables = (table for result in results for table in result.get("series", ()))
        return [str(row[0]) for table in tables for row in table.get("values", ())]
    except (msgspec.DecodeError, LookupError, TypeError, AttributeError):
        raise Failure("the reply is not InfluxDB's") from None
