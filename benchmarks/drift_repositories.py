"""Generated repositories with one planted fault.

A feature is a pipeline of stages, a settings module and a prompt file. Harmless edits land in
the same files and functions as faults do, and use the same words. A pack's author knows only
some of the stages, so a culprit may be undeclared while an innocent file is declared.
"""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from random import Random

STAGES = ["intent", "retrieval", "ranking", "memory", "pricing", "routing", "safety", "composer"]
BYSTANDERS = ["invoices", "accounts", "exports", "metrics", "search", "uploads"]
WORDS = ["reply", "prompt", "latest", "context", "topic", "cache", "batch", "retry", "audit"]
EXPECTED = "ready:3:courteous"
PROMPT, SETTINGS = "prompts/system.txt", "app/settings.py"


@dataclass(frozen=True)
class Planted:
    root: Path
    base: str
    culprit: str


def plant(root: Path, random: Random) -> Planted:
    stages = random.sample(STAGES, random.randint(3, 7))
    files = _feature(stages) | _packs(stages, random)
    _git(root, "init", "--quiet")
    _commit(root, files)
    base = _git(root, "rev-parse", "HEAD")
    culprit = random.choice([PROMPT, SETTINGS, *(f"app/{stage}.py" for stage in stages)])
    commits = random.randint(1, 8)
    faulty = random.randrange(commits)
    editable = [name for name in files if not name.startswith(("pack.", "app/__"))]
    for number in range(commits):
        if number == faulty:
            files[culprit] = _broken(culprit, files[culprit], random)
        for name in random.sample(editable, random.randint(0 if number == faulty else 1, 3)):
            files[name] = _edited(name, files[name], random)
        _commit(root, files)
    return Planted(root, base, culprit)


def _module(name: str) -> str:
    return (
        f"def describe_{name}():\n    return '{name}'\n\n\n"
        f"def finish_{name}(text):\n    result = text\n    return result\n\n\n"
        f"def apply_{name}(text):\n    value = finish_{name}(text)\n    return value\n"
    )


def _feature(stages: list[str]) -> dict[str, str]:
    imports = "".join(f"from app.{stage} import apply_{stage}\n" for stage in stages)
    calls = "".join(f"    text = apply_{stage}(text)\n" for stage in stages)
    return {
        "app/__init__.py": (
            f"{imports}from app.settings import LIMIT\n\n\ndef answer(text):\n{calls}"
            f"    tone = open('{PROMPT}').read().split()[1]\n"
            "    return f'{text}:{LIMIT}:{tone}'\n"
        ),
        "app/__main__.py": "from app import answer\n\nprint(answer('ready'))\n",
        SETTINGS: "LIMIT = 3\n",
        PROMPT: "Be courteous in each reply.\n",
        "README.md": "An assistant.\n",
        **{f"app/{stage}.py": _module(stage) for stage in stages},
        **{f"office/{name}.py": _module(name) for name in BYSTANDERS},
    }


def _packs(stages: list[str], random: Random) -> dict[str, str]:
    known = [stage for stage in stages if random.random() < 0.75]
    globs = random.choice([[], ["app/**", "prompts/**"], [f"app/{stage}.py" for stage in known]])
    lock = {
        "key": "answer",
        "likelyFiles": globs,
        "likelyModules": known,
        "watchedSymbols": [f"apply_{stage}" for stage in known if random.random() < 0.7],
        "failureSignatures": ["wrong_answer"] if random.random() < 0.8 else [],
        "assertions": [{"name": "answers", "type": "equals", "value": EXPECTED}],
    }
    names = ["answers"] if random.random() < 0.8 else []
    pack = {
        "id": "generated",
        "signatures": [{"key": "wrong_answer", "assertionNames": names, "patterns": ["ready"]}],
        "diffKeywords": random.sample(WORDS[:5], 3) + known[:2],
    }
    target = {"command": f'"{sys.executable}" -S -m app'}
    return {
        "pack.json": json.dumps(pack | {"locks": [lock | {"target": target}]}),
        "pack.py": (
            "from app import answer\nfrom slipmark import define_pack\n\n"
            f"pack = define_pack(**{pack!r})\npack.lock(**{lock!r})(lambda: answer('ready'))\n"
        ),
    }


def _broken(name: str, text: str, random: Random) -> str:
    if name == PROMPT:
        return text.replace("courteous", "curt")
    if name == SETTINGS:
        return text.replace("LIMIT = 3", "LIMIT = 1")
    returned = random.choice(["return result", "return value"])
    return text.replace(returned, f"{returned}[1:]")


def _edited(name: str, text: str, random: Random) -> str:
    word, number = random.choice(WORDS), random.randrange(10**6)
    size = random.choice([1, 1, 3, 12])
    if not name.endswith(".py"):
        return text + f"Mind the {word} ({number}).\n" * size
    if name == SETTINGS:
        return text + f"{word.upper()}_{number} = {size}\n"
    stem = Path(name).stem
    lines = "".join(f"    {word}_{number}_{n} = {n}\n" for n in range(size))
    function = random.choice([f"describe_{stem}()", f"finish_{stem}(text)", f"apply_{stem}(text)"])
    opening = f"def {function}:\n"
    return random.choice(
        [
            text.replace(opening, f"{opening}    # See the {word} notes, {number}.\n"),
            text.replace(opening, opening + lines),
            text.replace(opening, opening + lines),
            f"{text}\n\ndef {word}_{number}():\n{lines}",
        ]
    )


def _commit(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    _git(root, "add", "--all")
    _git(root, "commit", "--quiet", "--no-gpg-sign", "--message", "Change")


def _git(root: Path, *arguments: str) -> str:
    author = ["-c", "user.name=Generator", "-c", "user.email=generator@example.invalid"]
    return subprocess.check_output(["git", *author, *arguments], cwd=root, text=True).strip()
