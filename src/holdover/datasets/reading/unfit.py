"""What the user is told about a value that does not fit its column."""

import shlex

from holdover.datasets.columns import ColumnType
from holdover.datasets.reading import tables
from holdover.datasets.reading.cells import TIMES, Cells, looks_like
from holdover.datasets.reading.clues import AmbiguityError, ConvertibleError, MisfitError
from holdover.model.errors import InputError


class UnfitError(Exception):
    def __init__(self, cells: Cells, kind: ColumnType, misfit: MisfitError) -> None:
        self.cells, self.kind, self.misfit = cells, kind, misfit
        self.value: str = cells.bare[misfit.index]
        self.place = cells.table.place(misfit.index)
        self.resembles = looks_like(self.value) == ("date" if kind in TIMES else kind)
        self.found = misfit.found or ("text" if self.resembles else looks_like(self.value))

    def notice(self, name: str) -> str:
        """For a new column, which stays text."""
        if isinstance(self.misfit, AmbiguityError):
            advice = f"{self.misfit.remedy} settles it."
        elif self._is_convertible:
            advice = f"{_type_flag(name, self.kind)} reads it as a {self.kind}."
        elif self._is_total:
            advice = "--footer-rows 1 leaves out that row."
        else:
            advice = f"{self._null_flag} reads it as empty."
        why = self.misfit.why or f"is {'text' if self.resembles else f'not a {self.kind}'}"
        value = tables.quoted(self.value)
        return f'{self.place}: "{name}" is kept as text, because {value} {why}. {advice}'

    def conflict(self, name: str, *, forced: bool) -> InputError:
        problem = f"is {'text' if self.found == 'text' else f'a {self.found}'}"
        if isinstance(self.misfit, AmbiguityError):
            problem = self.misfit.why
        elif self.misfit.why:
            problem += f" that {self.misfit.why}"
        state = f"cannot become {self.kind}:" if forced else f"has the type {self.kind}, but"
        return InputError(
            f'{self.place}: column "{name}" {state} {tables.quoted(self.value)} {problem}.',
            self._remedy(name),
        )

    def _remedy(self, name: str) -> str:
        as_text = f"give {_type_flag(name, 'text')} to keep the column as text."
        if isinstance(self.misfit, AmbiguityError):
            return f"Give {self.misfit.remedy}."
        if self._is_total:
            return "If that row is a total, --footer-rows 1 leaves it out."
        if self._is_convertible:
            return f"Give {_type_flag(name, self.kind)} to read it as a {self.kind}, or {as_text}"
        if self.cells.table.is_stored:
            return "Leave the column as it is, or replace the stored rows."
        if (self.kind, self.found) == ("date", "timestamp"):
            return f"Give {_type_flag(name, 'timestamp')} to keep times of day."
        if self.misfit.why or self.found != "text":
            return f"{self.misfit.remedy or 'Correct the value'}, or {as_text}"
        return f"Correct the value, give {self._null_flag} to read it as empty, or {as_text}"

    @property
    def _is_convertible(self) -> bool:
        in_quotes = self.misfit.found == "text" and self.resembles
        return in_quotes or isinstance(self.misfit, ConvertibleError)

    @property
    def _is_total(self) -> bool:
        return self.cells.table.ends_in_total and self.misfit.index == len(self.cells.table) - 1

    @property
    def _null_flag(self) -> str:
        # Quoting would rewrite a value that holds a quote, and then it could not be masked.
        plain = len(self.value) <= 20 and "'" not in self.value and self.value.isprintable()
        return f"--null {shlex.quote(self.value) if plain else 'TEXT'}"


def _type_flag(name: str, kind: str) -> str:
    return f"--type {shlex.quote(f'{name}={kind}')}"
