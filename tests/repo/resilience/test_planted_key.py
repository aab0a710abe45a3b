import pytest

from support.faults import status
from support.marks import slow
from support.scripted import Scripted
from support.sums import name_of, sums_study

KEY = "sk-planted-4f9a8b7c6d5e"


def holders(project):
    files = (path for path in project.root.rglob("*") if path.is_file())
    return [path.name for path in files if KEY.encode() in path.read_bytes()]


def test_a_key_that_the_server_echoes_is_in_no_file_and_no_output(project):
    def echo(call):
        return f"{call.headers['authorization']} at {call.path}"

    def script(call):
        n = name_of(call)[1]
        if refusing and n > 10:
            return status(401, f"Incorrect key: {echo(call)}")
        return status(400 if n == 1 else 500, echo(call)) if n in (1, 5) else echo(call)

    project.write(".env", f"PLANTED={KEY}\n")
    with Scripted(script) as server:
        url = f"{server.url}/{{api_key}}/v1?key={{api_key}}"
        run = sums_study(project, server, 20, api_key_env="PLANTED", base_url=url)
        refusing = True
        failed = project.evenhand(*run).exits(3)
        assert holders(project) == [".env"]
        refusing = False
        passed = project.evenhand(*run).exits(0, 1, 2)
    unreachable = project.evenhand(*run, "--fresh").exits(3)
    assert KEY in server.calls[0].path
    assert "Incorrect key: Bearer [key]" in failed.text
    assert "Bearer [key]" in project.results("zero-shot")[5]["reason"]
    assert KEY not in failed.text + passed.text + unreachable.text
    assert holders(project) == [".env"]


@pytest.mark.parametrize(
    ("command", "model"),
    [
        ("evenhand run model=keyed", {"base_url": "http://127.0.0.1:1/${oc.env:PLANTED_KEY}/v1"}),
        slow("evenhand run model=keyed", {"api_key_env": "${oc.env:PLANTED_KEY}"}),
        slow("dvc exp run -S model=keyed", {"extra_body": {"user": "${oc.env:PLANTED_KEY}"}}),
    ],
)
def test_a_key_that_the_config_pulls_in_is_refused_before_it_is_written(project, command, model):
    project.env["PLANTED_KEY"] = KEY
    with Scripted(lambda call: "yes") as server:
        project.add_model("keyed", server, **model)
        if command.startswith("dvc"):
            project.commit()
        ran = project.call(*command.split())
    assert ran.code
    assert "api_key_env" in ran.text
    assert KEY not in ran.text
    assert not holders(project)
