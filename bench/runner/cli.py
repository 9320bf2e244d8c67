"""The command line of bench/run."""

import argparse
import os
import platform
import re
import resource
import shlex
import subprocess
import sys
import time
from pathlib import Path

from .chart import draw_chart
from .client import PROTOCOLS, Protocol
from .lab import Failure, interrupt_on_termination, open_lab
from .results import Report, Result
from .scenario import Row, Scenario, Trial, matches
from .scenarios import SCENARIOS
from .tables import render

ROOT = Path(__file__).resolve().parents[2]


def _absolute(text: str) -> Path:
    return Path(text).resolve()


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Measures Sluice against real servers on loopback. Exits 1 if a row fails to run,\n"
        "and otherwise 3 if a target is missed.",
        epilog="scenarios:\n" + "\n".join(f"  {name:12}{scenario.title}" for name, scenario in SCENARIOS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help="default: all of them")
    add("--protocol", choices=PROTOCOLS)
    add("--row", action="append", default=[], metavar="TEXT", help="only rows with this in their name (repeatable)")
    add("--side", action="append", default=[], metavar="TEXT", help="only baselines and such sides (repeatable)")
    add("--seconds", type=float, default=0.4, help="of each run in a comparison (default: 0.4)")
    add("--runs", type=int, help="of each side in a comparison (default: 5 in core, else 3)")
    add("--sluice", type=_absolute, metavar="PATH", help="default: build/sluice, built first")
    add("--tools", type=_absolute, metavar="PATH", help="default: build/sluice-bench, built first")
    add("--core", type=int, default=max(os.sched_getaffinity(0)), help="the CPU that everything runs on")
    add("--json", type=Path, default=ROOT / "build/bench.json", metavar="FILE", help="default: build/bench.json")
    add("--markdown", action="store_true", help="print the tables as Markdown")
    add("--chart", type=Path, metavar="FILE", help="draw the core scenario as SVG")
    add("--show", type=Path, metavar="FILE", help="measure nothing: print or draw these saved results")
    arguments = parser.parse_args()

    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"no scenario is named {unknown.pop()}; choose from {', '.join(SCENARIOS)}")
    if arguments.seconds <= 0 or (arguments.runs is not None and arguments.runs < 1):
        parser.error("--seconds and --runs must be positive")
    arguments.scenarios = [SCENARIOS[name] for name in arguments.scenarios or SCENARIOS]
    if not any(_selected_rows(scenario, arguments) for scenario in arguments.scenarios):
        parser.error("no row matches")
    return arguments


def _selected_rows(scenario: Scenario, arguments: argparse.Namespace) -> list[tuple[Protocol, Row]]:
    return [
        (protocol, row)
        for protocol in PROTOCOLS
        for row in scenario.rows
        if protocol in row.protocols and arguments.protocol in (None, protocol) and matches(row.name, arguments.row)
    ]


def _prepare(arguments: argparse.Namespace) -> None:
    subprocess.run([ROOT / "scripts/install-packages", "servers", "bench"], stdout=sys.stderr, check=True)
    targets = [name for name, given in (("sluice", arguments.sluice), ("sluice-bench", arguments.tools)) if not given]
    if targets:
        subprocess.run([str(ROOT / "scripts/build"), *targets], stdout=sys.stderr, check=True)
    # Every child inherits both of these.
    os.sched_setaffinity(0, {arguments.core})
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))


def _describe_machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{models[0] if models else platform.machine()}, {os.cpu_count()} cores, Linux {platform.release()}"


def _measure(scenario: Scenario, protocol: Protocol, row: Row, arguments: argparse.Namespace) -> Result:
    result = Result(scenario.name, protocol, row.name)
    sluice, tools = arguments.sluice or ROOT / "build/sluice", arguments.tools or ROOT / "build/sluice-bench"
    start = time.monotonic()
    with open_lab() as lab:
        trial = Trial(lab, protocol, sluice, tools, arguments.seconds, arguments.runs or scenario.runs, arguments.side)
        try:
            result.lines, result.figures = row.measure(trial)
        except (Failure, OSError) as error:
            result.failure = str(error)
    outcome = "failed" if result.failure else "done"
    print(f"{scenario.name}, {protocol}, {row.name}: {outcome} in {time.monotonic() - start:.0f} s", file=sys.stderr)
    return result


def _run(arguments: argparse.Namespace) -> int:
    if arguments.show:
        report = Report.read(arguments.show)
    else:
        _prepare(arguments)
        report = Report(_describe_machine(), shlex.join(["bench/run", *sys.argv[1:]]))
    print(f"`{report.command}` on {report.machine}\n")

    for scenario in arguments.scenarios:
        rows = _selected_rows(scenario, arguments)
        for protocol, row in [] if arguments.show else rows:
            report.results.append(_measure(scenario, protocol, row, arguments))
            report.save(arguments.json)
        wanted = {(scenario.name, protocol, row.name) for protocol, row in rows}
        if results := [each for each in report.results if (each.scenario, each.protocol, each.row) in wanted]:
            print(render(scenario.title, results, arguments.markdown), flush=True)

    if arguments.chart:
        arguments.chart.write_text(draw_chart(report))
    if any(result.failure for result in report.results):
        return 1
    return 3 if any(figure.is_missed() for result in report.results for figure in result.figures) else 0


def main() -> int:
    arguments = _parse_arguments()
    interrupt_on_termination()
    try:
        return _run(arguments)
    except KeyboardInterrupt:
        return 130
    except (Failure, OSError, subprocess.CalledProcessError) as error:
        print(f"bench/run: {error}", file=sys.stderr)
        return 1
