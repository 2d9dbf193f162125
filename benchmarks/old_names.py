"""Lets today's benchmarks import release 0.1.0, whose modules and classes had other names.

It becomes `benchmarks/__init__.py` in that release's checkout. Do not import it anywhere else.
"""

import pkgutil
import sys
from types import ModuleType

_SAME_WITHOUT_PREFIX = (
    "engines.documents.editor engines.documents.patches engines.language.embedding "
    "engines.language.kinds engines.language.matching ledger ledger.access ledger.log "
    "ledger.log.queues ledger.pulls ledger.store seed.slack workflows.pulls.status"
)
_MODULES = {f"slipmark.{name}": name for name in _SAME_WITHOUT_PREFIX.split()} | {
    "slipmark.bot.client.context": "bot.workspace",
    "slipmark.bot.client.directory": "bot.directory",
    "slipmark.bot.client.doctor": "bot.checkup",
    "slipmark.bot.client.settings": "bot.settings",
    "slipmark.bot.client.slack": "bot.slack",
    "slipmark.bot.handlers.pulls.home": "bot.pulls.home",
    "slipmark.bot.views.home": "bot.views.home",
    "slipmark.engines.gate.model.records": "engines.gate.records",
    "slipmark.errors": "engines.errors",
    "slipmark.ledger.audit": "ledger",
    "slipmark.ledger.audit.verify": "ledger.verify",
    "slipmark.ledger.decisions": "ledger",
    "slipmark.ledger.decisions.binding": "ledger.binding",
    "slipmark.ledger.decisions.imports": "ledger.imports",
    "slipmark.ledger.decisions.proposals": "ledger.proposals",
    "slipmark.ledger.search": "ledger",
    "slipmark.workflows.jobs.witness": "workflows.witness",
    "slipmark.workflows.service.ledger_api": "workflows.desk",
    "slipmark.workflows.service.local_ledger": "workflows.desk",
}
_NAMES = {
    "BotContext": "Workspace",
    "HomePosition": "Place",
    "LocalLedger": "LocalDesk",
    "SearchRequest": "Search",
    "index": "search",
    "pull_queries": "reading",
    "queries": "decisions",
}


class _Renamed(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return pkgutil.resolve_name(f"{_MODULES[self.__name__]}.{_NAMES.get(name, name)}")


sys.modules.update({name: _Renamed(name) for name in _MODULES})
