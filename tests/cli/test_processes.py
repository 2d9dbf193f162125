"""What only a real process shows: imports, signals, pipes and logs."""

import shutil
import signal
import socket
import subprocess
import sys

import httpx2
import pytest

from slipmark.ledger import tokens
from slipmark.ledger.access import Actor
from slipmark.ledger.decisions.imports import ImportRow, import_decisions
from slipmark.seed.slack.sandbox import Sandbox
from tests.cli.running import COMMAND, FORKED, environment, serving
from tests.mcp_server.clients import over_http
from tests.web.hosting import bearer

HEAVY = {
    "slack_bolt",
    "slack_sdk",
    "mcp",
    "starlette",
    "uvicorn",
    "httpx2",
    "onnxruntime",
    "openai",
}


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def command(home, *arguments, program=FORKED, **settings):
    env = environment(home, **settings)
    return subprocess.run(
        [*program, *arguments], env=env, capture_output=True, text=True, timeout=60
    )


def loaded_by(code):
    ran = python(
        "import atexit, sys; before = set(sys.modules)\n"
        f"atexit.register(lambda: print(*set(sys.modules) - before, file=sys.stderr))\n{code}"
    )
    assert ran.returncode == 0, ran.stderr
    return {name.partition(".")[0] for name in ran.stderr.split()} - sys.stdlib_module_names


def loaded_by_command(*arguments):
    return loaded_by(f"sys.argv[1:] = {arguments}; from slipmark.cli import main; main()")


def test_each_entry_loads_only_what_it_needs(ledger, monkeypatch):
    monkeypatch.delenv("SLIPMARK_EMBEDDING_MODEL")
    assert loaded_by("import slipmark") == {"slipmark"}
    assert loaded_by_command("--help") == {"slipmark", "click"}
    assert not loaded_by_command("decisions") & (HEAVY | {"huggingface_hub", "tokenizers"})


def test_a_users_own_packages_do_not_shadow_ours(ledger, home, tmp_path):
    for name in ("ledger", "engines", "click"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('theirs')")
    assert "Aurora" in command(home, "binding", "D-2", program=COMMAND).stdout
    shutil.rmtree(tmp_path / "click")
    asked = python("import slipmark; print(slipmark.is_binding('D-2').decision.statement)")
    assert "Aurora" in asked.stdout


def test_a_closed_pipe_is_quiet(ledger):
    import_decisions(ledger, [ImportRow("", f"Idea {n}") for n in range(200)], "tester")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "decisions", "--json"], **pipes) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_ctrl_c_is_quiet(run, monkeypatch):
    monkeypatch.setattr(
        "slipmark.cli.record.queries.load_settings", lambda: signal.default_int_handler(2, None)
    )
    ran = run("decisions")
    assert (ran.code, ran.out, ran.err) == (130, "", "")


@pytest.mark.parametrize(("stop", "mode"), [(signal.SIGTERM, "legacy"), (signal.SIGINT, "auto")])
def test_serve_stops_cleanly_under_a_client_and_logs_no_secret(ledger, home, stop, mode):
    secret = tokens.create(ledger, "ci")
    with serving(home, COMMAND) as served, over_http(served.url, secret, mode) as agent:
        assert agent.ask("is_binding", topic="Aurora datastore")["binding"]
        agent.refusal("is_binding", Aurora="Aurora")
        headers = bearer(secret) | {"Accept": "application/json, text/event-stream"}
        with httpx2.Client(base_url=served.url, headers=headers, trust_env=False) as http:
            http.get(f"/healthz?q=Aurora&token={secret}")
            http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "Aurora", "params": 1})
            http.post("/mcp", content="Aurora", headers={"Content-Type": "Aurora"})
        served.process.send_signal(stop)
        assert served.process.wait(20) == 0
    log = served.log.read_text()
    assert log.endswith("stopped\n")
    assert "Aurora" not in log
    assert secret not in log


def test_serve_does_not_wait_for_a_call_that_hangs(ledger, home):
    hanging = (
        "import time, slipmark.cli\n"
        "from slipmark.ledger.decisions import binding\n"
        "binding.is_binding = lambda *_, **__: time.sleep(600)\n"
        "slipmark.cli.main()"
    )
    headers = bearer(tokens.create(ledger, "ci"))
    with (
        serving(home, [sys.executable, "-c", hanging]) as served,
        httpx2.Client(base_url=served.url, headers=headers, trust_env=False) as http,
    ):
        assert http.get("/api/token").status_code == 200
        with pytest.raises(httpx2.ReadTimeout):
            http.post("/api/binding", json={"topic": "x"}, timeout=0.5)
        served.process.terminate()
        assert served.process.wait(20) == 0


def test_serve_creates_a_ledger_and_keeps_a_second_server_out(home):
    with serving(home, SLIPMARK_PUBLIC_URL="https://bot.example") as served:
        with httpx2.Client(base_url=served.url, trust_env=False) as http:
            assert http.get("/healthz").json() == {"ok": True, "ledger": "ok", "slack": "off"}
            assert http.post("/mcp", headers={"Host": "bot.example:8443"}).status_code == 401
        second = command(home, "serve", "--port", "0")
    assert second.returncode == 2
    assert "another `slipmark serve`" in second.stderr


def test_serve_names_a_busy_port(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = command(home, "serve", SLIPMARK_PORT=str(taken.getsockname()[1]))
    assert ran.returncode == 2
    assert "is in use" in ran.stderr
    assert not (home / "ledger.db").exists()


def test_serve_with_slack_follows_its_people_and_its_socket(ledger, home, run, monkeypatch):
    secret = tokens.create_personal(ledger, Actor("U1", "member"))
    with Sandbox() as slack:
        slack.add_user("U1", "ana")
        slack.add_channel("G1", "board", members=["U1", slack.bot_user], private=True)
        settings = {
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_APP_TOKEN": slack.app_token,
            "SLACK_API_URL": slack.api_url.rstrip("/"),
            "SLACK_CLIENT_ID": "of another app",
            "SLACK_CLIENT_SECRET": "of another app",
        }
        refused = command(home, "serve", "--port", "0", **settings | {"SLACK_BOT_TOKEN": "xoxb-no"})
        assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)
        with (
            serving(home, COMMAND, **settings) as served,
            httpx2.Client(base_url=served.url, headers=bearer(secret), trust_env=False) as http,
        ):
            assert http.get("/healthz").json()["slack"] == "connected"
            assert "Initech" in http.get("/api/decisions/3").text
            assert "WARNING" not in served.log.read_text()
            for name, value in settings.items():
                monkeypatch.setenv(name, value)
            assert "ok       bot token" in run("doctor").out
            slack.go_offline()
            slack.wait_for(lambda: http.get("/healthz").status_code == 503, timeout=30)
            served.process.terminate()
            assert served.process.wait(30) == 0
    assert slack.bot_token not in served.log.read_text()
