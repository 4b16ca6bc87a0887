"""How often `jaxbeam dyno` and `coastdown` call a wrong value ok on a flawed log, or warn of a clean one.

    python tests/benchmarks/flawed_logs.py [--seed S] [--count N] [--flaw KIND] [--jobs J]

The logs are synthetic: 200 with one random flaw each, and 100 clean. A flawed log is a miss if a value is
`ok`, more than 5% off and outside its interval, and no warning names the flaw. A refusal is safe for a flawed
log and a failure for a clean one. A crash counts against both.
"""

import argparse
import io
import json
import re
import signal
import sys
import tempfile
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import redirect_stderr, redirect_stdout, suppress
from multiprocessing import get_context
from pathlib import Path
from queue import Empty, SimpleQueue

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
from made_up_flaws import CLEAN, FLAWS, pick

KINDS = FLAWS | CLEAN
TOLERANCE = 0.05
MOST_MISSED, MOST_WARNED = 0.02, 0.05
LOGS_A_WORKER = 40  # compiled code piles up, so a worker is replaced now and then
LONGEST_FIT = 300  # s
VERDICTS = ("right", "marked", "named", "refused", "miss", "warned", "crash")


class Overdue(BaseException):
    pass


def wrong_values(result, truth):
    """Those that are ok, more than 5% off and outside their interval."""
    wrong = {}
    for name, estimate in [*result["derived"].items(), *result["parameters"].items()]:
        if name in truth and estimate["status"] == "ok":
            true, value, ends = truth[name], estimate["value"], estimate["interval"]
            inside = ends and (ends[0] is None or ends[0] <= true) and (ends[1] is None or true <= ends[1])
            if not inside and (value is None or abs(value - true) > TOLERANCE * abs(true)):
                wrong[name] = f"{name} {value} {ends}, truly {true:.5g}"
    return list(wrong.values())


def judge(kind, result, truth):
    """A verdict and its grounds. `marked` has no wrong value, but one that is not called ok."""
    warnings, wrong = result["warnings"], wrong_values(result, truth)
    if kind in CLEAN and warnings:
        return "warned", warnings
    if wrong:
        named = kind in FLAWS and any(re.search(FLAWS[kind].named_by, text, re.I) for text in warnings)
        return "named" if named else "miss", wrong + warnings
    statuses = {estimate["status"] for estimate in result["parameters"].values()}
    return "right" if statuses == {"ok"} else "marked", warnings


def fit_log(kind, seed, number, keep):
    from fitting.cli import main

    def give_up(*_):
        raise Overdue

    signal.signal(signal.SIGALRM, give_up)
    log, said = KINDS[kind].log(np.random.default_rng([seed, number])), io.StringIO()
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep / f"{kind}-{seed}-{number}" if keep else Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        arguments, out = log.save(folder / "run.csv"), Path(tempfile.mkdtemp(prefix="out-", dir=folder))
        (folder / "truth.json").write_text(json.dumps({"command": arguments, **log.truth}, indent=2))
        signal.alarm(LONGEST_FIT)
        try:
            with redirect_stdout(said), redirect_stderr(said), suppress(SystemExit):
                main([*arguments, "--out", str(out)])
        except (Exception, Overdue):
            return "crash", [traceback.format_exc(-3)]
        finally:
            signal.alarm(0)
        if (out / "result.json").exists():
            return judge(kind, json.loads((out / "result.json").read_text()), log.truth)
        error = said.getvalue().rpartition("Error: ")[2].strip()
        return "crash" if error.startswith("Out of memory") else "refused", [error]


def failed(kind, verdict):
    return verdict in ("miss", "warned", "crash") or (verdict == "refused" and kind in CLEAN)


def work_through(waiting, options):
    """Fits logs until none is left, in a worker process that is replaced if it dies."""
    outcomes = []
    with suppress(Empty):
        while True:
            with ProcessPoolExecutor(1, get_context("spawn")) as worker:
                for _ in range(LOGS_A_WORKER):
                    kind, number = waiting.get_nowait()
                    fitting = worker.submit(fit_log, kind, options.seed, number, options.keep)
                    died = isinstance(fitting.exception(), BrokenProcessPool)
                    verdict, grounds = ("crash", ["The process died."]) if died else fitting.result()
                    outcomes.append((kind, verdict))
                    if options.verbose or failed(kind, verdict):
                        again = f"--seed {options.seed} --flaw {kind} --first {number} --count 1 --keep logs"
                        print("\n    ".join([f"{verdict}: {again}", *grounds]), flush=True)
                    if died:
                        break
    return outcomes


def planned(options):
    """The kind and number of each log. The two settle the log, whatever else is run with it."""
    numbers = range(options.first, options.first + options.count)
    if options.flaw:
        kinds = [kind for kind in KINDS if any(part in kind for part in options.flaw)]
        return [(kind, number) for kind in kinds for number in numbers]
    flawed = [(pick(np.random.default_rng([options.seed, number, 1]), FLAWS), number) for number in numbers]
    return flawed + [(list(CLEAN)[n % len(CLEAN)], numbers.stop + n) for n in range(options.count // 2)]


def summarize(outcomes):
    """Prints the tallies, and tells whether both figures are within their limits."""
    tallies, passed = defaultdict(Counter), True
    for kind, verdict in outcomes:
        tallies[kind][verdict] += 1
    print(f"\n{'':36}", *(f"{verdict:>8}" for verdict in VERDICTS))
    for kind, tally in sorted(tallies.items()):
        print(f"{kind:36}", *(f"{tally[verdict] or '':>8}" for verdict in VERDICTS))
    for name, kinds, limit in (("flawed", FLAWS, MOST_MISSED), ("clean", CLEAN, MOST_WARNED)):
        if own := [(kind, verdict) for kind, verdict in outcomes if kind in kinds]:
            share = np.mean([failed(*outcome) for outcome in own])
            counts = ", ".join(f"{n} {verdict}" for verdict, n in Counter(v for _, v in own).most_common())
            print(f"{len(own)} {name} logs: {share:.1%} fail (at most {limit:.0%} may); {counts}")
            passed &= share <= limit
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], epilog=f"Kinds: {', '.join(KINDS)}")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--flaw", metavar="KIND", action="append", help="only kinds with this in their name")
    parser.add_argument(
        "--count",
        type=int,
        default=200,
        help="flawed logs, with half as many clean; with --flaw, of each kind",
    )
    parser.add_argument("--first", type=int, default=0, help="the number of the first log")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for each log, its truth and its result")
    parser.add_argument("--verbose", action="store_true", help="print every log's verdict")
    options, waiting = parser.parse_args(), SimpleQueue()
    for log in planned(options):
        waiting.put(log)
    if waiting.empty():
        parser.error("No log to make. --help lists the kinds.")
    with ThreadPoolExecutor(options.jobs) as threads:
        shares = [threads.submit(work_through, waiting, options) for _ in range(options.jobs)]
    return summarize([outcome for share in shares for outcome in share.result()])


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
