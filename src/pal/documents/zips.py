"""Reading zips within limits: projects, and the Office and EPUB files that are zips inside."""

import copy
import io
import sys
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from pal.base.files import MEGABYTE
from pal.documents.formats import DocumentError
from pal.documents.limits import check_count, check_size, damaged, locked

ZIP_MARK = b"PK\x03\x04"
MAX_MEMBERS = 50_000
MAX_UNPACKED_BYTES = 500 * MEGABYTE
_END_MARK = b"PK\x05\x06"
_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OSError)


class BoundedZip:
    """Counts the bytes that really come out, since a header can claim any size."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._name = name
        self._unpacked = 0
        check_count(name, _declared_members(file), MAX_MEMBERS, "members")
        try:
            self.zip = zipfile.ZipFile(file)
        except _ERRORS as error:
            raise damaged(name, "it is not a whole zip") from error
        self.members = self.zip.infolist()
        check_count(name, len(self.members), MAX_MEMBERS, "members")

    def chunks(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        unbounded = copy.copy(member)
        unbounded.file_size = sys.maxsize  # zipfile would stop at the declared size; other readers do not.
        try:
            with self.zip.open(unbounded) as stream:
                while chunk := stream.read(MEGABYTE):
                    self._unpacked += len(chunk)
                    self.check_unpacked(self._unpacked)
                    yield chunk
        except _ERRORS as error:
            raise damaged(self._name, "a member does not unpack") from error

    def check_unpacked(self, size: int) -> None:
        check_size(self._name, size, MAX_UNPACKED_BYTES, "unpacked content")


def is_encrypted(member: zipfile.ZipInfo) -> bool:
    return bool(member.flag_bits & 1)


def has_usual_compression(member: zipfile.ZipInfo) -> bool:
    """zipfile inflates bzip2 and LZMA with no bound on what one read returns."""
    return member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def open_package(data: bytes, name: str) -> zipfile.ZipFile:
    """A document's zip, proven to be within the limits, so that any library may read it."""
    package = BoundedZip(io.BytesIO(data), name)
    package.check_unpacked(sum(member.file_size for member in package.members))
    for member in package.members:
        if is_encrypted(member):
            raise locked(name)
        if not has_usual_compression(member):
            raise DocumentError(f"{name} is compressed in an unusual way. Open it and save it again.")
        if sum(map(len, package.chunks(member))) != member.file_size:
            raise damaged(name, "a member is not the size that it claims")
    return package.zip


def _declared_members(file: IO[bytes]) -> int:
    """From the end record, because zipfile takes seconds to list a million members."""
    file.seek(max(0, file.seek(0, io.SEEK_END) - 65_600))
    _, mark, record = file.read().rpartition(_END_MARK)
    count = int.from_bytes(record[6:8], "little") if mark else 0
    directory_bytes = int.from_bytes(record[8:12], "little")
    # Some Zip64 writers fill every field with ones, whatever the real count.
    return 0 if directory_bytes == 0xFFFFFFFF else count
