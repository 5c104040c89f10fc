"""The types of what the methods of `holdover.open()` return, for annotations."""

from holdover.catalog.transfer import Inventory
from holdover.ops.access.tokens import NewToken, TokenView
from holdover.ops.admin.checking import Checkup, Damage
from holdover.ops.admin.copying import Copied
from holdover.ops.admin.info import Info
from holdover.ops.config import SettingView
from holdover.ops.datasets.changing import DatasetChange
from holdover.ops.datasets.folders import FolderView
from holdover.ops.datasets.loading import Loaded
from holdover.ops.datasets.viewing import Answer, ColumnView, Exported, Preview
from holdover.ops.runs.run_outcomes import RowChange, RunOutcome
from holdover.ops.runs.run_reports import NodeView, NoteView, ReportView
from holdover.ops.secrets.secrets import SecretView
from holdover.ops.tasks.retention import Pruned
from holdover.ops.tasks.tasks import Dropped, StartedTask
from holdover.ops.templates.branching import MergePlan
from holdover.ops.templates.storage_nodes import StorageNodeView, UnsavedChange
from holdover.ops.templates.templates import TemplateView
from holdover.ops.views import (
    BoxView,
    BranchView,
    ChangeView,
    DatasetCard,
    Deletion,
    EditView,
    Listing,
    MessageView,
    Outcome,
    Plan,
    SlotView,
    Step,
    TaskDetails,
    TaskView,
    ValueView,
)

__all__ = [
    "Answer",
    "BoxView",
    "BranchView",
    "ChangeView",
    "Checkup",
    "ColumnView",
    "Copied",
    "Damage",
    "DatasetCard",
    "DatasetChange",
    "Deletion",
    "Dropped",
    "EditView",
    "Exported",
    "FolderView",
    "Info",
    "Inventory",
    "Listing",
    "Loaded",
    "MergePlan",
    "MessageView",
    "NewToken",
    "NodeView",
    "NoteView",
    "Outcome",
    "Plan",
    "Preview",
    "Pruned",
    "ReportView",
    "RowChange",
    "RunOutcome",
    "SecretView",
    "SettingView",
    "SlotView",
    "StartedTask",
    "Step",
    "StorageNodeView",
    "TaskDetails",
    "TaskView",
    "TemplateView",
    "TokenView",
    "UnsavedChange",
    "ValueView",
]
