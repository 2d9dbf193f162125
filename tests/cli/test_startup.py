import subprocess
import sys

SCRIPT = """
import gc, os, sys
from slipmark.app.startup import fast_imports

with fast_imports():
    import slipmark.app.wiring, slipmark.mcp_server.server, slipmark.mcp_server.catalog
slow = "mcp.client mcp.server.mcpserver markdown_it httpx2 slipmark.engines.language.detection"
print(*sorted(set(slow.split()) & set(sys.modules)))

import pydantic
from mcp import Client
from mcp.server import MCPServer

class Later(pydantic.BaseModel):
    number: int

assert Later.__pydantic_complete__ and pydantic.TypeAdapter(int).pydantic_complete
assert gc.isenabled() and "OPENBLAS_NUM_THREADS" not in os.environ
"""


def test_the_mcp_server_starts_without_slow_imports_and_leaves_python_as_it_was(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    assert subprocess.check_output([sys.executable, "-P", "-c", SCRIPT], text=True).split() == []
