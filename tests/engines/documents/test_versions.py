"""Nothing is lost: to another writer, a kill, a hostile path or a planted store."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from slipmark.engines.documents import text, versions
from slipmark.errors import InputError, NotFoundError, RefusedError
from tests.engines.documents.folder import PLAN, insert, replace

TEN = replace("twelve", "ten")

KILLED_AT_EACH_RENAME = """
import os, signal, sys
from pathlib import Path
from slipmark.engines.documents.editor import Editor
from slipmark.engines.documents.patches import Operation

for step, root in enumerate(sys.argv[1:]):
    if not os.fork():
        steps = iter(range(99))
        def hook(event, _):
            if event == "os.rename" and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(hook)
        patch = Operation(op="replace", anchor="twelve", text="ten")
        Editor(Path(root)).patch("plan.md", "why", [patch])
        os._exit(0)
    print(os.wait()[1], flush=True)
"""


def test_an_outside_edit_is_kept_before_a_patch_or_a_revert(folder):
    base = folder.editor.open("plan.md").sha256
    folder.write(PLAN + "By a person.\n")
    assert folder.editor.versions("plan.md").edited_outside
    assert "stale: it is the hash of v0" in folder.refusal(TEN, base=base)
    assert folder.patch(TEN).notes == ["An edit made outside is kept as v1."]
    folder.write(b"\0ruined")
    folder.revert("v1")
    assert folder.data.decode() == PLAN + "By a person.\n"
    assert folder.kinds() == ["opened", "outside", "patch", "outside", "revert"]


def test_a_save_in_the_middle_of_a_patch_wins(folder, monkeypatch):
    monkeypatch.setattr(versions, "_copy_attributes", lambda *_: folder.write("saved"))
    with pytest.raises(RefusedError, match="another program"):
        folder.patch(TEN)
    assert (folder.data, folder.kinds()) == (b"saved", ["opened"])


def test_a_deleted_document_can_be_restored(folder):
    folder.patch(TEN)
    folder.file.unlink()
    with pytest.raises(NotFoundError, match="revert to v1"):
        folder.editor.open("plan.md")
    assert folder.revert("0").previous_sha256 is None
    assert folder.data.decode() == PLAN


def test_agents_on_one_file_lose_none_of_each_others_work(folder):
    with ThreadPoolExecutor(4) as pool:
        made = pool.map(lambda n: folder.patch(insert("## Risks\n", f"[{n}]\n")).version, range(12))
    assert len(set(made)) == 12
    assert all(f"[{n}]".encode() in folder.data for n in range(12))
    assert folder.kinds() == ["opened"] + ["patch"] * 12


def test_a_kill_at_any_step_leaves_the_old_or_the_new_with_its_record(folder, tmp_path):
    folders = []
    for step in range(11):
        (tmp_path / str(step)).mkdir()
        folders.append(type(folder)(tmp_path / str(step)))
    command = [sys.executable, "-c", KILLED_AT_EACH_RENAME, *(each.root for each in folders)]
    statuses = subprocess.run(command, capture_output=True, check=True).stdout.split()
    assert set(map(int, statuses)) == {0, signal.SIGKILL}
    for each in folders:
        patched = each.data.decode() != PLAN
        assert not patched or each.data.decode() == PLAN.replace("twelve", "ten")
        each.revert("v0")
        assert each.kinds() == ["opened", *["patch"] * patched, "revert"]
        assert each.data.decode() == PLAN
        assert set(each.root.iterdir()) == {each.store.parent, each.file}


@pytest.mark.parametrize(
    "path",
    [
        "../outside.md",
        "out/outside.md",
        ".git/config",
        ".GIT/config",
        "sub/.Slipmark./documents.json",
        ".slipmark/documents.json",
        ".slipmark-versions/plan.md/v0",
        "settings/documents.json",
        "version.md",
        "slipmark.toml",
    ],
)
def test_paths_outside_the_root_or_in_a_store_are_refused(folder, path):
    folder.editor.open("plan.md")
    (folder.root / "out").symlink_to("..")
    (folder.root / "version.md").symlink_to(folder.store / "v0")
    (folder.root / "settings").mkdir()
    (folder.root / ".slipmark").symlink_to("settings")
    target = folder.root / path
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(PLAN)
    with pytest.raises(RefusedError, match=r"outside the root|no document tool"):
        folder.patch(TEN, path=path)
    assert target.read_text() == PLAN


@pytest.mark.parametrize("data", [b"a\0b", b"%PDF-1.7\nplain", b"\xff\x02\x03 bytes"])
def test_a_binary_file_is_refused_by_name_and_not_copied(folder, data):
    folder.write(data)
    assert "plan.md is a binary file" in folder.refusal(TEN)
    assert not folder.store.parent.exists()


def test_what_cannot_be_read_or_safely_replaced_is_refused(folder):
    os.mkfifo(folder.root / "pipe.md")
    assert "not an ordinary file" in folder.refusal(TEN, path="pipe.md")
    assert "no file" in folder.refusal(TEN, path="plan.md/x")
    assert "system refused" in folder.refusal(TEN, path="x" * 300)
    with (folder.root / "huge.md").open("wb") as file:
        file.truncate(text.MOST_BYTES + 1)
    assert "larger than 32 MB" in folder.refusal(TEN, path="huge.md")
    folder.file.chmod(0o444)
    assert "read-only" in folder.refusal(TEN)
    (folder.root / "twin.md").hardlink_to(folder.file)
    assert "hard link" in folder.refusal(TEN, path="twin.md")


def test_a_store_that_is_a_link_is_not_followed(folder, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    folder.store.parent.symlink_to(tmp_path / "elsewhere")
    assert "not a real folder" in folder.refusal(TEN)
    assert not any((tmp_path / "elsewhere").iterdir())


@pytest.mark.parametrize("name", ["v0", "v1", "v1.json", "draft", "staged", "lock", "pending.json"])
def test_a_link_planted_in_the_store_is_never_written_through(folder, tmp_path, name):
    folder.editor.open("plan.md")
    (tmp_path / "other").write_text("not ours")
    (folder.store / name).unlink(missing_ok=True)
    (folder.store / name).symlink_to(tmp_path / "other")
    if name in ("v1", "draft", "staged"):
        folder.patch(TEN)
    else:
        assert "not an ordinary file" in folder.refusal(TEN)
    assert (tmp_path / "other").read_text() == "not ours"


def test_a_forged_version_is_not_restored_nor_taken_for_a_backup(folder):
    folder.editor.open("plan.md")
    (folder.store / "v0").write_text("forged")
    folder.patch(TEN)
    with pytest.raises(RefusedError, match="does not match its hash"):
        folder.revert("v0")
    folder.revert("v1")
    assert folder.data.decode() == PLAN
    (folder.store / "v1.json").write_text('{"id": "../../plan.md"}')
    with pytest.raises(InputError, match=r"v1\.json is damaged"):
        folder.revert("v1")


def test_git_does_not_see_the_store(folder):
    folder.patch(TEN)
    subprocess.run(["git", "init", "-q"], cwd=folder.root, check=True)
    assert subprocess.check_output(["git", "status", "-s"], cwd=folder.root) == b"?? plan.md\n"
