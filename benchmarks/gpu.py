"""Check every GPU-only part against its reference, and print the GPU rows of the benchmarks.

It ends within nine minutes. Rows that a slow GPU has no time left for are named at the end.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.harness import HEADER, Row, format_row, measure
from mmlt.core.errors import MmltError

LIMIT = 9 * 60 - 20  # seconds, less what starting and cleaning up take
TESTS_LIMIT = 7 * 60
REPO = Path(__file__).parents[1]


def main() -> int:
    deadline = time.monotonic() + LIMIT
    # Each timed process imports this module first, and one row's time has to include importing torch.
    from benchmarks import operators, tracking, training
    from mmlt.ops.device import choose_device

    try:
        choose_device('cuda')
    except MmltError as error:
        print(error, file=sys.stderr)
        return 1
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ['MMLT_CACHE'] = str(scratch / 'cache')
        os.environ['TORCHINDUCTOR_CACHE_DIR'] = str(scratch / 'inductor')
        # Nothing is timed yet, so the tests, the inputs and the three models' compiling share the cores.
        with ThreadPoolExecutor(6) as pool:
            tests = pool.submit(run_tests)
            tracking_rows = pool.submit(tracking.gpu_rows, scratch)
            training_rows = training.gpu_rows(scratch)
            compiling = [pool.submit(measure, run, LIMIT / 2) for run in training.first_steps(scratch)]
        tests_passed, report = tests.result()
        print(report)
        for name, first_step in zip(training.MODELS, compiling, strict=True):
            if error := first_step.exception():
                print(f'The first step of {name} did not finish: {error!r}')
            else:
                print(f'The first step of {name}, with compiling: {first_step.result().seconds:.0f} s')
        if no_inputs := tracking_rows.exception():
            print(f'The inputs of the tracking rows could not be made: {no_inputs!r}')
        # The published FairMOT first, as it has the baselines that others quote.
        rows = [*training_rows, *([] if no_inputs else tracking_rows.result()), *operators.gpu_rows()]
        rows_ran = print_rows(sorted(rows, key=lambda row: 'FairMOT' not in row.work), deadline)
    return 0 if tests_passed and rows_ran and not no_inputs else 1


def run_tests() -> tuple[bool, str]:
    """Whether the GPU tests pass in time, and what they print."""
    command = sys.executable, '-m', 'pytest', '--gpu', '-n', '4', '-q', '--tb=short'
    with subprocess.Popen(
        command, cwd=REPO, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, process_group=0
    ) as tests:
        try:
            report, _ = tests.communicate(timeout=TESTS_LIMIT)
        except subprocess.TimeoutExpired:
            os.killpg(tests.pid, signal.SIGKILL)  # its workers too, which hold the GPU
            report = f'{tests.communicate()[0]}\nThe tests were stopped after {TESTS_LIMIT} s.'
    return tests.returncode == 0, report


def print_rows(rows: list[Row], deadline: float) -> bool:
    """Print as many as there is time for. False if any fails."""
    print(f'\n{HEADER}')
    all_ran = True
    for index, row in enumerate(rows):
        try:
            theirs = measure(row.baseline, deadline - time.monotonic()) if row.baseline else None
            print(format_row(row, theirs, measure(row.ours, deadline - time.monotonic())), flush=True)
        except TimeoutError:
            print('\nThere was no time for:', *(left.work for left in rows[index:]), sep='\n- ')
            break
        except Exception as error:
            print(f'| {row.work} | failed: {error!r} | | | |', flush=True)
            all_ran = False
    return all_ran


if __name__ == '__main__':
    sys.exit(main())
