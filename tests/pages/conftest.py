import pytest

from tests.pages import browsers


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    is_chromium = request.param == "chromium"
    folder = tmp_path_factory.mktemp("browser")
    with browsers.chromium() if is_chromium else browsers.firefox(folder) as opened:
        yield opened
