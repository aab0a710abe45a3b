import base64
import json
import string
from urllib.parse import quote

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from evenhand.config.model import Model
from evenhand.config.secrets import api_key, check_holds_no_key, check_no_key_in, hide
from evenhand.core.errors import InputError, Outage
from support.calling import MODEL, real_run
from support.faults import status
from support.scripted import Scripted

KEY = "sk-planted/0123+456789="
KEYED = Model(**MODEL, api_key_env="PLANTED")


@pytest.fixture
def planted(monkeypatch, short_waits):
    monkeypatch.setenv("PLANTED", KEY)


def on(url, **keys):
    return {"model": {"base_url": url, "api_key_env": "PLANTED", **keys}}


@pytest.mark.parametrize(
    "text", ["PLANTED=a$b", "\ufeffPLANTED='a$b'\r\n", "# keys\nexport PLANTED=a$b # mine\n"]
)
def test_a_key_is_read_from_dot_env(tmp_path, text):
    (tmp_path / ".env").write_text(text, encoding="utf-8")
    assert api_key(KEYED, tmp_path) == "a$b"


def test_the_environment_comes_before_dot_env_unless_it_is_empty(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("PLANTED=filed", encoding="utf-8")
    for exported, expected in [(" exported\n", "exported"), ("", "filed")]:
        monkeypatch.setenv("PLANTED", exported)
        assert api_key(KEYED, tmp_path) == expected


def test_dot_env_is_looked_for_up_to_the_repo_and_no_further(tmp_path):
    (claim := tmp_path / "repo/reproductions/claim").mkdir(parents=True)
    (tmp_path / "repo/.dvc").mkdir()
    (tmp_path / ".env").write_text("PLANTED=outside", encoding="utf-8")
    with pytest.raises(InputError, match="needs a key in PLANTED"):
        api_key(KEYED, claim)
    (tmp_path / "repo/.env").write_text("PLANTED=inside", encoding="utf-8")
    assert api_key(KEYED, claim) == "inside"


@pytest.mark.parametrize(
    ("data", "said"),
    [("PLANTED=x".encode("utf-16"), "not UTF-8"), ("PLANTED=“sk-1”".encode(), "Copy the key")],
)
def test_a_mangled_dot_env_is_refused(tmp_path, data, said):
    (tmp_path / ".env").write_bytes(data)
    with pytest.raises(InputError, match=said):
        api_key(KEYED, tmp_path)


@given(st.text(string.ascii_letters + string.digits + "-_./+=:&", min_size=8, max_size=60))
def test_a_key_is_hidden_however_it_is_escaped(key):
    slashes = key.replace("/", "\\/")
    marks = "".join(char if char.isalnum() else f"\\u{ord(char):04X}" for char in key)
    for echo in (key, slashes, marks, quote(key), quote(key, safe=""), json.dumps(slashes)[1:-1]):
        assert hide(f'"bad {echo}"'.encode(), [key]) == b'"bad [key]"'


def test_a_dummy_key_mangles_no_text():
    assert hide(b"The box is EMPTY", ["EMPTY"]) == b"The box is EMPTY"


@pytest.mark.parametrize(
    "keys",
    [
        {"api_key_env": "sk-planted0123"},
        {"api_key_env": "AIzaplanted0123456789abcdefghijk"},
        {"base_url": "https://user:planted@model.invalid/v1"},
        {"base_url": "https://planted@model.invalid/v1"},
        {"base_url": ["http://model.invalid", "https://model.invalid/v1?api-key=planted"]},
        {"base_url": "planted"},
        {"base_url": "http://model.invalid:planted"},
    ],
)
def test_a_key_in_a_model_file_is_refused_and_not_repeated(keys):
    with pytest.raises(InputError, match=r"^model\.(base_url|api_key_env) ") as raised:
        check_holds_no_key(Model(**MODEL | keys), "model")
    assert "planted" not in str(raised.value)


def test_a_config_that_holds_a_secret_variable_s_value_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "abcdefgh1")
    monkeypatch.setenv("RELAY", "ijklmnop")
    monkeypatch.setenv("SORT_KEY", "sample_id")
    check_no_key_in("ijklmnop sample_id", [], tmp_path)
    with pytest.raises(InputError, match="value of SOME_TOKEN"):
        check_no_key_in("url: /abcdefgh1/v1", [], tmp_path)
    with pytest.raises(InputError, match="value of RELAY"):
        check_no_key_in("url: /ijklmnop/v1", ["RELAY"], tmp_path)


def test_a_key_goes_to_its_own_model_s_host_alone(tmp_path, planted):
    with Scripted(lambda call: "yes") as own, Scripted(lambda call: "yes") as other:
        real_run(tmp_path, 1, on(own.url), on(other.url, api_key_env=None))
    assert own.calls[0].headers["authorization"] == f"Bearer {KEY}"
    assert "planted" not in str(other.calls[0].headers)


@pytest.mark.parametrize("code", [301, 302, 307, 308])
def test_a_redirect_is_not_followed(tmp_path, planted, code):
    def script(call):
        return web.Response(status=code, headers={"location": f"{second.url}/landed?key={KEY}"})

    class Watched(dict):
        def __contains__(self, path):
            reached.append(path)

    reached = []
    with Scripted(lambda call: "yes") as second, Scripted(script) as first:
        second.pages = Watched()
        with pytest.raises(Outage, match=r"redirects to 127\.0\.0\.1") as raised:
            real_run(tmp_path, 1, on(first.url))
    assert not reached
    assert "planted" not in str(raised.value)


def test_an_echoed_key_reaches_no_completion(tmp_path, planted):
    def script(call):
        echo = f"{call.headers['authorization']} {call.path}"
        return status(400, echo) if call.text == "q0" else echo

    with Scripted(script) as server:
        failed, answered = real_run(tmp_path, 2, on(f"{server.url}/{{api_key}}?key={{api_key}}"))
    assert "planted" in server.calls[0].path
    assert answered.output == "Bearer [key] /[key]/chat/completions?key=[key]"
    assert failed.reason == f"HTTP 400: {answered.output}"


def test_a_key_as_a_url_s_password_is_sent_as_a_login_and_hidden_as_one(tmp_path, planted):
    with Scripted(lambda call: call.headers["authorization"]) as server:
        [got] = real_run(tmp_path, 1, on(server.url.replace("//", "//user:{api_key}@")))
    login = server.calls[0].headers["authorization"].removeprefix("Basic ")
    assert base64.b64decode(login).decode() == f"user:{KEY}"
    assert got.output == "Basic [key]"
