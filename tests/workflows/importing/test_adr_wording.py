import random
import subprocess
import textwrap

import pytest

from slipmark.workflows.importing.formats import read_source


def record(title, status="Accepted", decision="We will use SQS.", more=""):
    return f"# {title}\n\n## Status\n\n{status}\n\n## Decision\n\n{decision}\n\n{more}\n"


@pytest.fixture
def read(tmp_path):
    def read(files):
        files = files if isinstance(files, dict) else {"0001-a.md": files}
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return read_source(tmp_path)

    return read


@pytest.mark.parametrize("heading", ["Alternatives", "Roads we left", "Options considered"])
@pytest.mark.parametrize(
    "verdict",
    [
        "**Decision: Rejected.** It costs too much.",
        "Decision: too costly for now.",
        "#### Decision\n\nIt costs too much.",
        "**Decision**\n\nIt costs too much.",
        "We decided that it costs too much.",
    ],
)
@pytest.mark.parametrize("what", ["## What\n\nEvery team stores its images in Harbor.\n\n", ""])
def test_a_verdict_on_an_alternative_is_never_the_decision(read, heading, verdict, what):
    source = read(
        f"# Images\n\nStatus: Approved\n\n{what}## {heading}\n\n### Many registries\n\n{verdict}\n"
    )
    expected = "Images: Every team stores its images in Harbor" if what else "Images"
    assert source.rows[0].statement == expected
    assert any("its title is the statement" in note for note in source.notes) == (not what)


@pytest.mark.parametrize(
    ("first", "remark", "status"),
    [
        ("Proposed", "This takes effect once the budget is approved.", "proposed"),
        ("Proposed", "Approved vendors only.", "proposed"),
        ("Accepted", "The cron job that we had before is replaced by this design.", "settled"),
        ("Accepted", "The old job is replaced by [the queue](0009-queue.md).", "settled"),
        ("Accepted", "Deprecated endpoints stay until 2027.", "settled"),
        ("Provisional", "Implemented by: https://example.com/pull/4444", "proposed"),
        ("Proposed", "Approved by the board on 2024-03-01", "settled"),
        ("Accepted", "Deprecated, because the service is gone.", "retired"),
        ("Accepted", "Superseded by the new design.", "superseded"),
    ],
)
def test_only_a_step_changes_the_status_wherever_it_is_wrapped(read, first, remark, status):
    for width in (1, 12, 25, 40, 200):
        lines = textwrap.fill(remark, width, break_long_words=False, break_on_hyphens=False)
        assert read(record("T", f"{first}\n\n{lines}")).rows[0].status == status, width


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Overridden by [Quota](0002-b.md)", ""),
        ("", "Overrides [ADR-1](0001-a.md)"),
        ("Revoked by ADR-2", ""),
        ("", "Reverses ADR 1"),
        ("Deprecated in favour of [Quota](0002-b.md)", ""),
    ],
)
def test_other_verbs_end_a_record(read, old, new):
    files = {
        "0001-a.md": record("A", f"Accepted\n\n{old}"),
        "0002-b.md": record("B", f"Accepted\n\n{new}"),
    }
    assert read(files).rows[1].replaces == ["0001-a.md"]


def test_an_unknown_verb_is_reported(read):
    files = {"0001-a.md": record("A", "Accepted\n\nTrumped by ADR-2"), "0002-b.md": record("B")}
    assert "Trumped by ADR-2" in read(files).notes[0]


def test_numbers_follow_any_prefix_and_each_series_has_its_own(read):
    table = "# {}\n\n| | |\n|-|-|\n| Status | {} |\n\n## What\n\nRepositories use {}.\n".format
    source = read(
        {
            "ACME-ADR-0001-licence.md": table("ACME-ADR-0001: Licence", "Accepted", "MIT"),
            "ACME-ADR-Ops-0001-hosts.md": table("Hosts", "Accepted", "one host"),
            "abc-xy-002-new.md": table("New", "Accepted, supersedes ACME-ADR-Ops-0001", "two"),
        }
    )
    assert source.rows[0].statement == "Licence: Repositories use MIT"
    assert (source.rows[2].replaces, source.notes) == (["ACME-ADR-Ops-0001-hosts.md"], [])


@pytest.mark.parametrize(
    "preamble",
    [
        "As the context above explains, the problem affects only the mobile clients.",
        "Note that a thumbnail is any picture that a client will show in a list.",
        "> Good pictures should load before the reader has noticed that they are missing.",
        "Three formats are in wide use. Each has its own licence and its own tools.",
        "We considered AVIF at length. Which one is smallest?",
    ],
)
@pytest.mark.parametrize(
    "choice", ["We will serve all images as WebP", "Serve WebP", "All images must be WebP"]
)
def test_a_preamble_is_not_the_statement(read, preamble, choice):
    [row] = read(record("Format", decision=f"{preamble}\n\n{choice}.")).rows
    assert row.statement == f"Format: {choice}"


@pytest.mark.parametrize(
    ("heading", "line", "reason"),
    [
        ("Résultat de la décision", 'Option choisie : "PostgreSQL", parce que ', "on la connaît."),
        ("Résultat de la décision", "Option retenue : « PostgreSQL », parce qu'", "elle est sûre."),
        ("Ergebnis der Entscheidung", "Gewählte Option: „PostgreSQL“, weil ", "wir es kennen."),
        ("Resultado de la decisión", 'Opción elegida: "PostgreSQL", porque ', "es estable."),
        ("Resultado da decisão", 'Opção escolhida: "PostgreSQL", porque ', "é estável."),
        ("Karar Sonucu", 'Seçilen seçenek: "PostgreSQL", çünkü ', "ekip biliyor."),
        ("决策结果", "选择的方案：“PostgreSQL”，因为", "团队熟悉。"),
        ("決定結果", "選択した選択肢：「PostgreSQL」、なぜなら", "慣れている。"),
    ],
)
def test_a_translated_record_says_what_was_chosen(read, heading, line, reason):
    [row] = read(f"# 1. DB\n\n## Statut\n\nAccepté\n\n## {heading}\n\n{line}{reason}\n").rows
    assert (row.statement, row.reason) == ("DB: PostgreSQL", reason)


@pytest.mark.parametrize(
    ("decision", "options"),
    [
        (
            'Chosen option: "Use SQS"',
            "## Considered Options\n* Use Kafka\n* Use SQS\n## Pros and Cons of the Options\n"
            "### Use Kafka\n* Good, because fast\n* Bad, because too heavy\n### Use SQS\n",
        ),
        (
            "Option 2. It is enough.",
            "## Options\n### 1. Kafka\n**Pros**\n- Fast\n\n**Cons**\n- too heavy\n### 2. SQS\n",
        ),
        ("We will use SQS.", "## Alternatives considered\n- **Kafka** — too heavy\n"),
        ("We will use SQS.", "## Rejected alternatives\n- Kafka: too heavy\n"),
        ("Use SQS.", "## Alternatives\n| Option | Why not |\n|-|-|\n| Kafka | too heavy |\n"),
        ("Use SQS.", "## Options\n1. **Kafka**\n   - Cons:\n     - too heavy\n2. **SQS**\n"),
        ("Use SQS.", "### Why not Kafka?\ntoo heavy\n"),
        ("", "## Options\n### Option A: Kafka\nCons: too heavy\n### Option B: SQS (chosen)\n"),
    ],
)
def test_rejected_options_are_kept_with_why(read, decision, options):
    text = record("Queue", decision=decision, more=options)
    [row] = read(text).rows
    assert [(o.name, o.why, o.inferred) for o in row.ruled_out] == [("Kafka", "too heavy", True)]
    assert ("SQS" in row.statement, "heavy" in row.statement, row.details) == (True, False, text)


def test_nothing_is_ruled_out_if_the_winner_is_unknown(read):
    text = record(
        "Queue", decision="We will go with the cheaper.", more="## Options\n* Kafka\n* SQS"
    )
    assert read(text).rows[0].ruled_out == []


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ("## Rationale\nIt is managed.\n## Context\nJobs get lost.", "It is managed."),
        ("## Options\n### SQS\n* Good, because it is managed\n### Kafka", "it is managed"),
        ("## Context\nWe run jobs. They are not retried.", "They are not retried."),
    ],
)
def test_the_reason_is_the_best_that_the_record_gives(read, more, reason):
    assert read(record("Queue", more=more)).rows[0].reason == reason


@pytest.mark.parametrize(
    ("remote", "start"),
    [
        ("git@github.com:acme/api.git", "https://github.com/acme/api/blob/HEAD/"),
        ("https://ana:secret@github.com/acme/api", "https://github.com/acme/api/blob/HEAD/"),
        ("ssh://git@gitlab.example:22/a/b/c.git", "https://gitlab.example/a/b/c/-/blob/HEAD/"),
        ("/srv/git/api.git", None),
    ],
)
def test_the_link_is_a_web_address_where_git_knows_one(read, tmp_path, remote, start):
    for command in (["init", "-q"], ["remote", "add", "origin", remote]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    [row] = read({"0001-c#.md": record("C#")}).rows
    assert row.permalink == (start or f"{tmp_path.as_uri()}/") + "0001-c%23.md"


def test_any_jumble_of_a_records_parts_is_read(read):
    parts = [
        "## Decision",
        "### Decision",
        "## Options",
        "## Alternatives",
        "### Option 1",
        "### Option 2: B",
        "### 1.",
        "* ",
        "* **",
        "- Cons:",
        "1. A",
        "Chosen option:",
        "Option 3",
        "",
        " a ",
        " b ",
        "\n",
        "-",
        "-",
        "",
        "**Pros**",
        "```",
        "> x",
        "because",
        "✅",
    ]
    dice = random.Random(1)
    for _ in range(200):
        body = "\n\n".join(dice.choices(parts, k=12))
        [row] = read(f"# T\n\nStatus: accepted\n\n{body}").rows
        assert row.statement.startswith("T")
        assert all(each.name.strip() for each in row.ruled_out)
