"""A ledger whose alerts go to the loopback receivers."""

from base64 import b64encode
from contextlib import contextmanager
from dataclasses import dataclass

from slipmark.bot.outbound.alerts import AlertPoster
from slipmark.ledger.log.queues import OUTBOX
from slipmark.workflows.alerts.digest import Schedule
from slipmark.workflows.alerts.service import AlertSender, alerting
from slipmark.workflows.alerts.targets import Target
from tests.ledger.team import Team
from tests.loopback import until
from tests.workflows.alerts.receivers import Mailbox, Receiver

SIGNING_KEY = "whsec_" + b64encode(b"s3cr3t" * 5).decode()
ROUTING_KEY = "s3cr3t-routing-key"


@dataclass
class Office:
    team: Team
    web: Receiver
    mail: Mailbox

    def target(self, kind="webhook", name=None, **keys):
        name = name or kind
        own = {
            "webhook": {"secret": SIGNING_KEY},
            "pagerduty": {"secret": ROUTING_KEY},
            "email": {
                "url": f"smtp+plain://127.0.0.1:{self.mail.port}",
                "sender": "bot@example.com",
                "to": ["ana@example.com"],
            },
        }
        return Target(
            type=kind, name=name, **{"url": self.web.url(name)} | own.get(kind, {}) | keys
        )

    @contextmanager
    def serving(self, *targets):
        courier = AlertSender(self.team.ledger, "https://slipmark.test", AlertPoster(None))
        with alerting(courier, targets, Schedule()):
            yield

    def send(self, *targets):
        """One run of the server, for as long as there is something to send."""
        with self.serving(*targets):
            self.settle()

    def settle(self):
        query = f"SELECT 1 FROM {OUTBOX.table} WHERE payload IS NOT NULL AND topic LIKE 'alert%'"
        until(lambda: not self.team.read(lambda db: db.execute(query).fetchone()))

    def heard(self, name="webhook"):
        return [each["type"].removeprefix("pull_request.") for each in self.web.got(name)]

    def paged(self):
        return [each["event_action"] for each in self.web.got("pagerduty")]
