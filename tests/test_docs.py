"""The examples and links in the manual and in the help."""

import re
import runpy
from pathlib import Path

import pytest
from manual import BLOCK, check_page, shell
from support import ROOT, cli

PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "streams/README.md", *sorted(ROOT.glob("docs/*.md"))]
ELSEWHERE = "spark", "serve", "production"  # Their own tests run these pages' examples.
RUNNABLE = [page for page in PAGES if BLOCK.search(page.read_text()) and page.stem not in ELSEWHERE]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", RUNNABLE, ids=name)
def test_examples_print_what_the_page_says(page):
    check_page(page)


@pytest.mark.parametrize("example", ["console\n$ echo a\nb", "pycon\n>>> 1\n2"])
def test_a_wrong_example_is_caught(example):
    Path("page.md").write_text(f"```{example}\n```\n")
    with pytest.raises(AssertionError):
        check_page(Path("page.md"))


@pytest.mark.parametrize(
    "command", ["", "run", "fit", "compare", "predict", "forecast", "inspect", "export", "generate"]
)
def test_each_help_has_an_example_that_works(command):
    examples = re.findall(r"^ +(streamlearn .*)", cli(*command.split(), "--help").out, re.M)
    assert examples
    shell("streamlearn run streams/sensors.csv --checkpoint model.json")
    for example in examples:
        status, output = shell(example)
        assert status == 0, output
        assert "error:" not in output


def test_the_reference_has_the_options_as_the_help_does():
    written = (ROOT / "docs/options.md").read_text(encoding="utf-8")
    page = runpy.run_path(str(ROOT / "docs/make_options.py"))["page"]
    assert written == page(), "run `python docs/make_options.py`"
    for command in re.findall(r"^\| `(\w+)", written, re.M):
        rows = " ".join(re.findall(rf"^\| `(-[^`]*)`.*[|,] {command}[, \w]*\|$", written, re.M))
        flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", cli(command, "--help").out, re.M)
        assert {*flags} - {*rows.split()} == {"--help"}


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\(docs/([^)#]+)", (ROOT / "README.md").read_text())
    assert {page.name for page in ROOT.glob("docs/*.md")} <= set(linked)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            words = [re.sub(r"[^\w -]", "", heading.lower()) for heading in headings]
            assert anchor in [each.replace(" ", "-") for each in words]
