"""What editing does to a document: `python -m benchmarks.document_damage --help`.

A model edits each document and undoes the edit, round after round, in each of three ways. Every
step is a fresh conversation. A faultless editor ends with the document that it began with.
"""

import json
import os
import shlex
import subprocess
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import mean

import click

from benchmarks.document_editors import WAYS, Model
from benchmarks.document_rounds import Score, Task, score, similarity, tasks
from slipmark.engines.documents.text import Text, sha256
from slipmark.errors import SlipmarkError, UnavailableError

PAGES = ("agents", "cli", "documents", "hosting", "ledger", "slack")
DOCUMENTS = [Path(__file__).parents[1] / "docs" / f"{page}.md" for page in PAGES]
ROUNDS = 10
PILOT_ROUNDS = 2
TIMEOUT = 600


@dataclass(frozen=True)
class Result:
    way: str
    document: str
    sha256: str
    similarity: float
    rounds: list[Score]


def hosted(name: str) -> Model:
    import openai

    client = openai.OpenAI(api_key=os.environ.get("OPENAI_API_KEY") or "none", timeout=TIMEOUT)

    def ask(prompt: str) -> str:
        try:
            reply = client.chat.completions.create(
                model=name, messages=[{"role": "user", "content": prompt}]
            )
            return reply.choices[0].message.content or ""
        except (openai.OpenAIError, AttributeError, IndexError, TypeError) as error:
            raise UnavailableError(f"The model gave no answer: {error}") from None

    return ask


def command(line: str) -> Model:
    def ask(prompt: str) -> str:
        # In an empty folder, so that an agent's own file tools do not find the document.
        with tempfile.TemporaryDirectory() as empty:
            try:
                ran = subprocess.run(
                    shlex.split(line),
                    input=prompt.encode(),
                    stdout=subprocess.PIPE,
                    cwd=empty,
                    timeout=TIMEOUT,
                    check=True,
                )
            except (OSError, subprocess.SubprocessError) as error:
                raise UnavailableError(f"The command gave no answer: {error}") from None
        return ran.stdout.decode(errors="replace")

    return ask


def measure(model: Model, way: str, document: str, work: list[Task], file: Path) -> Result:
    """Leaves the edited file, and every prompt and raw reply, in the file's new folder."""
    file.parent.mkdir(parents=True)
    file.write_bytes(document.encode())

    def step(number: int, instruction: str) -> str:
        def recorded(prompt: str) -> str:
            reply = model(prompt)
            with (file.parent / "replies.jsonl").open("a") as log:
                print(json.dumps({"round": number, "prompt": prompt, "reply": reply}), file=log)
            return reply

        WAYS[way](recorded, file, instruction)
        return file.read_bytes().decode()

    current, scores = document, []
    for number, task in enumerate(work, 1):
        before, edited = current, step(number, task.edit)
        current = step(number, f"Undo the last edit. {task.undo}")
        scores.append(score(task, before, edited, current))
    return Result(way, file.name, sha256(document.encode()), similarity(document, current), scores)


def table(results: list[Result]) -> list[str]:
    lines = ["way       similarity  damage outside  drift inside  catastrophes  edits made"]
    for way in dict.fromkeys(result.way for result in results):
        own = [result for result in results if result.way == way]
        rounds = [each for result in own for each in result.rounds]
        lines.append(
            f"{way:<10}{mean(result.similarity for result in own):>10.4f}"
            f"{sum(each.damage for each in rounds):>16}{sum(each.drift for each in rounds):>14}"
            f"{sum(each.catastrophes for each in rounds):>14}"
            f"{f'{sum(each.edited for each in rounds)}/{len(rounds)}':>12}"
        )
    return lines


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model", help="A model at OPENAI_BASE_URL, with OPENAI_API_KEY.")
@click.option("--command", "line", help="Takes a prompt on standard input, and prints the reply.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A new folder.")
@click.option("--pilot", is_flag=True, help=f"One document and {PILOT_ROUNDS} rounds.")
def main(files: list[Path], model: str | None, line: str | None, out: Path, pilot: bool) -> None:
    """Measure on Markdown FILES; by default, six pages of the manual."""
    if bool(model) == bool(line):
        raise click.UsageError("Give --model or --command.")
    if out.exists():
        raise click.UsageError(f"{out} exists; name a new folder, so that no replies are lost.")
    ask, results = hosted(model) if model else command(line or ""), []
    try:
        chosen = (files or DOCUMENTS)[: 1 if pilot else None]
        texts = [Text.decode(path.read_bytes(), path.name).plain for path in chosen]
        works = [tasks(text, PILOT_ROUNDS if pilot else ROUNDS) for text in texts]
        for number, (path, text, work) in enumerate(zip(chosen, texts, works, strict=True), 1):
            for way in WAYS:
                click.echo(f"{path.name}: {way}", err=True)
                results.append(measure(ask, way, text, work, out / f"{number}-{way}" / path.name))
                record = {"editor": model or line, "results": [asdict(each) for each in results]}
                (out / "results.json").write_text(json.dumps(record, indent=2))
    except SlipmarkError as error:
        raise click.ClickException(f"{error} What was measured so far is in {out}.") from None
    click.echo("\n".join([f"Editor: {model or line}", *table(results)]))


if __name__ == "__main__":
    main()
