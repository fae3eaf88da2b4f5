"""Read a zip archive from outside into memory, within limits that are checked before unpacking."""

import shutil
import zlib
from io import BytesIO, FileIO
from pathlib import Path, PureWindowsPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from sirenmdc.errors import UserError
from sirenmdc.io.files import existing

MAX_BYTES = 2_000_000_000
MAX_FILES = 2000
_MAX_RATIO, _SMALL_BYTES = 20, 100_000_000
"""Unless its content is small, an archive may unpack to only so many times its own size."""
_MAX_READ_BYTES = 2_000_000


class _ReadInPieces(FileIO):
    """`ZipFile` reads its list of members in one piece, so this bounds that list before parsing."""

    def read(self, size: int | None = -1) -> bytes:
        if size is not None and size > _MAX_READ_BYTES:
            raise _too_many(self.name)
        return super().read(size)


def unpack(path: Path) -> dict[str, bytes]:
    """Return the content of each member by its name. Nothing is extracted to disk."""
    try:
        with _ReadInPieces(existing(path)) as file, ZipFile(file) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            check_size(path, [member.file_size for member in members])
            _check_packing(path, members)
            for name in archive.namelist():
                if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
                    raise UserError(f"{path} holds {name!r}, outside its folder; it is refused")
            return {member.filename: _content(archive, member) for member in members}
    except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, IndexError) as error:
        raise UserError(f"{path} is truncated or damaged ({error}); ask for it again") from None


def check_size(path: Path, sizes: list[int]) -> None:
    """Refuse an archive, written or yet to be written, whose members have these sizes."""
    if len(sizes) > MAX_FILES:
        raise _too_many(path)
    if sum(sizes) > MAX_BYTES:
        raise UserError(
            f"{path} unpacks to over {MAX_BYTES // 10**9} GB; make it with fewer or smaller fits"
        )


def _check_packing(path: Path, members: list[ZipInfo]) -> None:
    if len({member.filename for member in members}) < len(members):
        raise UserError(f"{path} holds two files of one name; it is refused")
    for member in members:
        # Python unpacks bzip2 and LZMA without a bound, whatever size the member declares.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise UserError(
                f"{path} holds {member.filename!r} neither plain nor deflated; "
                "ask for the archive as sirenmdc wrote it"
            )
    size = path.stat().st_size
    if sum(member.compress_size for member in members) > size:
        raise BadZipFile("its members are larger than it is")
    if sum(member.file_size for member in members) > max(_SMALL_BYTES, _MAX_RATIO * size):
        raise UserError(
            f"{path} unpacks to over {_MAX_RATIO} times its size; "
            "ask for the archive as sirenmdc wrote it"
        )


def _content(archive: ZipFile, member: ZipInfo) -> bytes:
    """Unpack piece by piece: one whole read would inflate past the size that is declared."""
    with archive.open(member) as packed:
        shutil.copyfileobj(packed, content := BytesIO(), _MAX_READ_BYTES // 2)
    return content.getvalue()


def _too_many(path: object) -> UserError:
    return UserError(f"{path} holds over {MAX_FILES:,} files; make it with fewer fits and entries")
