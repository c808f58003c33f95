"""What the file helpers share. Each is sent as this text followed by its own."""

import errno
import os
import sys
from typing import Callable, Dict, List


class Progress:
    """Whether a failure now would leave part of the change behind."""

    begun = False


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def names_in(directory: str) -> List[str]:
    """Sorted by their bytes, so that no locale changes the order."""
    names = sorted(os.listdir(directory), key=os.fsencode)
    # Beachside's own records, in the home, are no part of the user's files.
    if ".beachside" in names and os.path.samefile(directory, os.getcwd()):
        names.remove(".beachside")
    return names


def serve(calls: Dict[str, Callable[..., None]]) -> None:
    """Makes the call that the arguments name. A failure is its errno's name on stderr."""
    try:
        calls[sys.argv[1]](*sys.argv[2:])
        sys.stdout.flush()
    except OSError as error:
        name = errno.errorcode.get(error.errno or 0, "EIO")
        sys.stderr.write(name + (" partial" if Progress.begun else ""))
        sys.stderr.flush()
        os._exit(1)
