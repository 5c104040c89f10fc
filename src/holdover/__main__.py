"""The `holdover` command."""

import gc
import sys


def main() -> None:
    # Start-up makes many objects and no garbage, so collecting during it is wasted time.
    gc.disable()
    from holdover.cli import app

    code = app.main(sys.argv[1:])
    gc.freeze()  # nor need the interpreter collect on its way out
    sys.exit(code)


if __name__ == "__main__":
    main()
