"""`ctx.secrets`: the secrets that a task was started with, and those that it obtains."""

from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from holdover.catalog import branches
from holdover.catalog import secrets as catalog
from holdover.db.driver import Transaction
from holdover.model import values
from holdover.model.errors import InputError, SecretError, StoreError
from holdover.ops import transactions
from holdover.ops.secrets import masking, secrets
from holdover.scrub.scrubber import Scrubber

if TYPE_CHECKING:
    from holdover.ops.tasks.active_task import ActiveTask
    from holdover.scrub.keys import Key


class TaskSecrets(MutableMapping[str, str]):
    """Assigning declares a secret. One that is replaced or deleted stays masked."""

    def __init__(self, task: "ActiveTask", declared: Mapping[str, str]) -> None:
        self.are_recorded = True
        """Not so in a sandbox or a test, where a key file would outlast the store."""
        self._task = task
        self._values = dict(declared)
        self._stored = set(declared.items())
        self._heard = 0

    @cached_property
    def scrubber(self) -> Scrubber:
        """These, and with the store's key the template's earlier ones. It keeps up with them."""
        session = self._task.session
        with session.db.read() as tx:
            earlier = masking.scrubber_for_input(tx, self._task.branch)
        return earlier.including([*self._stored, *session.own_secrets()])

    def __setitem__(self, name: str, value: str) -> None:
        task, secret = self._task, (values.check_secret_name(name), value)
        if not (isinstance(value, str) and value.strip()):
            raise InputError(
                f"The secret {name} is empty or not text, so it was not declared.",
                "Check where it came from.",
            )
        task.session.secrets_in_use.add(secret)
        self.scrubber.learn([secret])
        if secret not in self._stored:
            self._store(name, value)
        self._values[name] = value

    def _store(self, name: str, value: str) -> None:
        task = self._task
        if task.closed:
            raise task.over()
        recorded = [(name, value)] if self.are_recorded else []
        with task.session.db.read() as tx:
            secrets.seal_new(tx, task.branch, recorded)  # slow, so not under the write lock

        def work(tx: Transaction) -> None:
            branches.lock_family(tx, task.branch.template)
            task.require_active(tx)
            secrets.record(tx, task.branch, recorded)
            catalog.add_to_task(tx, task.id, name, self._key.seal(value))

        transactions.write(task.session, work)
        self._stored.add((name, value))

    def mask(self, error: BaseException) -> None:
        """Mask an error that is leaving the task. It may be that the store has failed."""
        try:
            scrubber = self.scrubber
        except StoreError:
            scrubber = Scrubber([*self._stored, *self._task.session.own_secrets()])
        if scrubber.secrets:
            from holdover.scrub import tracebacks

            tracebacks.mask(error, scrubber)

    def listen(self) -> None:
        """From now on, also mask what the task's other processes declare."""
        self.scrubber.news = self._news

    def stop_listening(self) -> None:
        if "scrubber" in vars(self):
            self.scrubber.catch_up()
            self.scrubber.news = None

    def _news(self) -> None:
        task = self._task
        with suppress(StoreError):  # then no other process can declare one either
            rows = task.session.db.reader(catalog.OF_TASK_AFTER)((task.id, self._heard))
            for number, name, sealed in rows:
                with suppress(SecretError):  # from before a resume, which changes the signature
                    secret = name, self._key.open(name, sealed)
                    task.session.secrets_in_use.add(secret)
                    self.scrubber.learn([secret])
                    self._stored.add(secret)
                self._heard = number

    @cached_property
    def _key(self) -> "Key":
        from holdover.scrub.keys import Key

        return Key(f"secrets of {self._task.signature}")  # the bare signature's hash is stored

    def __getitem__(self, name: str) -> str:
        return self._values[name]

    def __delitem__(self, name: str) -> None:
        del self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._values))  # another thread may add one

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr({name: f"[secret:{name}]" for name in self})
