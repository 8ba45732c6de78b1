"""The examples and links in the manual and in the help."""

import re
from pathlib import Path

import pytest
from manual import BLOCK, check_page, shell
from support import ROOT, cli

PAGES = [ROOT / "README.md", ROOT / "streams/README.md", *sorted(ROOT.glob("docs/*.md"))]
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


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            words = [re.sub(r"[^\w -]", "", heading.lower()) for heading in headings]
            assert anchor in [each.replace(" ", "-") for each in words]
