"""`keys`: enrols and revokes cameras."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from protocol.errors import SparsecamError

app = Typer(
    help="Make the CURVE keys that a link needs off loopback. Run these on the cloud's machine.",
    no_args_is_help=True,
)

Camera = Annotated[str, Argument(help="The name that the edge gives with --camera.")]
CloudFile = Annotated[Path, Option("--keys", metavar="FILE", help="The cloud's key file.")]
DEFAULT_CLOUD_FILE = Path("cloud.keys")


@app.command()
def add(
    camera: Camera,
    out: Annotated[Path, Option(metavar="FILE", help="The new key file, to copy to the camera.")],
    cloud_file: CloudFile = DEFAULT_CLOUD_FILE,
) -> None:
    """Enrol a camera. The first one also creates the cloud's key file."""
    from protocol.link import Keys
    from protocol.messages import check_name

    check_name(camera, "camera name")
    cloud = Keys.read(cloud_file, of_cloud=True) if cloud_file.exists() else Keys.generate()
    if camera in cloud.cameras:
        raise SparsecamError(f"{camera!r} is enrolled already: revoke it first")
    if out.exists() or out.resolve() == cloud_file.resolve():
        raise SparsecamError(f"{out} is taken: name another file")
    keys = Keys.generate(cloud=cloud.public)
    keys.write(out)
    replace(cloud, cameras=cloud.cameras | {camera: keys.public}).write(cloud_file)
    print(f"Copy {out} to the camera for `edge --keys`; give {cloud_file} to `cloud --keys`.")


@app.command()
def revoke(camera: Camera, cloud_file: CloudFile = DEFAULT_CLOUD_FILE) -> None:
    """Shut a camera out. A running cloud notices at once."""
    from protocol.link import Keys

    cloud = Keys.read(cloud_file, of_cloud=True)
    if cloud.cameras.pop(camera, None) is None:
        raise SparsecamError(f"{camera!r} is not enrolled; these are: {sorted(cloud.cameras)}")
    cloud.write(cloud_file)
