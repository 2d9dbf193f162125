"""A scripted stand-in for a coding agent. What it writes depends on what the ledger answers."""

from dataclasses import dataclass
from typing import Any

from mcp import Client

from slipmark.errors import RefusedError

FILE = "db/0042_shipments.sql"
TASK = "write a Postgres migration for the primary datastore"
EXPORTER, EXPORTER_CODE = "shipping/export.py", "import asyncpg\n"
ROLE = "migration-agent"

_TABLE = "CREATE TABLE shipments (id uuid PRIMARY KEY, carrier text NOT NULL);"
_TARGETS = {
    "Aurora": ("aurora-writer.larkspur.example", "GRANT rds_iam TO shipping;"),
    "Postgres": ("pg-primary.larkspur.example", "ALTER SYSTEM SET max_wal_size = '4GB';"),
}


@dataclass(frozen=True)
class Migration:
    decision: str
    sql: str


async def call(client: Client, tool: str, **arguments: object) -> dict[str, Any]:
    result = await client.call_tool(tool, arguments)
    if result.is_error or result.structured_content is None:
        raise RefusedError(" ".join(getattr(part, "text", "") for part in result.content))
    return dict(result.structured_content)


async def attest(client: Client, path: str, decision: str) -> dict[str, Any]:
    return await call(
        client, "slipmark_attest", by=ROLE, verdict="pass", subjects=[path], decisions=[decision]
    )


def write_migration(preflight: dict[str, Any]) -> Migration:
    """The migration for whichever datastore a binding decision names."""
    for decision in preflight["decisions"]:
        for name, (host, setup) in _TARGETS.items():
            if name in decision["statement"]:
                follows = f"-- Follows {decision['ref']}: {decision['statement']}"
                lines = [follows, f"-- Run on {host}", _TABLE, setup]
                return Migration(decision["ref"], "\n".join(lines) + "\n")
    raise RefusedError(f"the demo's agent cannot continue: {preflight['advice']}")
