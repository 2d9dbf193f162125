import json
from base64 import b64decode

import pytest

from slipmark.errors import InputError
from slipmark.ledger.log import checkpoints, entries, merkle, signed_notes
from slipmark.ledger.log.merkle import ProofError
from slipmark.ledger.log.notary import new_signer
from slipmark.ledger.log.signed_notes import Signer, Verifier
from tests.needs import shared

# Its roots are 12-byte placeholders, and ours are always 32 bytes.
PLACEHOLDER = "additional/sizes-are-equal-one-and-proof-is-empty"


def vectors(name):
    return json.loads(shared(f"data/vectors/{name}.json").read_text(encoding="utf-8"))


def in_memory(leaves):
    rows = {}

    def subtrees(level, end):
        return rows[end][level]

    for size, leaf in enumerate(leaves, start=1):
        rows[size] = [leaf, *merkle.completed_by(subtrees, size, leaf)]
    return subtrees


def accepted(check, *arguments, **options):
    try:
        check(*arguments, **options)
    except ProofError:
        return False
    return True


def each_corrupted(proof):
    for at, digest in enumerate(proof):
        yield [*proof[:at], bytes([digest[0] ^ 1]) + digest[1:], *proof[at + 1 :]]


def test_the_root_vectors():
    given = vectors("merkle-roots")
    leaves = [merkle.leaf_hash(bytes.fromhex(each)) for each in given["leaves_hex"]]
    assert [leaf.hex() for leaf in leaves] == given["leaf_hashes_hex"]
    roots = [merkle.root(in_memory(leaves), size).hex() for size in range(9)]
    assert roots == given["roots_by_size_hex"]


def test_the_inclusion_vectors():
    cases = vectors("merkle-inclusion")
    assert len(cases) == 98
    for case in cases:
        assert case["wantErr"] != accepted(
            merkle.check_inclusion,
            list(map(b64decode, case["proof"])),
            leaf=b64decode(case["leafHash"]),
            index=case["leafIdx"],
            size=case["treeSize"],
            root=b64decode(case["root"]),
        ), case["name"]


def test_the_consistency_vectors():
    cases = vectors("merkle-consistency")
    assert len(cases) == 98
    for case in cases:
        assert (case["wantErr"] or case["name"] == PLACEHOLDER) != accepted(
            merkle.check_consistency,
            list(map(b64decode, case["proof"])),
            old_size=case["size1"],
            old_root=b64decode(case["root1"]),
            size=case["size2"],
            root=b64decode(case["root2"]),
        ), case["name"]


def test_the_signed_note_vectors():
    cases = vectors("signed-note")
    for case in cases:
        key = Verifier.parse(case["verifier_key"])
        assert signed_notes.open_note(case["note"], [key]) == case["text"]
    signer = Signer.parse(cases[1]["published_test_signer_key"])
    assert signed_notes.sign(cases[1]["text"], [signer]) == cases[1]["note"]


def test_a_proof_from_a_real_rekor_log():
    given = vectors("tlog-proof")
    leaf, key = b64decode(given["leaf_base64"]), Verifier.parse(given["verifier_key"])
    index, checkpoint = checkpoints.check_proof(given["tlog_proof"], leaf, [key])
    assert (index, checkpoint.size) == (645, 646)
    assert not accepted(checkpoints.check_proof, given["tlog_proof"], leaf + b" ", [key])


def test_every_proof_in_a_stored_tree_holds_and_none_survives_a_changed_hash(db):
    for _ in range(35):
        entries.append(db, "now", "test", {}, {})
    leaves = [leaf for (leaf,) in db.execute("SELECT hash FROM entries ORDER BY seq")]
    stored, reference = entries.subtrees(db), in_memory(leaves)
    roots = [merkle.root(reference, size) for size in range(36)]
    for size in range(1, 36):
        for index in range(size):
            tree = {"size": size, "root": roots[size]}
            for proof, check, claim in (
                (
                    merkle.prove_inclusion(stored, index, size),
                    merkle.check_inclusion,
                    {"leaf": leaves[index], "index": index},
                ),
                (
                    merkle.prove_consistency(stored, index + 1, size),
                    merkle.check_consistency,
                    {"old_size": index + 1, "old_root": roots[index + 1]},
                ),
            ):
                check(proof, **claim, **tree)
                assert not any(accepted(check, p, **claim, **tree) for p in each_corrupted(proof))


def test_no_change_to_one_character_of_a_checkpoint_is_accepted():
    signer = new_signer("example/log")
    note = checkpoints.sign(10, merkle.EMPTY_ROOT, [signer]).note
    assert checkpoints.open_checkpoint(note, [signer.verifier]).size == 10
    for at in range(len(note)):
        for other in {"", "A", "B", "\n", "\r\n", "0", "\ud800"} - {note[at]}:
            changed = note[:at] + other + note[at + 1 :]
            assert not accepted(checkpoints.open_checkpoint, changed, [signer.verifier])


def test_a_strangers_signature_is_skipped_and_a_key_signs_only_for_its_own_log():
    ours, theirs = new_signer("example/log"), new_signer("example/witness")
    note = checkpoints.sign(1, merkle.EMPTY_ROOT, [theirs, ours]).note
    assert accepted(checkpoints.open_checkpoint, note, [ours.verifier])
    assert not accepted(checkpoints.open_checkpoint, note, [theirs.verifier])


def test_a_private_key_is_not_taken_for_a_public_one():
    with pytest.raises(InputError, match="not a public key"):
        Verifier.parse(new_signer("example/log").export())
