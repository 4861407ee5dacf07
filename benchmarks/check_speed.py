"""Time and peak memory of `check`, with starting Python.

usage: check_speed.py DATA...
"""

import sys

from measuring import measure

if __name__ == "__main__":
    for data in sys.argv[1:]:
        seconds, megabytes = measure("check", data, "--json")
        print(f"{data}: {seconds:.1f} s, {megabytes:.0f} MB")
