import pytest

from slopewise.zoo import hub

huggingface_hub = pytest.importorskip("huggingface_hub", reason="the hub extra is not installed")


@pytest.fixture
def failing_hub(monkeypatch, tmp_path):
    """Its cache is laid out as the hub's own, and every download fails."""

    def refuse(*_):
        raise RuntimeError("429 Too Many Requests\nmore detail")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    folder = tmp_path / "models--some--model"
    for name, text in {"refs/main": "abc", "snapshots/abc/config.json": "{}", ".no_exist/abc/modules.json": ""}.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    return folder


def test_the_cache_answers_when_the_hub_fails(failing_hub):
    assert hub.find("some/model", "config.json") == failing_hub / "snapshots" / "abc" / "config.json"
    assert hub.find("some/model", "modules.json") is None


def test_a_file_that_is_not_in_the_cache_gets_the_hubs_reason(failing_hub):
    with pytest.raises(OSError, match=r"could not be downloaded from Hugging Face: 429 Too Many Requests$"):
        hub.find("some/model", hub.WEIGHTS)
