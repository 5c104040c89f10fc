"""The store as a schema on a server: reaching it, and saying what is wrong with it."""

import os
import re

import psycopg
from psycopg import conninfo, errors
from psycopg.abc import ConnDict
from psycopg.types.numeric import Int8BinaryDumper, IntLoader

from holdover.db.driver import BUSY_SECONDS, Row, busy, disk_full
from holdover.model.errors import DamagedError, HoldoverError, InputError, StoreError

_Connection = psycopg.Connection[Row]
Cursor = psycopg.RawCursor[Row]

DEFAULT_SCHEMA = "holdover"
_QUIET_SECONDS, _PROBE_SECONDS, _PROBES = 10, 5, 3
SILENCE_SECONDS = _QUIET_SECONDS + _PROBE_SECONDS * _PROBES
"""How long either end waits for a machine that has vanished."""

_KEEPALIVES = {
    "keepalives_idle": _QUIET_SECONDS,
    "keepalives_interval": _PROBE_SECONDS,
    "keepalives_count": _PROBES,
    "tcp_user_timeout": SILENCE_SECONDS * 1000,
}
# The URL may say otherwise. On a standby, reads would be stale and every task would look dead.
_CONNECTION_DEFAULTS: ConnDict = {
    **_KEEPALIVES,
    "fallback_application_name": "holdover",
    "target_session_attrs": "primary",
}
# Set in the session, so that no default of the server, database or role can weaken them.
_SETTINGS = {
    **{"tcp_" + name.removeprefix("tcp_"): value for name, value in _KEEPALIVES.items()},
    "default_transaction_isolation": "read committed",
    "lock_timeout": f"{BUSY_SECONDS}s",
    "statement_timeout": 0,
    # A task's lease is an idle session, and a backup keeps its snapshot while files are copied.
    "idle_session_timeout": 0,
    "idle_in_transaction_session_timeout": 0,
    "transaction_timeout": 0,
    "jit": "off",
}
_APPLY_SETTINGS = """
    SELECT set_config(name, value, false) FROM unnest($1::text[], $2::text[]) AS _(name, value)
    WHERE current_setting(name, true) IS NOT NULL
    UNION ALL SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') <> 'remote_apply'
"""
_SCHEMA_OPTION = re.compile(r"(?<=[?&])schema=([^&]*)&?")


class PostgresServer:
    """What a URL names. `label` is that URL as it may be shown."""

    def __init__(self, url: str, label: str) -> None:
        self.label = label
        named = _SCHEMA_OPTION.findall(url) or [DEFAULT_SCHEMA]
        self.schema: str = named[-1]
        if not re.fullmatch(r"(?!pg_)[a-z_][a-z0-9_]{0,62}", self.schema):
            raise InputError(
                f"The schema in {self.label} cannot hold a store.",
                "Name it with up to 63 small letters, digits and _, starting with a letter.",
            )
        try:
            given = conninfo.conninfo_to_dict(_SCHEMA_OPTION.sub("", url).rstrip("?&"))
        except (psycopg.Error, UnicodeError):
            # libpq's own message quotes the part that it dislikes, which may be the password.
            raise InputError(
                "The store's URL is not one that PostgreSQL takes.",
                "Check the names of its options, and write % as %25 and & as %26.",
            ) from None
        timeout: ConnDict = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 10)}
        options = {**_CONNECTION_DEFAULTS, **timeout, **given, "client_encoding": "utf8"}
        self._conninfo = conninfo.make_conninfo("", **options)
        self._is_vetted = False

    def connect(self) -> Cursor:
        connection = self._open()
        try:
            if not self._is_vetted:
                self._require_unicode(connection)
                self._require_own_session(connection)
                self._is_vetted = True
            # One type for every integer, or each size of id would prepare the query again.
            connection.adapters.register_dumper(int, Int8BinaryDumper)
            connection.adapters.register_loader("numeric", IntLoader)  # what `sum` gives
            settings = {**_SETTINGS, "search_path": f'"{self.schema}"'}
            cursor = psycopg.RawCursor(connection)
            return cursor.execute(_APPLY_SETTINGS, (list(settings), [*map(str, settings.values())]))
        except BaseException:
            connection.close()
            raise

    def explain(self, error: Exception, *, lost: bool = False) -> HoldoverError:
        reason = _first_line(error)
        if lost:
            return StoreError(
                f"The connection to the store {self.label} was lost ({reason}).",
                "A write that was under way may or may not have landed. Try again.",
            )
        match error:
            case errors.LockNotAvailable():
                return busy(self.label)
            case errors.DiskFull():
                return disk_full(self.label)
            case errors.InsufficientPrivilege() | errors.ReadOnlySqlTransaction():
                return StoreError(
                    f"Cannot use the store {self.label}: {reason}.",
                    f"Connect as the role that owns the schema {self.schema}, or may create it.",
                )
            case errors.DuplicateTable():
                return StoreError(
                    f"The schema of {self.label} is in use by something else: {reason}.",
                    "It was left as it is. Name another with ?schema=NAME in the URL.",
                )
            case (
                errors.UndefinedTable()
                | errors.UndefinedColumn()
                | errors.DataCorrupted()
                | errors.IndexCorrupted()
            ):
                return DamagedError(
                    f"The store {self.label} is damaged ({reason}).",
                    "Restore it from a backup.",
                )
        return StoreError(f"Cannot use the store {self.label}: {reason}.", "See the server's log.")

    def _open(self) -> _Connection:
        try:
            return psycopg.connect(self._conninfo, autocommit=True)
        except (psycopg.Error, UnicodeError) as error:
            reason = _first_line(error).rpartition("failed: ")[2].removeprefix("FATAL: ")
        remedy = "Check the URL, and that the server is running and lets this machine in."
        if re.match("database .* does not exist", reason):
            remedy = "Holdover makes its tables but not the database. Make that with `createdb`."
        elif "password" in reason:
            remedy = "Give the right password in PGPASSWORD, ~/.pgpass or the URL."
        raise StoreError(f"Cannot reach the store {self.label}: {reason}.", remedy)

    def _require_unicode(self, connection: _Connection) -> None:
        encoding = connection.info.parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StoreError(
                f"The database of {self.label} is in {encoding}, which cannot hold every value.",
                "Make one with `createdb --encoding UTF8 --template template0`.",
            )

    def _require_own_session(self, connection: _Connection) -> None:
        """Leases and settings belong to a session, which some poolers pass between clients."""
        ours = _backend(connection)
        if ours == connection.info.backend_pid:  # a pooler makes up a pid of its own
            return
        # One that deals its sessions in turn shows at once. One that reuses the last shows when
        # another client keeps a session busy.
        is_shared = _backend(connection) != ours
        with self._open() as other, other.transaction():
            is_shared = is_shared or _backend(other) == ours or _backend(connection) != ours
        if is_shared:
            raise StoreError(
                f"{self.label} is a pooler that shares sessions, so tasks could not hold locks.",
                "Connect to the server directly, or through a pool in session mode.",
            )


def _backend(connection: _Connection) -> int:
    return int(connection.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])


def _first_line(error: Exception) -> str:
    """Later lines quote the query and its values."""
    return " ".join(str(error).partition("\n")[0].split()).rstrip(".")
