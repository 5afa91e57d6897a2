import pytest


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    """A home folder of the tests' own, where the key is made."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(folder))
        patch.delenv("SSMIL_KEY_FILE", raising=False)
        yield folder
