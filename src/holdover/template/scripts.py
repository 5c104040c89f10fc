"""Scripts: function bodies with a top-level `return`, and `await` on slots."""

import ast
import warnings
from pathlib import PurePath
from types import CodeType

from holdover.model.errors import InputError

_LANGUAGES = {
    **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
}


def language_of(script: str | None) -> str:
    return _LANGUAGES.get(PurePath(script or "").suffix.lower(), "python")


def compile_body(
    code: str, filename: str, header: str = "async def script(context)", first_line: int = 1
) -> CodeType:
    """Compile a module that defines one function around the body, keeping its line numbers."""
    module = ast.parse(f"{header}: pass")
    function = module.body[0]
    assert isinstance(function, (ast.AsyncFunctionDef, ast.FunctionDef))
    body = ast.increment_lineno(ast.parse(code, filename), first_line - 1).body
    # Linters put these at the top of every file, and only a module may hold them.
    future = [s for s in body if isinstance(s, ast.ImportFrom) and s.module == "__future__"]
    function.body = [statement for statement in body if statement not in future] or function.body
    module.body[:0] = future
    return compile(module, filename, "exec", dont_inherit=True)


def check_syntax(code: str, filename: str) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile_body(code, filename)
    except SyntaxError as error:
        raise InputError(f"{filename}, line {error.lineno}: {error.msg}.", "Correct it.") from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError(f"{filename} cannot be compiled.", "Check that it is Python.") from None
