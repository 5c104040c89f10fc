"""The card of a dataset: its settings and size, which the catalog alone can tell."""

from holdover.catalog import branches, datasets, nodes
from holdover.db.driver import Transaction
from holdover.model.records import Branch
from holdover.ops import views
from holdover.ops.secrets import masking
from holdover.ops.views import DatasetCard
from holdover.scrub.scrubber import Scrubber
from holdover.template.definition import DATA_STORAGE


def of(
    tx: Transaction, branch: Branch, scrubber: Scrubber, only: str | None = None
) -> list[DatasetCard]:
    defined = branches.definition(tx, branch)["nodes"]
    stored = datasets.totals(tx, branch)
    is_blind = masking.lacks_key(tx, branch)
    return [
        {
            "address": str(branch.address._replace(node=name)),
            "mode": defined.get(name, {}).get("mode", "append"),
            "keys": [
                scrubber.text("…" if is_blind else key)
                for key in defined.get(name, {}).get("keys", [])
            ],
            "rows": (totals := stored.get(name, datasets.Totals())).rows,
            "bytes": totals.bytes,
            "updated_at": views.optional_timestamp(totals.updated_at),
        }
        for name, node in nodes.of(tx, branch).items()
        if node.kind == DATA_STORAGE and only in (None, name)
    ]
