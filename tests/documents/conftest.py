import io
import zipfile

import pytest

from pal.documents.convert import convert
from pal.documents.formats import DocumentError


@pytest.fixture
def read():
    """Converts inside the test's process."""
    return lambda data, name: convert(data.encode() if isinstance(data, str) else data, name, in_worker=True)


@pytest.fixture
def refusal(read):
    """The message that a file is refused with: one line, which begins with its name."""

    def refuse(data, name):
        with pytest.raises(DocumentError) as caught:
            read(data, name)
        message = str(caught.value)
        assert message.startswith(f"{name} ")
        assert "\n" not in message
        return message

    return refuse


@pytest.fixture
def zipped():
    def pack(members):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in members.items():
                archive.writestr(member, content)
        return file.getvalue()

    return pack


@pytest.fixture
def saved():
    """The bytes of a workbook, a Word document or a presentation."""

    def save(document):
        file = io.BytesIO()
        document.save(file)
        return file.getvalue()

    return save
