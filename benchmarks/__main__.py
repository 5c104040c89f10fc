"""Run the benchmarks and print each figure beside its target."""

import argparse
import compileall
import importlib
import logging
import tempfile
from pathlib import Path

import holdover
from benchmarks import harness

NAMES = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
MARKS = {True: "met", False: "MISSED", None: ""}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(NAMES)}")
    parser.add_argument("--quick", action="store_true", help="smaller inputs and fewer rounds")
    parser.add_argument(
        "--folder", help="a folder on the disk to measure; by default a temporary one"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"there is no benchmark {', '.join(unknown)}")

    # As pip does for the peers, and does not for an editable install.
    compileall.compile_dir(holdover.__path__[0], quiet=2)
    logging.getLogger("holdover").setLevel(logging.ERROR)
    print("| Work | Measured | Ratio | Target | |\n|---|---|---|---|---|")
    for name in arguments.names or NAMES:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
            harness.isolate(Path(scratch))
            benchmark = importlib.import_module(f"benchmarks.bench_{name}")
            for result in benchmark.run(Path(scratch), arguments.quick):
                print(f"| {' | '.join([*result[:-1], MARKS[result.met]])} |", flush=True)


if __name__ == "__main__":
    main()
