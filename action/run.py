"""The GitHub Action's one step. It runs before anything is installed, on the standard library."""

import hashlib
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
PYPROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))
PROJECT = PYPROJECT["project"]
LINKED = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["sources"]
GATE_LIBRARIES = ["click", "markdown-it-py", "platformdirs", "python-dotenv", "rfc8785"]
SETTINGS = {
    "github-token": "SLIPMARK_GITHUB_TOKEN",
    "slipmark-url": "SLIPMARK_URL",
    "slipmark-token": "SLIPMARK_TOKEN",
}
NO_LEDGER = re.compile(r"^slipmark: cannot check decisions:", re.MULTILINE)
ANNOTATION = re.compile(r"^::(?:error|warning) file=[^\r\n]*\r?\n", re.MULTILINE)


class Installation:
    """An environment of our own: this checkout, and only the libraries that the run needs."""

    def __init__(self) -> None:
        name = hashlib.sha256(bytes(CHECKOUT)).hexdigest()[:12]
        self.folder = Path(os.environ["RUNNER_TEMP"], f"slipmark-{name}")
        builder = venv.EnvBuilder(symlinks=os.name != "nt")
        builder.create(self.folder)
        self.python: str = builder.ensure_directories(self.folder).env_exe
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(self.folder)}))
        # Copying takes no time, where building would fetch a build system.
        for source, target in {"slipmark": "slipmark", **LINKED}.items():
            shutil.copytree(
                CHECKOUT / source, self.packages / target, ignore=links, dirs_exist_ok=True
            )
        metadata = self.packages / f"slipmark-{PROJECT['version']}.dist-info" / "METADATA"
        metadata.parent.mkdir(exist_ok=True)
        metadata.write_text(
            f"Metadata-Version: 2.1\nName: slipmark\nVersion: {PROJECT['version']}\n"
        )

    def add(self, libraries: list[str]) -> None:
        pip = [sys.executable, "-I", "-m", "pip", "--python", self.python, "install", "--quiet"]
        options = ["--disable-pip-version-check", "--no-compile", "--only-binary=:all:"]
        pinned = ["--constraint", str(CHECKOUT / "constraints.txt")]
        subprocess.run([*pip, *options, *pinned, *libraries], cwd=self.folder, check=True)

    def run(self, *arguments: str) -> tuple[int, str]:
        command = [self.python, "-I", "-X", "utf8", "-m", "slipmark", *arguments]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return done.returncode, done.stdout.decode(errors="replace")


def links(folder: str, _names: list[str]) -> list[str]:
    """Name the links in slipmark/, which are plain files on a runner that has no links."""
    return list(LINKED) if Path(folder) == CHECKOUT / "slipmark" else []


def main() -> int:
    for name, setting in SETTINGS.items():
        if given(name):
            os.environ[setting] = given(name)
    uploading = given("cloud") == "true"
    with_ledger = uploading or os.environ.get("SLIPMARK_URL")
    try:
        slipmark = Installation()
        slipmark.add(PROJECT["dependencies"] if with_ledger else GATE_LIBRARIES)
        fetch_base()
        code, output = verify(slipmark)
    except (OSError, subprocess.CalledProcessError) as error:
        return conclude(2, f"slipmark: could not be installed: {error}")
    show(output)
    if uploading and code in (0, 1):
        address = ["--url", given("cloud-url")] if given("cloud-url") else []
        failed, reply = slipmark.run("upload", *flags(), *address, "--strict")
        show(reply)
        if failed:
            annotate("warning", "The run was not sent to the server. The gate's result stands.")
    return conclude(code, output)


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def flags() -> list[str]:
    def each(flag: str, name: str) -> list[str]:
        lines = filter(None, map(str.strip, given(name).splitlines()))
        return [word for line in lines for word in (flag, line)]

    words = each("--dir", "dir") + each("--require", "require") + each("--scope", "scope")
    if given("coverage-base"):
        words += ["--coverage", "diff", "--base", given("coverage-base")]
        words += each("--ignore", "coverage-ignore")
    if given("require-signed") == "true":
        words.append("--require-signed")
    return (
        words + each("--policy-from", "policy-from") + each("--trusted-signer", "trusted-signers")
    )


def fetch_base() -> None:
    """A pull request is judged by its base's policy, which a default checkout leaves out."""
    branch = base_branch()
    ref = f"refs/remotes/origin/{branch}"
    if not branch or given("policy-from") or git("show-ref", "--verify", ref).returncode == 0:
        return
    # On a full clone, --depth would cut off the history that finds the merge base.
    shallow = git("rev-parse", "--is-shallow-repository").stdout.strip() == b"true"
    depth = ["--depth=1"] if shallow else []
    if git("fetch", "--no-tags", *depth, "origin", f"+refs/heads/{branch}:{ref}").returncode:
        annotate("warning", f"Could not fetch {branch}. Give actions/checkout `fetch-depth: 0`.")


def base_branch() -> str:
    """Return the branch that a pull request or a merge queue merges into, if this is either."""
    if os.environ.get("GITHUB_EVENT_NAME") != "merge_group":
        return os.environ.get("GITHUB_BASE_REF", "")
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    return str(event["merge_group"]["base_ref"]).removeprefix("refs/heads/")


def git(*arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", *arguments], capture_output=True, stdin=subprocess.DEVNULL)


def verify(slipmark: Installation) -> tuple[int, str]:
    code, output = slipmark.run("verify", *flags())
    # A verdict that cites a decision makes the gate look for a ledger, even where there is none.
    if code == 2 and "ModuleNotFoundError" in output:
        slipmark.add(PROJECT["dependencies"])
        code, output = slipmark.run("verify", *flags())
    (sigstore,) = PROJECT["optional-dependencies"]["sigstore"]
    # The gate names the package when it meets a signature. Most repositories have none.
    if sigstore in output:
        slipmark.add([sigstore])
        return slipmark.run("verify", *flags())
    return code, output


def show(output: str) -> None:
    # The report quotes the repository, whose text must not act as a workflow command.
    resume = secrets.token_hex(16)
    write(f"::stop-commands::{resume}\n{ANNOTATION.sub('', output).rstrip()}\n::{resume}::")
    # The gate's own: it starts no other line with the repository's text.
    for command in ANNOTATION.findall(output):
        write(command.rstrip())


def conclude(code: int, output: str) -> int:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a") as outputs:
        outputs.write(f"result={'refused' if code else 'passed'}\n")
    if code == 0:
        return 0
    last_line = output.strip().rpartition("\n")[2].strip()
    if given("fail-on-refusal") == "false" and (code == 1 or NO_LEDGER.search(output)):
        annotate("warning", f"{last_line} (Report only: fail-on-refusal is false.)")
        return 0
    annotate("error", last_line or f"The gate ended with code {code}.")
    return 1 if code == 1 else 2


def annotate(level: str, message: str) -> None:
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    write(f"::{level} title=Slipmark::{escaped}")


def write(line: str) -> None:
    sys.stdout.buffer.write(f"{line}\n".encode(errors="replace"))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    sys.exit(main())
