"""What changed, as `changes` tells it and as Chromium shows the report."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from test_command import FIELDS, on_terminal

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/stations/generate.py"
DAYS = [
    "id,name,price\n1,tea,2\n2,milk,1\n3,salt,1\n",
    "id,name,price\n1,tea,3\n2,milk,1\n4,rice,5\n",
    "id,title,price,unit\n1,tea,4,\n2,milk,1,l\n4,rice,5,\n",
]
# The report allows no script, so a frame around it does the looking.
PROBE = """<!doctype html><meta charset="utf-8"><pre></pre>
<iframe src="page.html" width="%d" height="900" onload="look(this.contentDocument)"></iframe>
<script>
function look(page) {
  const all = (selector, of = it => it.innerText.trim()) => [...page.querySelectorAll(selector)].map(of);
  const box = it => it.getBoundingClientRect();
  const colour = it => page.defaultView.getComputedStyle(it).backgroundColor;
  document.querySelector("pre").textContent = JSON.stringify({
    tags: all("*", it => it.localName),
    attributes: all("*", it => it.getAttributeNames()).flat(),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    title: all("h1"),
    figures: all(".figures dd"),
    titles: all(".bar", it => it.title),
    heights: all(".bar", it => [...it.querySelectorAll("i")].reduce((sum, i) => sum + box(i).height, 0)),
    cut: all(".bar .total"),
    ranking: all(".ranking bdi, .ranking b"),
    schema: all(".schema li > div > div"),
    header: all("#latest th"),
    rows: all("#latest tbody tr", row => [...row.cells].map(it => it.innerText.trim())),
    old: all("td del"),
    new: all("td ins"),
    colours: all("td del, td ins", colour),
  });
}
</script>"""


@pytest.fixture(scope="session")
def chromium():
    def find():
        return shutil.which("chromium") or shutil.which("chromium-browser")

    if not find() and os.geteuid() == 0 and shutil.which("apt-get"):
        for command in (["update"], ["install", "--yes", "--no-install-recommends", "chromium"]):
            subprocess.run(["apt-get", "-qq", *command], capture_output=True, check=False)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", *["--no-sandbox"] * (os.geteuid() == 0)]
    return [find() or pytest.skip("Chromium is absent, and could not be installed"), *flags]


@pytest.fixture
def look(rowprint, chromium):
    def look(table="t", width=1200):
        rowprint("report", table, "-o", "page.html")
        probe = rowprint.folder / rowprint.write("probe.html", PROBE % width)
        flags = [f"--user-data-dir={rowprint.folder}/profile", "--allow-file-access-from-files"]
        command = [*chromium, *flags, "--dump-dom", probe.as_uri()]
        dump = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
        return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dump.stdout, re.DOTALL)[1]))

    return look


def load(rowprint, texts, *flags, table="t"):
    for number, text in enumerate(texts, 1):
        rowprint.write(f"in/{2000 + number}-01-01.csv", text)
    rowprint("backfill", "in", "--into", table, "--key", "id", *flags)


@pytest.fixture
def prices(rowprint):
    load(rowprint, DAYS[:2])
    last = rowprint.write("last.csv", DAYS[2])
    rowprint("track", last, "--into", "t", "--rename", "name=title", "--as-of", "2003-01-01")


def test_changes_on_a_terminal_look_like_a_diff(rowprint, prices):
    lines = on_terminal(rowprint, "changes", "t", "--after-run", "1").splitlines()
    assert {"~ id=1", "    price: 2 → 4", "- id=3  title=salt price=1"} < set(lines)
    assert lines[-1] == "After run 1, until run 3."


def test_a_consumer_learns_where_to_go_on_from(rowprint, prices):
    first = rowprint.json("changes", "t", "--after-run", 0, "--until", 2, "-o", "rows.parquet")
    assert FIELDS < first.keys() and (first["inserted"], first["until_run"]) == (3, 2)
    piped = rowprint("changes", "t", "--after-run", first["until_run"], "--where", "id = '1'")
    assert piped.stdout.decode().splitlines() == [
        "id,title,price,unit,_op,_changed,_until_run,_old_title,_old_price,_old_unit",
        '1,tea,4,,update,"[""price""]",3,tea,3,',
    ]
    assert piped.stderr.decode().endswith("After run 2, until run 3.\n")
    idle = rowprint.json("changes", "t", "--after-run", 3)
    assert (idle["updated"], idle["unchanged"], idle["until_run"]) == (0, 3, 3)


@pytest.mark.parametrize(
    ("rewrite", "sound_until"),
    [
        (["undo", "t"], 2),
        (["track", "in/2001-01-01.csv", "--into", "t", "--as-of", "2002-06-01", "--restate"], 2),
        (["forget", "t", "--where", "id = '1'", "--yes"], 0),
    ],
    ids=["undo", "restate", "forget"],
)
def test_a_consumer_of_a_rewritten_past_gets_no_rows(rowprint, prices, rewrite, sound_until):
    rowprint(*rewrite)
    rowprint("track", "last.csv", "--into", "t")
    refused = rowprint("changes", "t", "--after-run", 3, status=2)
    assert refused.stdout == b"" and b"was rewritten after run 3 was read" in refused.stderr
    assert f"--after-run {sound_until}" in refused.stderr.decode()
    rowprint("changes", "t", "--after-run", sound_until)


def test_the_page_shows_runs_columns_schema_and_rows(look, prices):
    page = look()
    assert page["figures"] == ["3", "1", "3", "1", "3"]
    assert page["titles"] == [
        "Run 2, 1 Jan 2002: 1 inserted, 1 updated, 1 deleted",
        "Run 3, 1 Jan 2003: 2 updated",
    ]
    assert page["heights"][0] > 100
    assert page["heights"][1] / page["heights"][0] == pytest.approx(2 / 3, abs=0.02)
    assert page["ranking"] == ["price", "2", "unit", "1"]
    assert page["schema"] == ["Added unit", "Renamed name to title"]
    assert page["rows"] == [
        ["update", "1", "tea", "3\n4", "NULL"],
        ["update", "2", "milk", "1", "NULL\nl"],
        ["update", "1", "tea", "2\n3"],
        ["insert", "4", "rice", "5"],
        ["delete", "3", "salt", "1"],
    ]
    assert (page["old"], page["new"]) == (["3", "NULL", "2"], ["4", "l", "3"])
    assert len(set(page["colours"]) - {"rgba(0, 0, 0, 0)"}) == 2


def test_cells_and_names_stay_text(rowprint, look):
    name, added, table = "<b onclick='x'>&amp;", "</ul><u>{{ 7*7 }}", "<s>t"
    cells = ['</td></table><script>document.title="x"</script>', "<img src=x onerror=alert(1)>"]
    quoted = [cell.replace('"', '""') for cell in cells]
    days = [
        f'id,{name}\n<q>,"{quoted[0]}"\n',
        f'id,{name},{added}\n<q>,"{quoted[1]}",a\u202eb\x1b\n',
    ]
    load(rowprint, days, table=table)
    page = look(table)
    assert (page["title"], page["header"]) == ([table], ["Change", "id", name, added])
    assert (page["old"], page["new"]) == ([cells[0], "NULL"], [cells[1], r"a\u{202e}b\u{1b}"])
    assert (page["ranking"], page["schema"]) == ([name, "1", added, "1"], [f"Added {added}"])
    assert not {"script", "img", "link", "q", "s", "u"} & set(page["tags"])
    assert not {"onclick", "onerror", "src", "href"} & set(page["attributes"])
    source = (rowprint.folder / "page.html").read_text()
    assert "url(" not in source and rowprint.folder.name not in source


def test_one_huge_run_does_not_flatten_the_others(rowprint, look):
    def day(number):
        cells = (f"{row},{number if row == 0 else number >= 8}\n" for row in range(2000))
        return "id,v\n" + "".join(cells)

    load(rowprint, map(day, range(14)))
    page = look()
    assert page["cut"] == ["2,000"] and min(page["heights"]) > 50
    assert (page["ranking"], len(page["rows"])) == (["v", "2,012"], 9 + 12)


def test_a_table_of_one_run_has_a_page(rowprint, look):
    load(rowprint, DAYS[:1])
    page = look()
    assert (page["figures"], page["titles"], page["rows"]) == (["3", "0", "0", "0", "3"], [], [])
    assert b"should end in .html" in rowprint("report", "t", "-o", "a.csv", status=2).stderr


def test_the_example_fits_a_phone(rowprint, look):
    subprocess.run([sys.executable, EXAMPLE, rowprint.folder / "days"], check=True)
    rowprint("backfill", "days", "--into", "t", "--key", "Station n°")
    page = look(width=380)
    assert (len(page["titles"]), page["overflow"]) == (89, 0)
    assert page["schema"] == ["Added Café nearby", "Dropped Fax"]
