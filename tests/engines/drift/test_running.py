import json
import subprocess
import time

import pytest

from slipmark.engines.drift import patterns
from slipmark.engines.drift.pack import Assertion
from slipmark.engines.drift.running import assertion_passes
from slipmark.errors import InputError
from tests.engines.drift.project import GOOD, lock, outcome, run
from tests.needs import program

BODIES = r"""
    a$ ^b a.b \w\w ^\W [\W] [^\W] \d [\D] \bé a\B \s [^\s\S] [\s\S] [^] [] (?<n>a)\k<n> (x)?a\1
    a{,2} a{2} a{e<1} \A \Z \e [\w-.] [a\-z] [a-] [\b] [[:alpha:]] [^a-z] \u00e9 \x41 \cJ \/
    \ud83d\ude00 (?<=a)b (?<!a)b a+? a++ (?i)a (?P<n>a) ( ) [ * a|* [z-a] \p{L} (?:a|b){2,}
    ] } # ß \0 (?!a)\w
"""


@pytest.mark.parametrize(
    ("kind", "value", "ignore_case", "expected"),
    [
        ("contains", "ORDER", True, True),
        ("contains", "ORDER", False, False),
        ("equals", " order 12", True, True),
        ("equals", "order 12", False, False),
        ("matches", r"^order \d+", True, True),
        ("matches", r"^order \d+", False, False),
        ("matches", "/order/i", False, True),
        ("matches", "/order/i", True, False),
    ],
)
def test_each_assertion_and_its_opposite(kind, value, ignore_case, expected):
    for prefix in ("", "not_"):
        assertion = Assertion(type=prefix + kind, value=value, ignore_case=ignore_case)
        assert assertion_passes(assertion, "Order 12\n") == (expected != bool(prefix))


def test_regexes_mean_what_they_do_in_javascript():
    bodies = BODIES.split()
    texts = "a\n|a\nb|a\rb|aa|AB|é|aé|٣|\xa0|k|a{,2}|😀|-|SS".split("|")  # noqa: SIM905
    cases = [[body, flags] for body in bodies for flags in ("", "i", "ms")]
    cases += [[r"\p{Lu}", "u"], [r"\u{1F600}", "u"], ["b", "y"]]
    script = """const [cases, texts] = JSON.parse(require("fs").readFileSync(0));
        console.log(JSON.stringify(cases.map(([body, flags]) => {
          try { return texts.map(text => new RegExp(body, flags).test(text)) } catch { return null }
        })))"""
    given = json.dumps([cases, texts]).encode()
    theirs = json.loads(subprocess.check_output([program("node"), "-e", script], input=given))

    def ours(body, flags):
        try:
            return [patterns.finds(body, flags, text) for text in texts]
        except patterns.PatternError:
            return None

    assert [case for case, found in zip(cases, theirs, strict=True) if ours(*case) != found] == []


@pytest.mark.parametrize(
    ("fixture", "input_format", "sent"),
    [
        ({"é": [1.0, None], "2": True}, "stdin-json", '{"2":true,"é":[1,null]}'),
        ("hi", "stdin-json", '"hi"'),
        (None, "stdin-json", "null"),
        ("hi", "stdin-text", "hi"),
        (None, "stdin-text", ""),
    ],
)
def test_the_fixture_is_sent_as_it_always_was(project, fixture, input_format, sent):
    target = {"command": "cat", "inputFormat": input_format}
    assert outcome(project.pack(lock(target=target, fixture=fixture))).result.output_excerpt == sent


@pytest.mark.parametrize(("fixture", "output"), [("x", "x"), (None, '""'), ({"a": 1}, '{"a":1}')])
def test_without_a_target_the_fixture_is_the_output(project, fixture, output):
    assert outcome(project.pack(lock(fixture=fixture))).result.output_excerpt == output


def test_a_target_runs_in_the_packs_folder(project):
    project.write("reply", "good")
    assert outcome(project.pack(lock(command="cat reply"))).result.status == "pass"


@pytest.mark.parametrize(
    ("command", "seconds", "said"),
    [
        ("echo good; echo boom >&2; exit 3", 30, "code 3: boom"),
        ("echo good; kill -9 $$", 30, "signal 9"),
        ("no-such-program-here", 30, "code 127"),
        ("echo good; sleep 600", 0.2, "time limit of 0.2 s"),
        ("yes good", 30, "output limit"),
        ("yes good >&2", 30, "output limit"),
    ],
)
def test_a_broken_target_is_an_error_and_gets_no_signature(project, command, seconds, said):
    broken = lock(command=command, failureSignatures=["s"], timeoutSeconds=seconds)
    found = outcome(project.pack(broken, signatures=[{"key": "s"}]))
    assert found.result.status == "error"
    assert found.result.seconds < seconds + 10
    assert said in found.analysis.likely_cause_summary
    assert (found.analysis.likely_failure_signatures, found.analysis.confidence) == ([], None)


def test_what_a_hung_target_started_ends_with_it(project):
    outcome(project.pack(lock(command="(sleep 0.5; touch late) & wait")), seconds=0.05)
    time.sleep(0.7)
    assert not (project.root / "late").exists()


def test_a_helper_left_in_the_background_does_not_hold_up_the_run(project):
    assert outcome(project.pack(lock(command="sleep 600 & echo good"))).result.status == "pass"


@pytest.mark.parametrize(
    ("pattern", "said"),
    [("^(a|aa)+$", "time limit"), ("(", "not valid"), ("((a{999}){999}){999}", "too large")],
)
def test_a_runaway_or_broken_regex_is_an_error(project, pattern, said):
    runaway = lock(fixture="a" * 80 + "!", assertions=[{"type": "not_matches", "value": pattern}])
    result = outcome(project.pack(runaway), seconds=0.2).result
    assert result.status == "error"
    assert said in result.message


def test_locks_run_side_by_side_and_are_reported_in_order(project):
    meet = "touch {}; until [ -e {} ]; do sleep 0.01; done; echo good"
    ran = run(project.pack(lock("a", meet.format(1, 2)), lock("b", meet.format(2, 1))), seconds=20)
    assert [(each.key, each.result.status) for each in ran.outcomes] == [
        ("a", "pass"),
        ("b", "pass"),
    ]


@pytest.mark.parametrize(
    ("replies", "rate", "status", "flaky"),
    [
        ("good good good good bad", 0.8, "pass", True),
        ("good good good bad bad", 0.8, "drift", True),
        ("bad bad bad bad bad", 0.2, "drift", False),
        ("good good good crash crash", 0.8, "error", True),
        ("good good crash bad bad", 0.8, "drift", True),
    ],
)
def test_a_pass_rate_tells_a_flaky_model_from_a_drift(project, replies, rate, status, flaky):
    command = f"echo >> n; echo {replies} | cut -d' ' -f$(grep -c '' n) | grep -v crash"
    result = outcome(project.pack(lock(command=command, repeat=5, passRate=rate), jobs=1)).result
    assert (result.status, result.flaky) == (status, flaky)
    assert result.attempts.passed == replies.count("good")


@pytest.mark.parametrize(
    ("locks", "said"),
    [
        ([], "at least 1"),
        ([lock(assertions=[GOOD | {"type": "contain"}])], "not 'contain'"),
        ([lock(assertions=[])], "no `assertions`"),
        ([lock(likelyFile=[])], "did you mean `likelyFiles`"),
        ([lock(colour=1)], "`colour` is not a known key"),
        ([lock(), lock()], "`a` is a duplicate"),
        ([lock(target={"command": "cat", "inputFormat": "stdin-text"}, fixture={})], "a string"),
        ([lock(decision="twelve")], "like D-12"),
        ([lock(passRate=80)], r"locks\.0\.passRate"),
    ],
)
def test_a_faulty_pack_is_refused_on_load(project, locks, said):
    with pytest.raises(InputError, match=said):
        run(project.pack(*locks))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "not valid JSON"),
        ("[]", "an object"),
        ('{"id":1,"id":2}', "twice"),
        ("[" * 9999, "deep"),
    ],
    ids=range(4),
)
def test_a_file_that_is_no_pack_is_refused(project, text, said):
    with pytest.raises(InputError, match=said):
        run(project.write("pack.json", text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_pack_saved_on_windows_reads_the_same(project, encoding):
    path = project.pack(lock(fixture="good"))
    path.write_bytes(f"{path.read_text()}\r\n".encode(encoding))
    assert run(path).passed == 1
