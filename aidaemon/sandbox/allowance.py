"""Works out how much of the disk a job may take."""

from pathlib import Path
from typing import TYPE_CHECKING

from aidaemon.core.reserve import spare
from aidaemon.sandbox.job import MB, Job
from aidaemon.sandbox.plan import JobPlan

if TYPE_CHECKING:
    from aidaemon.config.schema import SandboxSettings

# What a job that starts with no room may add, since deleting can take a little too.
SLACK = 4 * MB


def allow(plan: JobPlan, job: Job, settings: "SandboxSettings") -> None:
    share, most = job.share, settings.max_folder_mb * MB
    own = {**{str(folder): name for folder, name in share.own.items()}, plan.scratch: "tmp"}
    sizes = dict.fromkeys(own, 0) | {str(folder): size for folder, size in share.sizes.items()}
    ceilings = [(name, [folder], most) for folder, name in own.items()]
    if share.total is not None:
        ceilings.append(("member", [*sizes], share.total))
    written = (Path(plan.cwd), Path(plan.scratch).parent, *share.own, *job.writable)
    plan.disks = [*{path.stat().st_dev: str(path) for path in written if path.exists()}.values()]
    plan.sizes, plan.ceilings, plan.reserves = sizes, [], share.reserves
    # The warden only looks now and then, while the kernel holds a file to its limit exactly.
    # With a limit of nothing, a job can still read and delete.
    limits = [(plan.file_bytes, "file")]
    limits += ((max(0, spare(disk, share.reserves)), "reserve") for disk in plan.disks)
    for name, folders, ceiling in ceilings:
        used = sum(sizes[folder] for folder in folders)
        limits.append((ceiling if used < ceiling else 0, name))
        plan.ceilings.append((name, folders, ceiling if used < ceiling else used + SLACK))
    plan.file_bytes, plan.file_limit = min(limits, key=lambda limit: limit[0])
    plan.slack = 0 if plan.file_bytes else SLACK
