"""Telling a local disk from one on the network, where SQLite's write-ahead log is not safe."""

from pathlib import Path

_SHARED = frozenset(
    {
        *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "afpfs", "webdav", "davfs"),
        *("beegfs", "ceph", "gfs2", "glusterfs", "gpfs", "lustre", "ocfs2", "panfs", "wekafs"),
        # A folder that a virtual machine shares with its host.
        *("9p", "drvfs", "prl_fs", "vboxsf", "virtiofs", "vmhgfs"),
        # Most of these are remote, such as sshfs and rclone.
        *("fuse", "macfuse", "osxfuse"),
    }
)


def is_local(file: Path) -> bool:
    """False too where there is no telling."""
    try:
        import psutil

        mounts = psutil.disk_partitions(all=True)
    except (ImportError, OSError):
        return False
    real = file.resolve()
    above = [mount for mount in mounts if real.is_relative_to(mount.mountpoint)]
    if not above:  # such as \\server\share
        return False
    # Of two on one folder, the later hides the earlier.
    mount = max(reversed(above), key=lambda mount: len(mount.mountpoint))
    return mount.fstype.partition(".")[0] not in _SHARED and "remote" not in mount.opts.split(",")
