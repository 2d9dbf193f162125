"""A run as files: prompts for a coding agent, and JUnit XML for CI."""

import re
from collections import Counter
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

from slipmark.engines.drift.files import write_whole
from slipmark.engines.drift.prompt import LEAVE_LOCKS_ALONE, TITLE, code
from slipmark.engines.drift.report import Run
from slipmark.errors import InputError

INDEX, RULES = "index.md", "AGENT_RULES.md"
_RULES = f"""# Slipmark rules for a repairing agent

1. Obey the prompt's mode. `investigate_first`: diagnose, and edit nothing. `minimal_fix`: make the
   smallest change that can be reversed. `suggest_patch`: propose a diff, and do not apply it.
2. {LEAVE_LOCKS_ALONE}
3. Stay within the ranked files and modules. Say why if you must leave them.
4. A likely cause is a guess until you have confirmed it. Report it as one.
5. Re-run the locks that the prompt lists, and report each result.
6. When confidence is low, ask for evidence: a diff, a trace or a bisect.
"""
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def require_free(folder: Path) -> None:
    """Refuses a folder where emitting would overwrite someone's own file."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; --emit needs a folder")
    for path in (folder / INDEX, folder / RULES):
        if path.is_file() and "slipmark" not in _opening(path).lower():
            raise InputError(f"{path} was not written by Slipmark; emit into another folder")


def emit(run: Run, folder: Path) -> list[Path]:
    """Write each prompt, the index and the rules, and remove the prompts of earlier runs."""
    names = _file_names([outcome.key for outcome in run.outcomes])
    files, links = {}, []
    for outcome in run.failing:
        if (analysis := outcome.analysis) and analysis.repair_prompt:
            name = names[outcome.key]
            files[name] = analysis.repair_prompt
            links.append(
                f"- [{code(outcome.key)}]({quote(name)}): `{analysis.prompt_mode}`, "
                f"confidence {analysis.sureness}"
            )
    listing = "\n".join(links) or "There are no prompts."
    files[INDEX] = f"# Slipmark repair prompts — {code(run.pack_id)}\n\n{run.tally}\n\n{listing}\n"
    files[RULES] = _RULES
    for path in folder.glob("*.repair.md"):
        if path.name not in files and path.is_file() and _opening(path).startswith(TITLE):
            path.unlink()
    for name, text in files.items():
        write_whole(folder / name, text)
    return [folder / name for name in files]


def _opening(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(200)


def _file_names(keys: list[str]) -> dict[str, str]:
    """A key that had to change, or that differs from another only by case, gains a hash."""
    folded = Counter(key.casefold() for key in keys)
    names = {}
    for key in keys:
        safe = re.sub(r"^[.-]+|[^\w.-]+", "_", key).encode()[:200].decode(errors="ignore")
        if safe != key or folded[key.casefold()] > 1:
            safe += "-" + sha256(key.encode()).hexdigest()[:8]
        names[key] = f"{safe}.repair.md"
    return names


def junit(run: Run) -> str:
    totals = {
        "name": run.pack_id,
        "tests": str(run.total),
        "failures": str(run.drifted),
        "errors": str(run.errored),
        "time": f"{sum(outcome.result.seconds for outcome in run.outcomes):.3f}",
    }
    suites = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(
        suites, "testsuite", totals, skipped=str(run.skipped + run.outdated)
    )
    for outcome in run.outcomes:
        result, analysis = outcome.result, outcome.analysis
        case = ElementTree.SubElement(
            suite, "testcase", name=outcome.key, classname=run.pack_id, time=f"{result.seconds:.3f}"
        )
        if result.status != "pass":
            tag = {"drift": "failure", "error": "error"}.get(result.status, "skipped")
            detail = ElementTree.SubElement(case, tag, message=result.message)
            if analysis:
                detail.text = analysis.repair_prompt or analysis.likely_cause_summary
        if result.attempts:
            ElementTree.SubElement(case, "system-out").text = str(result.attempts)
    ElementTree.indent(suites)
    body = _NOT_XML.sub("\ufffd", ElementTree.tostring(suites, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'
