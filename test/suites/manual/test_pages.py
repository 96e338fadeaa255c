"""Every example, link and path of the README and of docs/."""

import re
import subprocess

import pytest

from loomtest import ROOT
from loomtest.manual import ExampleError, Page, pages, run_in_checkout

each_page = pytest.mark.parametrize("page", pages(), ids=str)


@each_page
def test_examples_run_and_print_what_is_shown(page, tmp_path):
    run_in_checkout(page, tmp_path)


@each_page
def test_no_example_escapes_the_test(page):
    for index, block in enumerate(page.blocks):
        assert block.kind, f"{block.place}: the block has no language"
        if block.file_name:
            later = "".join(it.text for it in page.blocks[index + 1 :] if it.kind != "sh unrun")
            assert block.file_name in later, f"{block.place}: no later example uses the file"
        if block.kind == "rust":
            search = ["git", "grep", "--quiet", f"include_str!(.*{page}", "--", "*.rs"]
            found = subprocess.run(search, cwd=ROOT).returncode == 0
            assert found, f"{block.place}: no crate has the page as a doctest"


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in page.links:
        assert file.exists()
        assert not anchor or anchor in Page(file).anchors, f"{file} has no #{anchor}"


@each_page
def test_the_paths_that_it_names_exist(page):
    folders = [it.name for it in ROOT.iterdir() if it.is_dir() and not it.name.startswith(".")]
    folders = "|".join(set(folders) - {"target"})
    code = re.findall(r"`([^`]*)`", page.prose)
    code += [block.text for block in page.blocks if block.kind == "sh unrun"]
    # A placeholder is in capitals, and ends the part of a path that can be checked.
    paths = re.findall(rf"(?<![\w./-])(?:{folders})/[a-z0-9_./-]*(?![\w*{{])", "\n".join(code))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    readme, *others = pages()
    listed = {file for file, _ in readme.links}
    assert [str(it) for it in others if listed.isdisjoint([it.path, it.path.parent])] == []


@pytest.mark.parametrize(
    "blocks",
    [
        [("sh", "false\ntrue")],
        [("sh", "false | cat")],
        [("sh fails", "true")],
        [("sh unrun", "if")],
        [("python", "assert False")],
        [("loom", "func.def @f() {")],
        [("loom", "%sum = scalar.fmaf ... : f99")],
        [("sh", "echo eleven twelve"), ("text", "twelve ... eleven")],
        [("text", "seventeen"), ("sh", "echo seventeen")],
    ],
    ids=repr,
)
def test_a_wrong_example_is_noticed(blocks, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("".join(f"```{kind}\n{text}\n```\n" for kind, text in blocks))
    with pytest.raises(ExampleError, match=r"page.md:\d+"):
        run_in_checkout(Page(page), tmp_path)
