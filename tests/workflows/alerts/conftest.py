import pytest

from slipmark.ledger.audit.verify import verify
from tests.ledger.team import Team
from tests.workflows.alerts.office import Office
from tests.workflows.alerts.receivers import mail_server, receiving


@pytest.fixture
def office(tmp_path, caplog):
    """Whatever a test does, no secret is logged or stored, and nothing fails on a bug."""
    team = Team(tmp_path / "home")
    with team.ledger, receiving() as web, mail_server() as mail:
        yield Office(team, web, mail)
        assert verify(team.ledger).ok
        assert not any(b"s3cr3t" in each.read_bytes() for each in tmp_path.glob("home/ledger.db*"))
    logged = " ".join(each.getMessage() for each in caplog.get_records("call"))
    assert "s3cr3t" not in logged
    assert "unexpected" not in logged
