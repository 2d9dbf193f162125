from tests.engines.gate.project import project

__all__ = ["project"]
