"""What fastexcel does not tell about a workbook: its true size, and cells that hold errors."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree import ElementTree

from holdover.model import wording
from holdover.model.errors import InputError, TooLargeError

MAX_UNPACKED_BYTES = 2 << 30
MAX_GRID_CELLS = 50_000_000

_VALUE = re.compile(rb"<(?:\w+:)?(?:v|is)[ >]")
_ERROR = re.compile(rb' t="e"[^>]*(?<!/)>.*?<(?:\w+:)?v>([^<]*)<', re.DOTALL)
_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_REFERENCE = re.compile(rb'<(?:\w+:)?c\b[^>]*? r="([A-Z]{1,3})(\d{1,8})"')
_FILLED_COLUMN = re.compile(rb' r="([A-Z]{1,3})\d+"[^>/]*><(?!/)')
_LAST_FILLED_ROW = re.compile(rb'.* r="[A-Z]{1,3}(\d{1,8})"[^>/]*><(?!/)', re.DOTALL)


def damaged(label: str) -> InputError:
    return InputError(
        f"{label} is not an xlsx workbook, or is damaged.",
        "Unpack it if it is a zip archive, or save it again as xlsx.",
    )


class Package:
    def __init__(self, data: bytes, label: str) -> None:
        self.label = label
        self.sheets: dict[str, str] = {}
        self.visible: list[str] = []
        with self._intact():
            self._zip = zipfile.ZipFile(io.BytesIO(data))
            if sum(member.file_size for member in self._zip.infolist()) > MAX_UNPACKED_BYTES:
                limit = wording.size(MAX_UNPACKED_BYTES)
                raise TooLargeError(f"{label} unpacks to more than {limit}.", "Save it as CSV.")
            links = ElementTree.fromstring(self._zip.read("xl/_rels/workbook.xml.rels"))
            paths = {link.attrib["Id"]: link.attrib["Target"] for link in links}
            book = ElementTree.fromstring(self._zip.read("xl/workbook.xml"))
            calendars = {each.get("date1904") for each in book.iterfind("{*}workbookPr")}
            self.starts_in_1904 = bool(calendars & {"1", "true"})
            for sheet in book.iterfind("{*}sheets/{*}sheet"):
                [link] = [value for key, value in sheet.items() if key.endswith("}id")]
                name, path = sheet.attrib["name"], paths[link]
                self.sheets[name] = path[1:] if path.startswith("/") else f"xl/{path}"
                if sheet.get("state", "visible") == "visible" and "chartsheets" not in path:
                    self.visible.append(name)

    @contextmanager
    def _intact(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (
            zipfile.BadZipFile,
            zlib.error,
            ElementTree.ParseError,
            EOFError,
            KeyError,
            RuntimeError,
            ValueError,
        ):
            raise damaged(self.label) from None

    def has_values(self, sheet: str) -> bool:
        with self._intact(), self._zip.open(self.sheets[sheet]) as xml:
            return any(map(_VALUE.search, iter(lambda: xml.read(1 << 20), b"")))

    def inspect(self, sheet: str) -> list[tuple[int, int, str]]:
        """Refuse a sheet that cannot be read whole, and give the row, column and text of errors."""
        with self._intact():
            xml = self._zip.read(self.sheets[sheet])
        used = [_column_index(letters) for letters in set(_FILLED_COLUMN.findall(xml))] or [0]
        last_row = _LAST_FILLED_ROW.match(xml)
        if last_row and int(last_row[1]) * (max(used) - min(used) + 1) > MAX_GRID_CELLS:
            raise TooLargeError(
                f'Sheet "{sheet}" of {self.label} spans more than {MAX_GRID_CELLS:,} cells.',
                "Delete stray cells far from the table, or save it as CSV.",
            )
        for formula in _UNCALCULATED.finditer(xml):
            start = xml.rfind(b"<c ", 0, formula.start())
            cell = _REFERENCE.match(xml, start)
            if cell and b't="str"' not in xml[start : xml.find(b">", start)]:
                raise InputError(
                    f"{self.label}: the formula in {(cell[1] + cell[2]).decode()} of sheet "
                    f'"{sheet}" has never been calculated.',
                    "Open the workbook in a spreadsheet program, and save it.",
                )
        errors = []
        for error in _ERROR.finditer(xml):
            if cell := _REFERENCE.match(xml, xml.rfind(b"<", 0, error.start())):
                errors.append((int(cell[2]) - 1, _column_index(cell[1]), error[1].decode()))
        return errors


def _column_index(letters: bytes) -> int:
    index = 0
    for letter in letters:
        index = index * 26 + letter - ord("A") + 1
    return index - 1
