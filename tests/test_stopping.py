"""Every way of stopping accounts for every row, and no row stops a live run."""

import gzip
import json
import os
import pty
import resource
import select
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from support import PATIENCE, PROGRAM, cli, lines, live, read_rows, run, wait_until

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
each_signal = pytest.mark.parametrize("ending", SIGNALS, ids=lambda ending: ending.name)
HUNDRED = "".join(f"{i % 7},{i}\n" for i in range(100))


@contextmanager
def started(*arguments, **options):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | options
    with subprocess.Popen([*PROGRAM, *map(str, arguments)], bufsize=0, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def saved_events():
    return cli("inspect", "c.json", "--json").reports[0]["events"]


def is_full(descriptor):
    return not select.select([], [descriptor], [], 0)[1]


@each_signal
def test_a_signal_loses_nothing_in_a_full_pipe(ending):
    reports, their_end = os.pipe()
    with started("run", "--predictions", "-", "--json", stdout=their_end) as process:
        os.close(their_end)
        pipe, written = process.stdin.fileno(), 0
        os.write(pipe, b"a,y\n1,2\n")
        os.read(reports, 1)
        os.set_blocking(pipe, False)
        # Nobody takes the predictions yet, so the run falls behind until the pipe is full.
        while select.select([], [pipe], [], 0.5)[1]:
            written += os.write(pipe, b"1.0000000000,2\n" * 256) // 15
        process.send_signal(ending)
        with os.fdopen(reports, "rb") as said:
            assert said.read().count(b"\n") == written + 2
        final = json.loads(process.stderr.read().splitlines()[-1])
        assert (process.wait(PATIENCE), final["events"], final["skipped"]) == (0, written + 1, 0)


def test_a_writer_that_never_pauses_does_not_keep_a_run_going():
    def write():
        with suppress(BrokenPipeError):
            while True:
                program.send("1,2\n" * 1000)

    with live("run", "--json", "--columns", "a,y") as program:
        writer = threading.Thread(target=write)
        writer.start()
        program.line()
        assert program.finish(signal.SIGTERM).final["skipped"] == 0
        writer.join()


@pytest.mark.parametrize("strict", [[], ["--strict"]])
def test_half_a_line_at_a_stop_is_skipped_and_kept(strict):
    with live("run", "--json", "--every", 2, "--rejects", "x.csv", *strict) as program:
        program.send("a,y\n1,2\n2,4\n3,6")
        program.line()
        final = program.finish(signal.SIGTERM).final
    assert (final["events"], final["skipped"]) == (2, 1)
    assert Path("x.csv").read_text() == "a,y\n3,6\n"


@pytest.mark.parametrize(
    ("data", "events"),
    [(b"Question 1,y\nred,ham\nblue,spam\n", 2), (b"PAR1\x15 and so on", 0), (b"a,", 0)],
    ids=["a doubtful header", "Parquet", "half a header"],
)
def test_what_is_held_back_at_a_stop_is_learned_or_reported(data, events):
    with live("run", "--json", "--model", "perceptron", "--rejects", "x.csv") as program:
        program.send(data)
        wait_until(Path("x.csv").exists)
        result = program.finish(signal.SIGTERM)
    assert result.final["events"] == events
    assert (f"its {len(data)} bytes are unread" in result.err) == (not events)


def test_a_stop_in_a_file_says_what_is_unread():
    Path("d.csv").write_text("a,y\n" + HUNDRED * 2000)
    with started("run", "d.csv", "--json", "--every", 1) as process:
        process.stdout.readline()
        process.terminate()
        out, err = process.communicate(timeout=PATIENCE)
    events = json.loads(out.splitlines()[-1])["events"]
    assert f"stopped at line {events + 2:,} of d.csv" in err.decode()


@each_signal
@pytest.mark.parametrize("source", ["fifo", "absent.csv --follow"])
def test_a_signal_ends_the_wait_for_a_source(ending, source):
    os.mkfifo("fifo")
    with live("run", *source.split(), "--json", "--rejects", "x.csv", fresh=True) as program:
        wait_until(Path("x.csv").exists)
        assert program.finish(ending).final["events"] == 0


@pytest.mark.parametrize("output", ["-", "fifo"])
def test_a_signal_ends_the_wait_for_a_reader(output):
    os.mkfifo("fifo")
    Path("d.csv").write_text("a,y\n" + HUNDRED * 2000)
    options = "d.csv", "--predictions", output, "--checkpoint", "c.json", "--rejects", "x.csv"
    ours, theirs = os.pipe()
    with started("run", *options, stdout=theirs) as process:
        wait_until(lambda: is_full(theirs) if output == "-" else Path("x.csv").exists())
        process.terminate()
        assert process.wait(PATIENCE) == 1
        assert b"error: nothing was reading" in process.stderr.read()
    os.close(ours), os.close(theirs)
    assert (saved_events() > 0) == (output == "-")


def test_a_terminal_that_closes_leaves_a_checkpoint():
    ours, theirs = pty.openpty()
    options = "--checkpoint", "c.json", "--predictions", "p.csv"
    with started("run", *options, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        process.stdin.write(b"a,y\n1,2\n2,4\n3,6\n")
        wait_until(lambda: Path("p.csv").exists() and "\n3," in Path("p.csv").read_text())
        os.close(ours)
        process.send_signal(signal.SIGHUP)
        assert process.wait(PATIENCE) == 0
    assert saved_events() == 3


def test_nohup_keeps_a_run_going():
    def ignore():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    with started("run", "--json", "--every", 1, preexec_fn=ignore) as process:
        process.stdin.write(b"a,y\n")
        for events in 1, 2, 3:
            process.stdin.write(b"1,2\n")
            report = json.loads(process.stdout.readline())
            assert (report["events"], report["final"]) == (events, False)
            process.send_signal(signal.SIGHUP)


@pytest.mark.parametrize("first", ["1,2\n", ""], ids=["later", "first"])
@pytest.mark.parametrize("wait", [False, True], ids=["stopped", "running"])
def test_an_open_quote_holds_no_rows_back(first, wait):
    events = 500 + bool(first)
    with live("run", "--json", "--every", events, "--rejects", "x.csv") as program:
        program.send(f'a,y\n{first}"2,4\n' + HUNDRED * 5)
        program.line() if wait else wait_until(Path("x.csv").exists)
        final = program.finish(signal.SIGTERM).final
    assert (final["events"], final["skipped"]) == (events, 1)


def test_a_pause_inside_a_quoted_cell_does_no_harm():
    with live("run", "--json", "--every", 1) as program:
        program.send('a,y\nx,1\n"one\ntwo\n')
        program.line()
        with pytest.raises(subprocess.TimeoutExpired):
            program.process.wait(3)
        program.send('three",2\n')
        final = program.finish().final
    assert (final["events"], final["skipped"]) == (2, 0)


JSON = "".join(f'{{"a": {i % 7}, "y": {i}}}\n' for i in range(100))
POISON = {
    "--decimal": b'1,"1,234"\n',
    "not utf-8": b"caf\xe9,2\n",
    "4 MiB": b"x" * (9 << 20) + b",2\n",
    "32 levels": b'{"a":' * 33 + b"1" + b"}" * 33 + b"\n",
    "levels of nesting": b'{"a":' + b"[" * 100_000 + b"\n",
    "20,000 keys": json.dumps(dict.fromkeys(range(20_001), 1)).encode() + b"\n",
}
each_poison = pytest.mark.parametrize("cause", POISON)


def around(cause, count=100):
    """Return so many good rows and the bad one, and the good rows that follow."""
    header, good = ("", JSON) if POISON[cause].startswith(b"{") else ("a,y\n", HUNDRED)
    before = header + "".join(good.splitlines(keepends=True)[:count])
    return before.encode(), POISON[cause], good.encode()


@each_poison
def test_a_live_run_that_is_under_way_skips_what_would_stop_another(cause):
    before, bad, after = around(cause)
    result = run("--predictions", "-", "--rejects", "x", stdin=before + bad + after)
    assert cause in result.err
    assert (result.final["events"], result.final["skipped"]) == (200, 1)
    assert result.out == run("--predictions", "-", stdin=before + after).out
    assert bad[:200] in Path("x").read_bytes()

    Path("input").write_bytes(before + bad + after)
    assert cause in run("input").error()
    assert cause in run("--strict", stdin=before + bad + after).error()
    assert cause in run(stdin=b"".join(around(cause, 99))).error()


@each_poison
def test_a_followed_file_is_under_way_from_its_first_event(cause):
    Path("log").write_bytes(b"".join(around(cause, 1)))
    with live(
        "run", "log", "--follow", "--json", "--every", 101, *["--checkpoint", "c"]
    ) as program:
        program.line()
        assert program.finish(signal.SIGTERM).final["skipped"] == 1
    final = run("log", "--checkpoint", "c").final
    assert (final["events"], final["skipped"]) == (101, 1)


@pytest.mark.parametrize(
    "first", [b'{"a": "' + b"x" * (5 << 20), b"[1]", b"a\rb", b'"a": 1}'], ids=len
)
@pytest.mark.parametrize("rotated", [False, True])
def test_no_first_row_keeps_followed_json_from_going_on(first, rotated):
    Path("log").write_text(JSON)
    run("log", "--checkpoint", "c")
    Path("log").write_bytes((b"" if rotated else JSON.encode()) + first + b"\n" + JSON.encode())
    with live("run", "log", "--follow", "--json", "--every", 200, "--checkpoint", "c") as program:
        program.line()
        final = program.finish(signal.SIGTERM).final
    assert (final["events"], final["skipped"]) == (200, 1)


@pytest.mark.parametrize("cause", ["not utf-8", "4 MiB"])
def test_a_resumed_run_is_under_way_from_the_start(cause):
    run("--checkpoint", "c.json", stdin="a,y\n" + HUNDRED)
    final = run("--checkpoint", "c.json", stdin=b"".join(around(cause, 0))).final
    assert (final["events"], final["skipped"]) == (200, 1)


@pytest.mark.parametrize(("encoding", "bad"), [("cp1252", b"\x81"), ("utf-16-le", b"\x00\xdc")])
def test_bad_bytes_spoil_one_row_in_any_encoding(encoding, bad):
    data = bad.join(text.encode(encoding) for text in ("a,y\n" + HUNDRED, ",1\n" + HUNDRED))
    result = run("--encoding", encoding, stdin=gzip.compress(data))
    assert f"line 102: this is not {encoding} text" in result.err
    assert (result.final["events"], result.final["skipped"]) == (200, 1)


def test_a_live_run_follows_a_header_into_another_order():
    turned = "".join(f"{i},{i % 7}\n" for i in range(100))
    text = "a,y\n" + HUNDRED + "Y,a\n" + turned + "a,y\ny,a\n" + turned
    result = run("--predictions", "-", stdin=text)
    assert "line 102: the columns change order" in result.err
    assert result.final["skipped"] == 0
    assert result.out == run("--predictions", "-", stdin="a,y\n" + HUNDRED * 3).out

    Path("log").write_text(text)
    with live("run", "log", "--follow", "--json", "--every", 300, "--checkpoint", "c") as program:
        program.line()
        program.finish(signal.SIGTERM)
    Path("log").write_text(text + "50,1\n")
    assert read_rows(run("log", "--checkpoint", "c", "--predictions", "-").out)[0]["y"] == "50.0"


def test_an_endless_record_is_reported_at_once_and_takes_no_memory():
    with live("run", "--json") as program:
        program.send("a,y\n" + HUNDRED + "x" * (5 << 20))
        assert b"limit of 4 MiB" in program.process.stderr.readline()
        used = int(Path(f"/proc/{program.process.pid}/statm").read_text().split()[0])
        limit = used * resource.getpagesize() + (200 << 20)
        resource.prlimit(program.process.pid, resource.RLIMIT_AS, (limit, limit))
        for _ in range(400):
            program.send(b"x" * (1 << 20))
        program.send("\n1,2\n")
        final = program.finish().final
    assert (final["events"], final["skipped"]) == (101, 1)


@pytest.mark.parametrize("text", ["\ufeff / a,y / 1,2", "a,y / \ufeff / 1,2", "a,y / 1,2 / \ufeff"])
def test_a_byte_order_mark_alone_on_a_line(text):
    assert run(stdin=lines(text)).final["events"] == 1


@pytest.mark.parametrize(("closed", "status"), [(0, 1), (1, 2), (2, 0)])
def test_a_closed_standard_stream(closed, status):
    result = run(
        "--checkpoint", "c", stdin=lines("a,y / 1,2 / x"), preexec_fn=lambda: os.close(closed)
    )
    assert result.error(status) if status else result.final["events"] == 1


@pytest.mark.parametrize(
    "command",
    ["run d.csv --json --every 1", "run d.csv --predictions -", "generate linear -n 5000"],
)
def test_a_slow_reader_of_a_non_blocking_pipe_gets_everything(command):
    Path("d.csv").write_text("a,y\n" + HUNDRED * (10 if "json" in command else 100))
    ours, theirs = os.pipe()
    os.set_blocking(theirs, False)
    with started(*command.split(), stdout=theirs) as process:
        wait_until(lambda: is_full(theirs))
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)
        os.close(theirs)
        with os.fdopen(ours) as reader:
            assert reader.read() == cli(*command.split()).out
        assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize("output", ["--predictions -", "--trace --predictions p.csv"])
def test_a_reader_that_leaves_costs_no_event_and_repeats_none(output):
    Path("d.csv").write_text("a,y\n" + HUNDRED * 200)
    with started("run", "d.csv", "--checkpoint", "c.json", *output.split()) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(PATIENCE) == 0
        assert f"stopped at line {saved_events() + 2:,} of d.csv" in process.stderr.read().decode()
    assert (
        run("d.csv", "--checkpoint", "c.json", "--predictions", "p.csv").final["events"] == 20_000
    )
    if "p.csv" in output:
        assert len(read_rows(Path("p.csv").read_text())) == 20_000


@pytest.mark.parametrize("option", ["--drift", "--plot p.png"])
@pytest.mark.parametrize("size", ["1e307", "1.7e308"])
def test_the_largest_numbers_give_a_result_or_a_clear_error(option, size):
    vast = f"1,{size}\n2,-{size}\n" * 150
    for text in "a,y\n" + vast, "y,a\n" + vast, "a,y\n" + HUNDRED + vast:
        result = run(*option.split(), "-t", "y", stdin=text)
        assert result.error() if result.status else result.final
        assert "Warning" not in result.err


@pytest.mark.parametrize(
    ("options", "bad", "cause"),
    [
        ("--solver exact", dict.fromkeys(map(str, range(1001)), 1) | {"y": 1}, "1,000 features"),
        ("--solver exact", {"a": 1, "y": 1e200}, "beyond"),
        ("--model perceptron", {"a": 1, "y": 7}, "two labels"),
    ],
    ids=["a full model", "a vast target", "a third label"],
)
def test_a_followed_run_skips_an_event_that_its_model_refuses(options, bad, cause):
    good = '{"a": 1, "y": 0}\n{"a": 2, "y": 1}\n'
    Path("log").write_text(good + json.dumps(bad) + "\n" + good)
    options = *options.split(), "--predictions", "-"
    with live("run", "log", "--follow", "--json", *options) as program:
        said = [program.line() for _ in range(5)]
        result = program.finish(signal.SIGTERM)
    assert said == run(*options, stdin=good * 2).out.splitlines()
    assert (result.final["skipped"], cause in result.err) == (1, True)
    assert cause in run("log", "--follow", "--strict", *options).error()


def test_a_followed_run_skips_a_late_label_that_its_model_has_no_room_for():
    wide = json.dumps({"id": "w"} | dict.fromkeys(map(str, range(1001)), 1))
    rows = [
        '{"id": "a", "x": 1}',
        wide,
        '{"id": "w", "y": 1}',
        '{"id": "a", "y": 2}',
        '{"id": "b"}',
    ]
    Path("log").write_text(lines(" / ".join(rows)))
    options = "-t", "y", "--id", "id", "--join-labels", "--solver", "exact", "--every", 3
    with live("run", "log", "--follow", "--json", *options) as program:
        program.line()
        final = program.finish(signal.SIGTERM).final
    assert (final["events"], final["labelled"], final["skipped"]) == (3, 1, 1)


def test_a_second_signal_is_not_kept_waiting():
    Path("d.csv").write_text("a,y\n" + HUNDRED * 2000)
    with started("run", "d.csv", "--predictions", "-") as process:
        process.stdout.readline()
        wait_until(lambda: process.terminate() or process.poll() is not None)
        assert process.returncode == -signal.SIGTERM
