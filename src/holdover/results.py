"""The types of what the methods of `holdover.open()` return, for annotations."""

from holdover.catalog.inventory import Inventory
from holdover.ops.branching import MergePlan
from holdover.ops.canvas import StorageNodeView, UnsavedChange
from holdover.ops.checking import Checkup, Damage
from holdover.ops.config import SettingView
from holdover.ops.copying import Copied
from holdover.ops.dataset_changes import DatasetChange
from holdover.ops.dataset_folders import FolderView
from holdover.ops.dataset_loading import Loaded
from holdover.ops.dataset_reading import Answer, ColumnView, Exported, Preview
from holdover.ops.info import Info
from holdover.ops.retention import Pruned
from holdover.ops.run_outcomes import RowChange, RunOutcome
from holdover.ops.run_reports import NodeView, NoteView, ReportView
from holdover.ops.secrets import SecretView
from holdover.ops.tasks import Dropped, StartedTask
from holdover.ops.templates import TemplateView
from holdover.ops.tokens import NewToken, TokenView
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
