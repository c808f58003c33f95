"""Makes, removes, copies and moves entries."""

import errno
import os
import stat

from common import Progress, failure, serve

AT_FDCWD = -100
RENAME_NOREPLACE = 1


def make_directory(path: str, recursive: str) -> None:
    if recursive == "true":
        os.makedirs(path, exist_ok=True)
    else:
        os.mkdir(path)


def remove(path: str, recursive: str) -> None:
    # With a final slash, a link would stand for its target.
    path = path.rstrip("/")
    if os.path.basename(path) in ("", ".", ".."):
        raise failure(errno.EINVAL)
    try:
        is_directory = stat.S_ISDIR(os.lstat(path).st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return
    if not is_directory:
        os.unlink(path)
    elif recursive == "true":
        import shutil

        Progress.begun = True
        shutil.rmtree(path)
    else:
        os.rmdir(path)


def copy(source: str, destination: str, overwrite: str) -> None:
    import shutil

    original = os.stat(source)
    if not stat.S_ISREG(original.st_mode):
        raise failure(errno.EISDIR if stat.S_ISDIR(original.st_mode) else errno.ENOTSUP)
    if os.path.isdir(destination) or destination.endswith("/"):
        raise failure(errno.EISDIR)
    if overwrite != "true" and os.path.lexists(destination):
        raise failure(errno.EEXIST)
    mode = original.st_mode & 0o777
    destination = os.path.realpath(destination)
    if os.path.exists(destination):
        if not os.path.isfile(destination):
            raise failure(errno.ENOTSUP)
        if not os.access(destination, os.W_OK):
            raise failure(errno.EACCES)
        mode = stat.S_IMODE(os.stat(destination).st_mode)
    temporary = os.path.join(os.path.dirname(destination), ".beachside-" + os.urandom(12).hex())
    os.umask(0o077)
    try:
        shutil.copyfile(source, temporary)
        os.chmod(temporary, mode)
        if overwrite == "true":
            os.rename(temporary, destination)
        else:
            os.link(temporary, destination)
    finally:
        if os.path.lexists(temporary):
            os.unlink(temporary)


def rename_exclusively(source: str, destination: str) -> bool:
    """False where the C library or the filesystem has no such rename."""
    try:
        import ctypes

        rename = ctypes.CDLL(None, use_errno=True).renameat2
    except (ImportError, AttributeError, OSError):
        return False
    old, new = os.fsencode(source), os.fsencode(destination)
    if rename(AT_FDCWD, old, AT_FDCWD, new, RENAME_NOREPLACE) == 0:
        return True
    if ctypes.get_errno() in (errno.EINVAL, errno.ENOSYS):
        return False
    raise failure(ctypes.get_errno())


def move(source: str, destination: str, overwrite: str) -> None:
    if overwrite == "true":
        os.rename(source, destination)
    elif rename_exclusively(source, destination):
        return
    elif stat.S_ISDIR(os.lstat(source).st_mode):
        # Making the directory reserves the name, and a rename may replace an empty one.
        os.mkdir(destination)
        try:
            os.rename(source, destination)
        except OSError:
            os.rmdir(destination)
            raise
    else:
        os.link(source, destination, follow_symlinks=False)
        try:
            os.unlink(source)
        except OSError:
            os.unlink(destination)
            raise


serve({"mkdir": make_directory, "remove": remove, "copy": copy, "move": move})
