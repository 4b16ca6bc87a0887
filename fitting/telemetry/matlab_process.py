"""A script that writes a MAT file's variables as a pickle, or else the reason why it can't.

It runs in a process of its own, because one wrong byte can crash SciPy's reader or make it fill memory.
"""

import pickle
import sys
from pathlib import Path

import psutil
from scipy.io import loadmat

_BEST_COMPRESSION = 1100  # deflate reaches 1,032 to 1
_SPARE_BYTES = 2**28


def _limit_memory(file_bytes: int) -> None:
    if sys.platform == "linux":  # the others have no such limit, or ignore it
        process = psutil.Process()
        limit = process.memory_info().vms + _SPARE_BYTES + _BEST_COMPRESSION * file_bytes
        soft, hard = process.rlimit(psutil.RLIMIT_AS)
        process.rlimit(psutil.RLIMIT_AS, (limit if soft == psutil.RLIM_INFINITY else min(limit, soft), hard))


if __name__ == "__main__":
    path = Path(sys.argv[1])
    _limit_memory(path.stat().st_size)
    try:
        with path.open("rb") as file:
            answer = loadmat(file, simplify_cells=True)
    except MemoryError:
        answer = "its arrays are larger than the file can hold"
    except Exception as error:  # SciPy reports a damaged file with any of a dozen types
        answer = str(error)
    pickle.dump(answer, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
