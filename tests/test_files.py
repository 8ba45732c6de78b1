"""A file is known by what it holds, and an output is never cut on a guess."""

import gzip
import os
import random
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest
from support import cli, lines, live, read_rows, run, wait_until

from streamlearn._sources.transports import positions
from streamlearn._storage import files

SAVING = "--checkpoint", "c.json", "--predictions", "p.csv", "--rejects", "x.csv"
HEADER = "a,y\n"
TICKS = count(1_600_000_000)


def rows(*targets):
    return "".join(f"{y % 7},{y}\n" for y in targets)


def append(path, text):
    with Path(path).open("a") as file:
        file.write(text)
    os.utime(path, (tick := next(TICKS), tick))  # Writes this quick could share a time.


def learned():
    text = Path("p.csv").read_text() if Path("p.csv").exists() else ""
    return [int(float(row["y"])) for row in read_rows(text[: text.rfind("\n") + 1])]


def follow_until(targets, *arguments):
    with live("run", "log.csv", "--follow", "--json", *SAVING, *arguments) as program:
        wait_until(lambda: len(learned()) >= len(targets) or program.process.poll() is not None)
        result = program.finish(signal.SIGTERM)
    assert learned() == targets, result.err
    return result


def zip_up(path, to):
    Path(to).write_bytes(gzip.compress(Path(path).read_bytes()))
    shutil.copystat(path, to)
    Path(path).unlink()


@pytest.mark.parametrize("name", ["log.csv.gz", "log.csv"])
def test_a_gzipped_file_goes_on_after_it_has_grown_and_been_compressed_anew_or_unpacked(name):
    Path("log.csv.gz").write_bytes(gzip.compress((HEADER + rows(*range(900))).encode()))
    assert run("log.csv.gz", *SAVING).final["events"] == 900
    Path("log.csv.gz").unlink()
    grown = (HEADER + rows(*range(2000))).encode()
    Path(name).write_bytes(gzip.compress(grown) if name.endswith(".gz") else grown)
    assert run(name, *SAVING).final["events"] == 2000
    assert learned() == [*range(2000)]
    Path("log.csv.gz").write_bytes(gzip.compress((HEADER + rows(*range(1, 3000))).encode()))
    assert run("log.csv.gz", *SAVING).final["events"] == 4999


def copy_and_truncate(path, to):
    shutil.copy2(path, to)
    os.truncate(path, 0)


ROTATIONS = {"renamed": os.rename, "copied": copy_and_truncate, "zipped": zip_up}
each_rotation = pytest.mark.parametrize("rotate", ROTATIONS.values(), ids=ROTATIONS)


@pytest.mark.parametrize("move", [os.rename, shutil.copytree])
def test_a_moved_folder_goes_on(move, monkeypatch, tmp_path):
    Path("old").mkdir()
    monkeypatch.chdir("old")
    append("d.csv", HEADER + rows(1, 2) + "x\n")
    run("d.csv", *SAVING)
    move(tmp_path / "old", tmp_path / "new")
    monkeypatch.chdir(tmp_path / "new")
    append("d.csv", rows(3) + "z\n")
    assert run("d.csv", *SAVING).final["events"] == 3
    assert (learned(), Path("x.csv").read_text()) == ([1, 2, 3], lines("a,y / x / z"))


@pytest.mark.parametrize("name", ["p.csv", "x.csv"])
@pytest.mark.parametrize(
    "change",
    [lambda text: text[:-3], lambda text: text.replace("y", "Y") + "9\n", lambda _: "notes\n" * 99],
    ids=["shortened", "edited", "replaced"],
)
def test_an_output_that_was_changed_is_left_alone(name, change):
    append("d.csv", HEADER + rows(1, 2) + "x\n")
    run("d.csv", *SAVING)
    Path(name).write_text(change(Path(name).read_text()))
    append("d.csv", rows(3))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert f"{name} is not as the checkpoint left it" in run("d.csv", *SAVING).error()
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    Path(name).rename("kept")
    assert run("d.csv", *SAVING).final["events"] == 3


def test_what_another_hand_added_to_an_output_is_kept():
    append("d.csv", HEADER + rows(1, 2) + "x\n")
    run("d.csv", *SAVING)
    append("d.csv", "z\n")
    append("x.csv", "a note")
    run("d.csv", *SAVING)
    assert Path("x.csv").read_text() == lines("a,y / x / a note / z")
    append("p.csv", "a note\n")
    assert "p.csv is not as" in run("d.csv", *SAVING).error()
    assert Path("p.csv").read_text().endswith("a note\n")


@pytest.mark.parametrize("saving", [(), SAVING[:2]], ids=["no checkpoint", "a checkpoint"])
def test_an_output_that_is_new_to_a_run_is_overwritten(saving):
    run(*saving, stdin=HEADER + rows(1))
    append("p.csv", "stale\n")
    run(*saving, "--predictions", "p.csv", stdin=HEADER + rows(2))
    assert learned() == [2]


def test_an_output_is_remembered_through_a_run_without_it():
    append("d.csv", HEADER + rows(1, 2))
    run("d.csv", *SAVING)
    for more, options in (3, ["--predictions", "-"]), (4, []), (5, SAVING[2:]):
        append("d.csv", rows(more))
        run("d.csv", *SAVING[:2], *options)
    assert learned() == [1, 2, 5]


def test_a_new_output_of_a_killed_run_is_begun_again():
    append("d.csv", HEADER + rows(1, 2))
    run("d.csv", *SAVING)
    early = Path("c.json").read_bytes()
    Path("p.csv").unlink()
    append("d.csv", rows(3, 4))
    for _ in range(2):
        Path("c.json").write_bytes(early)
        assert (run("d.csv", *SAVING).final["events"], learned()) == (4, [3, 4])


@pytest.mark.parametrize(
    "field", ["size", "offset", "line", "path", "names", "delimiter", "header"]
)
@pytest.mark.parametrize("value", [-1, [[]]], ids=str)
def test_a_damaged_position_is_a_clear_error(field, value):
    append("d.csv", HEADER + rows(1, 2) + "x\n")
    run("d.csv", *SAVING)
    with files.opened(Path("c.json")) as content:
        (place,) = content["run"]["positions"].values()
    for part in place, place["dialect"], *content["run"]["outputs"].values():
        if field in part:
            sound, part[field] = part[field], value
            files.write(Path("c.json"), content)
            assert "damaged" in run("d.csv", *SAVING).error()
            part[field] = sound


def test_the_oldest_positions_are_forgotten(monkeypatch):
    monkeypatch.setattr(positions, "MAX_POSITIONS", 2)
    kept = positions.Positions()
    kept.claimed.add("a")
    for key in "abcbd":
        kept.record(positions.Position(key))
    assert list(kept.state()) == ["a", "b", "d"]


def test_rejects_that_begin_late_can_be_replayed():
    append("d.csv", HEADER + rows(1, 2))
    run("d.csv", *SAVING)
    append("d.csv", "2,oops\n")
    run("d.csv", *SAVING)
    append("e.csv", lines("y,a / 3,3 / oops,4"))
    run("e.csv", *SAVING)
    assert Path("x.csv").read_text() == lines("a,y / 2,oops / y,a / oops,4")


@pytest.mark.parametrize("new", [3, 1], ids=["another row", "the same first row"])
def test_a_rotated_file_is_not_learned_twice(new):
    append("d.csv", HEADER + rows(1, 2))
    run("d.csv", *SAVING)
    Path("d.csv").rename("d.1")
    append("d.csv", HEADER + rows(new))
    assert [run("d.1", "d.csv", *SAVING).final["events"] for _ in range(2)] == [3, 3]


def test_copies_are_not_learned_twice():
    append("d.csv", HEADER + rows(1, 2))
    shutil.copy2("d.csv", "older.csv")
    append("d.csv", rows(3))
    run("d.csv", *SAVING)
    assert "older copy" in run("older.csv", *SAVING).err
    shutil.copy("d.csv", "newer.csv")
    append("newer.csv", rows(4))
    for names in ["newer.csv"], ["d.csv"], ["older.csv", "d.csv", "newer.csv"]:
        assert run(*names, *SAVING).final["events"] == 4
    zip_up("newer.csv", "archive.gz")
    assert run("archive.gz", *SAVING).final["events"] == 4


@pytest.mark.parametrize("second", ["a.csv", "b.csv"])
def test_sources_of_one_command_are_all_learned_though_they_begin_alike(second):
    for name in "a.csv", "b.csv":
        append(name, HEADER + rows(1, 2) + "x\n" + rows(3))
    run("a.csv", second, *SAVING, "--strict").error()
    for _ in range(2):
        run("a.csv", second, *SAVING)
        assert learned() == [1, 2, 3, 1, 2, 3]


@each_rotation
@pytest.mark.parametrize("header", [HEADER, ""], ids=["header", "none"])
@pytest.mark.parametrize("follow", [True, False], ids=["followed", "rerun"])
def test_rotations_while_stopped_lose_nothing(rotate, header, follow):
    append("log.csv.7", HEADER + rows(99))  # From before our time.
    append("log.csv", HEADER + rows(1, 2))
    run("log.csv", *SAVING)
    for number, (tail, new) in zip("321", [(3, 4), (5, 6), (7, 8)], strict=True):
        append("log.csv", rows(tail))
        rotate("log.csv", f"log.csv.{number}")
        append("log.csv", header + rows(new))
    if follow:
        follow_until([*range(1, 9)])
    final = run("log.csv", *SAVING).final
    assert (learned(), final["skipped"]) == ([*range(1, 9)], 0)


def test_a_rotation_in_a_copied_folder_loses_nothing(monkeypatch):
    Path("old").mkdir()
    monkeypatch.chdir("old")
    append("log.csv", HEADER + rows(1))
    run("log.csv", *SAVING)
    monkeypatch.chdir(shutil.copytree(".", "../new"))
    append("log.csv", rows(2))
    Path("log.csv").rename("log.1")
    append("log.csv", rows(3))
    run("log.csv", *SAVING)
    assert learned() == [1, 2, 3]


def test_a_rotation_before_a_files_turn_loses_nothing():
    append("log.csv", HEADER + rows(2))
    with live("run", "-", "log.csv", "--json", *SAVING) as program:
        program.send(HEADER + rows(1))
        wait_until(learned)
        Path("log.csv").rename("log.1")
        append("log.csv", rows(3))
        program.finish()
    assert learned() == [1, 2, 3]


@pytest.mark.parametrize("turn", [1, -1])
def test_a_file_with_a_like_name_may_be_in_another_format(turn):
    first, second = [HEADER + rows(1), '{"a": 1, "y": 1}\n'][::turn]
    append("log.txt", first)
    run("log.txt", *SAVING)
    append("log.csv", second)
    follow_until([1, 1])


def test_rows_out_of_reach_are_reported():
    append("log.csv", HEADER + rows(1, 2))
    run("log.csv", *SAVING)
    append("log.csv", rows(3))
    Path("log.csv").unlink()
    append("log.csv", rows(4))
    assert "from line 4 on are out of reach" in follow_until([1, 2, 4]).err


@each_rotation
def test_rotations_while_held_up_lose_nothing(rotate):
    append("log.csv", HEADER + rows(1))
    with live("run", "log.csv", "--follow", "--json", *SAVING) as program:
        wait_until(learned)
        program.process.send_signal(signal.SIGSTOP)
        for number, (tail, new) in zip("21", [(2, 3), (4, 5)], strict=True):
            append("log.csv", rows(tail))
            rotate("log.csv", f"log.csv.{number}")
            append("log.csv", rows(new))
        program.process.send_signal(signal.SIGCONT)
        wait_until(lambda: 5 in learned())
        assert program.finish(signal.SIGTERM).final["skipped"] == 0
    assert learned() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("text", ["y,a\n2,0\n", "a;y\n0;2\n", "a,b,y\n0,0,2\n", "a,y\n1,1\n0,2\n"])
def test_a_followed_file_may_be_replaced_by_other_columns_or_a_longer_copy(text):
    append("log.csv", HEADER + rows(1))
    with live("run", "log.csv", "--follow", "--json", *SAVING) as program:
        wait_until(learned)
        append("draft", text)
        Path("draft").replace("log.csv")
        wait_until(lambda: 2 in learned())
        assert program.finish(signal.SIGTERM).final["skipped"] == 0
    assert learned() == [1, 2]


@pytest.mark.parametrize("rotate", [lambda path, _: os.truncate(path, 0), os.rename])
def test_a_line_that_a_rotation_cuts_off_is_skipped(rotate):
    append("log.csv", HEADER + rows(1) + "2,2")
    with live("run", "log.csv", "--follow", "--json", *SAVING) as program:
        wait_until(learned)
        rotate("log.csv", "log.1")
        append("log.csv", rows(3))
        wait_until(lambda: 3 in learned())
        assert program.finish(signal.SIGTERM).final["skipped"] == 1
    assert (learned(), Path("x.csv").read_text()) == ([1, 3], lines("a,y / 2,2"))


def test_a_followed_file_is_waited_for():
    with live("run", "log.csv", "--follow", "--json", *SAVING) as program:
        assert b"waiting for log.csv" in program.process.stderr.readline()
        append("log.csv", HEADER + rows(1))
        wait_until(learned)
        assert program.finish(signal.SIGTERM).final["events"] == 1
    assert "No such file" in cli("run", "nowhere/log.csv", "--follow").error()


def test_the_decimal_mark_that_a_run_asked_for_is_heeded_on_resuming():
    append("d.csv", lines('a,y / 1,2 / 2,"1,234"'))
    assert "--decimal" in run("d.csv", *SAVING).error()
    run("d.csv", *SAVING, "--decimal", ".")
    assert learned() == [2, 1234]


class Service:
    """A log that is written, rotated and moved, and a follower that is stopped and killed."""

    def __init__(self, seed, monkeypatch):
        self.random, self.monkeypatch = random.Random(seed), monkeypatch
        self.written, self.events, self.numbers = [], 0, count(1)
        self.rotate_by = self.random.choice([os.rename, copy_and_truncate])

    def write(self, header=""):
        batch = []
        for _ in range(self.random.randrange(1, 30)):
            number, bad = next(self.numbers), bool(batch) and self.random.random() < 0.1
            batch.append(f"bad {number}\n" if bad else rows(number))
            self.events += not bad
        self.written += batch
        append("log.csv", header + "".join(batch))

    def rotate(self):
        self.rotate_by("log.csv", f"log-{next(self.numbers):05}.csv")
        self.write(self.random.choice([HEADER, ""]))

    def move(self):
        old, new = Path.cwd(), Path.cwd().with_name(f"home-{next(self.numbers)}")
        if self.random.random() < 0.5:
            old.rename(new)
        else:  # As to another disk.
            shutil.copytree(old, new)
            shutil.rmtree(old)
        self.monkeypatch.chdir(new)

    def act(self, *actions):
        for _ in range(self.random.randrange(4)):
            self.random.choice(actions)()

    def serve(self, ending):
        self.write()
        options = "--follow", "--checkpoint-every", self.random.choice([1, 7, 40])
        with live("run", "log.csv", *SAVING, *options) as program:
            goal = self.random.randint(len(learned()) + 1, self.events)
            wait_until(lambda: len(learned()) >= goal)
            self.act(self.write, self.rotate)
            goal = self.random.randint(goal, self.events)
            wait_until(lambda: len(learned()) >= goal)
            assert program.finish(ending).status in (0, -signal.SIGKILL)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 4))))
def test_appends_rotations_moves_and_kills_equal_an_unbroken_run(seed, monkeypatch):
    def outcome(final):
        return final, Path("p.csv").read_text(), Path("x.csv").read_text()

    Path("home").mkdir()
    monkeypatch.chdir("home")
    service = Service(seed, monkeypatch)
    service.write(HEADER)
    run("log.csv", *SAVING)
    for _ in range(6):
        service.act(service.write, service.rotate, service.move)
        service.serve(service.random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
    broken = outcome(run("log.csv", *SAVING).final)

    monkeypatch.chdir("..")
    append("whole.csv", HEADER + "".join(service.written))
    assert broken == outcome(run("whole.csv", *SAVING).final)
