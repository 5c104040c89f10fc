"""A PostgreSQL cluster of our own, on loopback, for the tests and the benchmark."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

# Waits for its input to close, which happens however this process ends, and then cleans up.
JANITOR = 'read _; "$0/pg_ctl" stop --pgdata data --mode immediate; cd /; rm -rf "$1"'


def find_programs():
    """The folder of the newest installed server's programs, or None."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: -float(p.parent.name))
    path = os.pathsep.join([os.environ.get("PATH", ""), *map(str, debian)])
    initdb = shutil.which("initdb", path=path) if os.name == "posix" else None
    return Path(initdb).resolve().parent if initdb else None


class Cluster:
    """Has the database `holdover`, owned by an ordinary role of that name, and the role `admin`."""

    def __init__(self, parent=None, **settings):
        self.password = os.urandom(12).hex()
        self._programs = find_programs()
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "''"}
        self._settings |= {"shared_buffers": "32MB", **settings}
        self.folder = Path(tempfile.mkdtemp(prefix="holdover-postgres-", dir=parent))
        self._as_owner = {"cwd": self.folder, "start_new_session": True, "text": True}
        if os.geteuid() == 0:  # the server refuses to run as root
            shutil.chown(self.folder, "nobody")
            self._as_owner |= {"user": "nobody", "group": 65534, "extra_groups": []}

    def __enter__(self):
        self._janitor = subprocess.Popen(
            ["sh", "-c", JANITOR, self._programs, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **self._as_owner,
        )
        try:
            self._make()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_error):
        self._janitor.communicate("\n")

    def url(self, schema=None, *, user="holdover", database="holdover"):
        """It has no password; that goes in PGPASSWORD."""
        option = f"?schema={schema}" if schema else ""
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}{option}"

    def connect(self, user="admin", database="holdover"):
        import psycopg

        url = self.url(user=user, database=database)
        return psycopg.connect(url, password=self.password, autocommit=True)

    def start(self):
        settings = {**self._settings, "port": self.port}
        options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        self._run("pg_ctl", "start", "--pgdata", "data", "--log", "log", "-o", options)

    def crash(self):
        """Stop at once, with nothing flushed and no client warned."""
        self._run("pg_ctl", "stop", "--pgdata", "data", "--mode", "immediate")

    def _make(self):
        (self.folder / "password").write_text(self.password)
        (self.folder / "password").chmod(0o644)
        self._run(
            "initdb", "data", "--username=admin", "--pwfile=password", "--no-sync",
            "--auth=md5", "--encoding=UTF8", "--locale=C",  # SCRAM is slow by design
        )  # fmt: skip
        for attempts_left in reversed(range(3)):  # another process may take the port first
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self.port = probe.getsockname()[1]
            try:
                self.start()
                break
            except RuntimeError:
                if not attempts_left:
                    raise
        with self.connect(database="postgres") as admin:
            admin.execute(f"CREATE ROLE holdover LOGIN PASSWORD '{self.password}'")
            admin.execute(f"CREATE DATABASE holdover OWNER holdover {_usual_order(admin)}")

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        done = subprocess.run(command, capture_output=True, check=False, **self._as_owner)
        if done.returncode:
            log = self.folder / "log"
            raise RuntimeError(f"{program}: {done.stderr}{log.read_text() if log.exists() else ''}")


def _usual_order(admin):
    """Most databases sort text as a dictionary does, unlike SQLite, so this one should too."""
    has_icu = admin.execute("SELECT 1 FROM pg_collation WHERE collname = 'en-x-icu'").fetchall()
    if has_icu and admin.info.server_version >= 150000:
        return "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'"
    return ""
