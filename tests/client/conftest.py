from tests.cli.conftest import home, ledger, run

__all__ = ["home", "ledger", "run"]
