"""`dvc push` here, and `dvc pull` in a clone elsewhere."""

from contextlib import contextmanager

import pytest

from support.marks import slow
from support.project import Project
from support.servers import free_port, program, serving
from support.studies import new_calls


@contextmanager
def folder_remote(study, folder):
    study.call("dvc", "remote", "add", "-d", "shared", folder).exits(0)
    yield


@contextmanager
def s3_remote(study, folder):
    folder.mkdir()
    ports = {}
    for part in ("master", "volume", "filer", "s3"):
        ports |= {f"{part}.port": free_port(), f"{part}.port.grpc": free_port()}
    command = [
        program("weed"),
        "server",
        "-s3",
        f"-dir={folder}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
    ]
    command += [
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
        "-master.volumeSizeLimitMB=16",
        "-volume.preStopSeconds=0",
    ]
    command += [f"-{name}={port}" for name, port in ports.items()]
    url = f"http://127.0.0.1:{ports['s3.port']}"
    study.env |= {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"}
    # Without this, the AWS library may ask a cloud's metadata service for settings.
    study.env |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1"}
    with serving(command, url, folder / "weed.log", study.env):
        made = "import s3fs, sys; s3fs.S3FileSystem(endpoint_url=sys.argv[1]).mkdir('studies')"
        study.call("python", "-c", made, url).exits(0)
        study.call("dvc", "remote", "add", "-d", "shared", "s3://studies/one").exits(0)
        study.call("dvc", "remote", "modify", "shared", "endpointurl", url).exits(0)
        yield


@pytest.mark.parametrize("remote", [folder_remote, slow(s3_remote)])
def test_a_clone_pulls_the_same_report_with_no_model_call(here, study, server, tmp_path, remote):
    here("run").exits(0)
    with remote(study, tmp_path / "remote"):
        study.commit()
        study.call("dvc", "push").exits(0)
        new_calls(server)
        elsewhere = tmp_path / "Études à 北京"
        study.call("git", "clone", "-q", "-c", "core.autocrlf=true", ".", elsewhere).exits(0)
        clone = Project(elsewhere)
        clone.env = study.env
        clone.call("dvc", "pull").exits(0)
    assert "few-shot: 0 calls" in clone.evenhand("plan").exits(0).text
    clone.evenhand("run").exits(0)
    assert clone.call("git", "status", "--porcelain").text == ""
    assert clone.read("out/report/report.html") == study.read("out/report/report.html")
    assert server.calls == []


def test_files_with_windows_line_ends_freeze_to_the_same_hashes(here, study, server):
    here("run").exits(0)
    protocol = study.read("out/protocol.json")
    for path in (*study.root.glob("conf/**/*.*"), study.root / "data/samples.jsonl"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    here("run").exits(0)
    assert study.read("out/protocol.json") == protocol
    assert len(server.calls) == 60
