import json

import pytest

RULE = {
    "key": "queue",
    "statement": "Use SQS",
    "status": "settled",
    "ruled_out": ["NATS", {"name": "Kafka", "why": "heavy, costly", "inferred": True}],
    "details": "Top\n    indented\n\n= not a formula; 'quoted'\n---\n# Heading",
    "owner": "Ana",
    "by": "Ben",
    "review_at": "2031-03-01T09:00:00Z",
}
EXCEPTION = {
    "key": "trial",
    "statement": "Billing may use Kafka until Friday",
    "status": "settled",
    "exception_to": "queue",
    "expires_at": "2031-12-18",
}


@pytest.fixture
def imported(run, tmp_path):
    def imported(content, *flags):
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        (tmp_path / "rows").write_text(text)
        return run("import", tmp_path / "rows", *flags)

    return imported


def exported(run):
    return [json.loads(line) for line in run("export", "--format", "jsonl").out.splitlines()]


@pytest.mark.parametrize("target", ["out.jsonl", "out.csv", "madr"])
def test_the_optional_parts_survive_an_export(run, imported, home, tmp_path, target):
    imported([RULE, EXCEPTION], "--project", "web")
    rule, exception = before = exported(run)
    assert [(each["name"], each["why"]) for each in rule["ruled_out"]] == [
        ("NATS", None),
        ("Kafka", "heavy, costly"),
    ]
    assert (rule["details"], rule["owner"], rule["by"]) == (RULE["details"], "Ana", "Ben")
    assert (exception["exception_to"], exception["expires_at"][:19]) == (
        "D-1",
        "2031-12-18T23:59:59",
    )
    run("export", tmp_path / target)
    home.rename(tmp_path / "former")
    assert run("import", tmp_path / target).code == 0
    assert exported(run) == before


def test_a_sheet_gives_the_parts_as_people_write_them(run, imported):
    ran = imported(
        "ID,Decision,Owner,Ruled out,Details,Expires,Review date,Exception to,Status\n"
        "2,Billing may use Kafka until Friday,Ben,,,18/12/2031,Q3,#1,accepted\n"
        '1,Use SQS,Ana,"Kafka (heavy, costly), NATS",It is managed.,never,01/03/2031,,accepted\n'
    )
    rule, exception = exported(run)
    assert [list(each.values()) for each in rule["ruled_out"]] == [
        ["Kafka", "heavy, costly"],
        ["NATS", None],
    ]
    assert (rule["by"], rule["owner"], rule["details"]) == ("Ana", "Ana", "It is managed.")
    assert (rule["review_at"][:10], "expires_at" in rule) == ("2031-03-01", False)
    assert (exception["expires_at"][:13], exception["exception_to"]) == ("2031-12-18T23", "D-1")
    assert '"Q3" is not one day' in ran.out


def test_no_expiry_is_read_from_a_statement(run, imported):
    imported([{"statement": "Freeze deploys until 18 December 2020", "status": "settled"}])
    assert [(each["status"], each.get("expires_at")) for each in exported(run)] == [
        ("settled", None)
    ]


@pytest.mark.parametrize("value", [3, [["Kafka"]], [{"why": "heavy"}], '["Kafka"', [{"name": 3}]])
def test_a_malformed_list_of_options_is_refused(imported, value):
    assert "line 1: Write ruled_out like" in imported([RULE | {"ruled_out": value}]).err


@pytest.mark.parametrize(
    "content",
    [
        [{"statement": "Sell Leeds", "visibility": "private"}],
        [{"statement": "Sell Leeds", "Visibility": "Confidential"}],
        [{"statement": "Sell Leeds", "private": True}],
        "Decision,Visibility\nUse SQS,Public\nSell Leeds,Private\n",
        "Decision,Visibility,Channel\nSell Leeds,Private,n/a\n",
        "Decision,Confidential\nSell Leeds,yes\n",
        "Decision,Visibility,Channel\nUse SQS,Public,C1\nSell Leeds,Private,C1\n",
    ],
)
def test_a_private_row_is_never_published(imported, home, content):
    ran = imported(content, "--status", "settled")
    assert ("It is marked" in ran.err, home.exists()) == (True, False)


def test_a_private_record_is_skipped(run, tmp_path):
    for name, front in {"0001-a.md": "", "0002-b.md": "visibility: private\n"}.items():
        (tmp_path / name).write_text(f"---\nstatus: accepted\n{front}---\n# T\n## Decision\nX")
    assert "Skipped 1: marked private" in run("import", tmp_path).out


@pytest.mark.parametrize(
    "value", ['"' + "x" * 2_000_000 + '"', "[" + "[]," * 700_000 + "1]"], ids=len
)
def test_one_huge_object_is_refused(imported, value):
    assert "over 2,000,000 characters" in imported(f'{{"statement": "A", "x": {value}}}').err
