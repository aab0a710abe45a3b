from pathlib import Path

import pytest
from omegaconf import OmegaConf
from pydantic import ValidationError

from evenhand.config.model import Model
from evenhand.providers import provider_for
from support.wire import build

FILES = sorted((Path(__file__).parents[2] / "conf" / "model").glob("*.yaml"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_each_example_has_an_address_and_builds_a_request(path):
    model = Model(**OmegaConf.to_container(OmegaConf.load(path)))
    if model.provider == "recorded":
        assert model.outputs
        return
    assert model.base_url or provider_for(model).base_url(model)
    assert provider_for(model).sent(model, build(model).body).texts == ("Hello",)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ignores": ["temprature"]}, 'Did you mean "temperature"'),
        ({"extra_body": {"stream": True}}, "evenhand decides stream"),
    ],
)
def test_a_model_file_that_would_mislead_is_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        Model(provider="openai", id="m", **keys)
