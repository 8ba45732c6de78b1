"""Starts the command line. Importing is most of the time of a short run, so it is made quick."""

import gc
import os
import sys


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads would take our cores.
    gc.disable()
    from streamlearn._cli import main as command_line

    for name in sys.argv[1:2]:
        command_line.streamlearn.commands.get(name)  # This imports it.
    gc.freeze()  # The imports hold no garbage, and going through them is slow.
    gc.set_threshold(50_000)  # Nor do the many tuples of a block, which are soon freed.
    gc.enable()
    command_line.main()


if __name__ == "__main__":
    main()
