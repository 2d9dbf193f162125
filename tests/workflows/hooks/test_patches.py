import difflib
import random

from slipmark.workflows.hooks.patches import file_patches, patched


def test_a_patch_made_from_two_texts_turns_the_first_into_the_second():
    chance = random.Random(1)
    for _ in range(300):
        before = [" " * chance.randrange(3) + f"line {n}" for n in range(chance.randint(1, 30))]
        after = [each for each in before if chance.random() < 0.9]
        for number in range(chance.randint(1, 4)):
            line = chance.choice(["", "+", "-", "@@ ", "*** End Patch "]) + f"new {number}"
            after.insert(chance.randint(0, len(after)), line)
        diff = list(difflib.unified_diff(before, after, lineterm=""))[2:]
        body = ["@@" if each.startswith("@@") else each for each in diff]
        text = "\n".join(["*** Begin Patch", "*** Update File: a.py", *body, "*** End Patch"])
        [patch] = file_patches(text)
        assert patched("\n".join(before) + "\n", patch.body).splitlines() == after


def test_an_unchanged_line_that_looks_like_a_header_is_text():
    body = "@@\n *** Add File: b.py\n+new\n"
    [patch] = file_patches(f"*** Begin Patch\n*** Update File: a.py\n{body}*** End Patch")
    assert patch.body == body
