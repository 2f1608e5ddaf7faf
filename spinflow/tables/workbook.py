"""Excel workbooks."""

import re
import zipfile
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from spinflow import limits
from spinflow.errors import InputError, listing
from spinflow.schemas.base import Notice
from spinflow.schemas.datasets import ReadOptions
from spinflow.tables.layout import from_grid
from spinflow.tables.table import Table

NOTES_SHARE = 0.2  # a sheet this small beside the largest is taken for notes
FILLED_CELL = re.compile(rb""" r=["']([A-Za-z]{1,9})(\d{1,12})["'][^<>/]*>""")


def read_xlsx(file: IO[bytes], options: ReadOptions) -> Table:
    """Read the chosen sheet, or the only one that holds a table."""
    _require_small_sheets(file)
    file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(file)
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise InputError(
                f"The workbook has no sheet {options.sheet!r}, only {listing(book.sheet_names)}."
            )
        shown = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([options.sheet] if options.sheet else shown)
        }
    except CalamineError as error:
        raise ValueError(error) from error
    sizes = {name: sheet.height * sheet.width for name, sheet in sheets.items() if sheet.height}
    if not sizes:
        raise InputError("The workbook holds no table: it is empty.")
    wide = {name: size for name, size in sizes.items() if sheets[name].width > 1} or sizes
    name, *rivals = [name for name, size in wide.items() if size > NOTES_SHARE * max(wide.values())]
    if rivals:
        raise InputError(
            f"The workbook has tables on the sheets {listing([name, *rivals])}. "
            "Choose one with the reading option `sheet`."
        )
    table = from_grid(sheets[name].to_python(skip_empty_area=False), options)
    warnings = table.reading.warnings
    if len(sizes) > 1:
        message = f"The largest sheet, {name!r}, was read. The reading option `sheet` chooses another."
        warnings = [*warnings, Notice(code="other_sheets", message=message)]
    return table.read_as(format="xlsx", sheet=name, warnings=warnings)


def _require_small_sheets(file: IO[bytes]) -> None:
    """The reader fills a sheet's whole rectangle, so one far stray cell could exhaust the memory."""
    with zipfile.ZipFile(file) as archive:
        for member in (name for name in archive.namelist() if "worksheets/" in name):
            height = width = 0
            with archive.open(member) as sheet:
                while chunk := sheet.read(2**22):
                    if cells := FILLED_CELL.findall(chunk + sheet.readline(100)):
                        letters, rows = map(set, zip(*cells, strict=True))
                        height, width = (
                            max(height, *map(int, rows)),
                            max(width, *map(_column_number, letters)),
                        )
                    limits.require(height * width, limits.MAX_SHEET_CELLS, "cells up to a sheet's last one")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters.upper())))
