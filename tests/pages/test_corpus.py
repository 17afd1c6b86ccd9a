"""The concordance and the page of structures, in both browsers."""

import contextlib
import csv
import io
import json

import pytest

from hsk_hf.cli import main
from tests.apps.corpus.trees import block, saved

pytestmark = pytest.mark.slow
QUERY = '[relation="obj"]'
NOUNS = [f"{chr(ord('가') + 28 * 7 * n)}방" for n in range(20)]


def hsk(*arguments):
    printed = io.TextIOWrapper(io.BytesIO(), "utf-8")
    with contextlib.redirect_stdout(printed):
        assert main(list(map(str, arguments))) == 0
    return [json.loads(line) for line in printed.buffer.getvalue().splitlines()]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Sentences whose nouns, verbs and genres come in different numbers."""

    def sentence(n):
        noun, verb = NOUNS[n * n % 41 % 20], ["찾", "닫", "잡"][n % 7 % 3]
        ending = "는다" if n % 4 else "습니다"
        return block(
            f"{NOUNS[n * 3 % 20]}의 {NOUNS[n * 3 % 20]}+의 NNG+JKG 2 nmod",
            f"{noun}을 {noun}+을 NNG+JKO 3 obj HeadConfidence={(n * 37 % 230 + 20) / 250}",
            f"{verb}{ending} {verb}+{ending} VV+EF 0 root",
            *["그만 그만 MAG 3 advmod"] * (n % 4 == 0),
            comments=[f"갈래 = {'<i>글' if n % 4 else '말'}"],
        )

    long = block(
        *["아주 아주 MAG 32 advmod"] * 30, "문을 문+을 NNG+JKO 32 obj", "연다 열+ㄴ다 VV+EF 0 root"
    )
    return saved(tmp_path_factory.mktemp("corpus"), long, *map(sentence, range(229)))


@pytest.fixture(scope="module")
def concordance(corpus):
    by = "--by", "lemma", "--by", "갈래"
    hsk("search", QUERY, "--input", corpus, *by, "--output", page := corpus.with_name("a.html"))
    return page.as_uri()


def rows(browser):
    return [int(number) for number in browser.all(".kwic .row")]


def search(corpus, query, *options):
    matches = hsk("search", query, "--input", corpus, *options, "--format", "jsonl")
    return [match["row"] for match in matches]


def click_count(browser, name, place=0):
    browser.click(f'#tables td:nth-of-type({place + 1}) button[aria-label^="{name}:"]')
    return int(browser.text("#tables [aria-pressed=true]"))


def test_a_count_lists_exactly_its_sentences_and_one_opens_its_tree(browser, corpus, concordance):
    browser.open(f"{concordance}#q=없는말")
    assert (browser.text("h1"), browser.text("#query")) == ("Concordance of corpus.conllu", QUERY)
    for name, query in {
        NOUNS[1]: f'[lemma="{NOUNS[1]}" & relation="obj"]',
        "말": f'{QUERY} within <doc 갈래="말"/>',
        "닫다": '[head_lemma="닫다" & relation="obj"]',
    }.items():
        assert click_count(browser, name) == len(rows(browser))
        assert rows(browser) == search(corpus, query)
    assert {*browser.all(".kwic u")} == {"닫는다", "닫습니다"}
    browser.click(".kwic summary")
    browser.wait(".kwic .marked", "→ 닫는다")
    assert browser.all(".kwic .chance, .kwic .arc.doubtful", "one.className") == [
        "arc up doubtful",
        "chance doubtful",
    ]
    browser.assert_sound()
    table = csv.DictReader(io.StringIO(browser.download().lstrip("\ufeff")))
    assert [int(row["row"]) for row in table] == rows(browser)
    browser.travel(-1)
    assert browser.text("#chosen") == "갈래: 말"
    browser.click("#clear")
    browser.type("#search", NOUNS[0])
    assert set(search(corpus, f'[lemma="{NOUNS[0]}"]')) == set(rows(browser))


def test_whatever_is_cut_says_so_and_a_print_holds_every_match(browser, concordance):
    browser.open(concordance)
    assert browser.text("#count") == "230 matches; the first 200 are shown"
    groups = int(browser.text("#tables .note").split()[2])
    assert len(browser.all("#tables > div:nth-child(2) tbody tr")) < groups
    browser.click("#tables .more")
    assert len(browser.all("#tables > div:nth-child(2) tbody tr")) == groups
    browser.js("dispatchEvent(new Event('beforeprint'))")
    assert (browser.text("#count"), len(rows(browser))) == ("230 matches", 230)


def test_the_orders_are_those_of_the_command(browser, corpus, concordance):
    browser.open(f"{concordance}#n=230")
    for place, order in enumerate(["left", "right", "match", "confidence"], 1):
        browser.select("#filter-order", place)
        assert rows(browser) == search(corpus, QUERY, "--sort", order)[:200]


def test_a_long_left_context_ends_beside_its_match(browser, concordance):
    browser.open(concordance)
    left, match = (browser.boxes(f".kwic {part}")[0] for part in ("bdi", ".match"))
    assert left["height"] <= match["height"]
    assert 0 < match["left"] - left["right"] < 20


def test_each_list_of_structures_leads_to_its_sentences_and_its_query(browser, corpus):
    command = "structures", "--input", corpus, "--by", "갈래", "--model", "sentiment"
    (summary,) = hsk(*command, "--json")
    hsk(*command, "--output", page := corpus.with_name("b.html"))
    browser.open(page.as_uri(), 390)
    listings = [summary, *summary["groups"], *summary["important"]]
    assert len(browser.all("#filter-list option")) == len(listings)
    for place, listing in enumerate(listings):
        browser.select("#filter-list", place)
        for structure in listing["structures"][:1]:
            if "in_label" in structure:
                click_count(browser, structure["pattern"])
                assert browser.text("#count").startswith(f"{structure['in_label']} matches")
                weights = [float(weight) for weight in browser.all(".kwic .figure")]
                assert weights == sorted(weights, reverse=True)
            click_count(browser, structure["pattern"], "in_label" in structure)
            assert browser.text("#query") == structure["query"]
            assert browser.text("#count").startswith(f"{structure['count']} matches")
            assert rows(browser) == search(corpus, structure["query"])[:200]
    assert any(listing["structures"] for listing in summary["important"])
    browser.select("#filter-list", 0)
    browser.click("#tables tbody th")
    browser.click(".kwic summary")
    browser.wait(".kwic .tree", "root")
    browser.assert_sound()


def test_a_parses_page_shows_each_heads_confidence_and_finds_its_relations(browser, tmp_path):
    command = "parse", "눈이 온다", "밥을 먹는다", "--scheme", "sejong"
    hsk(*command, "--output", page := tmp_path / "a.html")
    browser.open(f"{page.as_uri()}#q=NP_SBJ")
    assert browser.all("article .text") == ["눈이 온다"]
    words = hsk(*command, "--format", "jsonl")[0]["sentences"][0]["words"]
    shown = [int(chance[:-1]) / 100 for chance in browser.all("article .chance")]
    assert shown == pytest.approx([word["confidence"] for word in words], abs=0.011)
