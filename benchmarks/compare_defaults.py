"""Time `fillin compare` with no options, as a whole process, once kernels are compiled."""

import subprocess
import sys
import time

from harness import command_line, table_paths

parser = command_line(__doc__)
parser.add_argument("names", nargs="*", help="tables, or ml-1m; all of them by default")
arguments = parser.parse_args()
paths = table_paths(arguments.data) | {"ml-1m": arguments.data / "ratings/ml-1m.csv.gz"}

for name in arguments.names or paths:
    start = time.perf_counter()
    command = [sys.executable, "-m", "fillin", "compare", paths[name]]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds = time.perf_counter() - start
    failed = "did not finish" in " ".join(shown.split())
    print(
        f"{name:26} {seconds:5.1f} s  {shown.split(':')[0]}{', with failures' * failed}", flush=True
    )
