"""The server's page, in Debian's chromium. The browser can reach the tests' own servers and nothing else."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from serving import Server, eventually, pipe_feed
from signals import RATE

webdriver = pytest.importorskip("selenium.webdriver")
pytest.importorskip("aiohttp")
pytest.importorskip("prometheus_client")

MARKUP = '<img src=x onerror="document.title=1">&amp;'


class Page:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", selector)

    def click(self, selector):
        def find():
            return [each for each in self.driver.find_elements("css selector", selector) if each.is_displayed()]

        eventually(find)[0].click()

    def type(self, selector, text):
        field = self.driver.find_element("css selector", selector)
        eventually(field.is_displayed)
        field.clear()
        field.send_keys(text + "\n")


@pytest.fixture(scope="module")
def page():
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("needs chromium and its driver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for option in ("headless", "no-sandbox", "disable-dev-shm-usage", "no-proxy-server", "window-size=1400,900"):
        options.add_argument(f"--{option}")
    options.add_argument("--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as driver:
        driver.set_page_load_timeout(60)
        yield Page(driver)


def test_an_engineer_names_a_voice_sees_an_alarm_and_sees_the_server_go(page, tmp_path, bulletin):
    with Server(tmp_path) as server:
        server.write(pipe_feed("one", f"title = '{MARKUP}'"))
        server.start().play("one", bulletin)
        page.driver.get(f"http://127.0.0.1:{server.port}/")
        eventually(lambda: len(page.texts(".lane .unnamed")) == 3)
        page.click(".lane .unnamed")
        assert eventually(lambda: page.run("return document.querySelector('#clip').duration")) == pytest.approx(
            4, abs=0.01
        )
        page.type("#name", MARKUP)
        eventually(lambda: MARKUP in page.texts(".lane button") and MARKUP in page.texts(".today .name"))
        assert page.texts(".feed h2 a") == [MARKUP]
        assert len(page.texts("img")) == 1  # the logo

        page.click(".lane .unnamed")  # who is someone else
        page.type("#name", MARKUP)
        eventually(lambda: page.texts("#save") == ["Save anyway"])
        page.click("#save")
        eventually(lambda: len(page.texts(".lane .unnamed")) == 1)

        page.click("#open-speakers")
        page.click("#named button")
        page.type("#new-name", "Anna")
        eventually(lambda: page.texts("#named .name") == ["Anna"])
        page.click("#named button")
        page.click("#forget")
        assert server.get("/api/speakers")["speakers"]
        page.click("#forget")
        eventually(lambda: page.texts("#named .name") == [] and "unknown" in page.texts(".lane button"))
        page.click("#speakers .close")

        server.play("one", np.zeros(12 * RATE))
        eventually(lambda: page.texts("#alarms strong") == page.texts(".who button") == ["Dead air"])
        page.click("#open-log")
        eventually(lambda: page.texts("#log-list strong") == ["Dead air"])
        page.click("#log .close")
        metrics = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        assert page.run("return document.documentElement.scrollWidth") <= 360
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        assert ["409" in line["message"] for line in page.driver.get_log("browser")] == [True]

        server.stop()
        eventually(lambda: page.texts("#health")[0].startswith("No answer from the server since"))


def test_the_page_asks_for_the_token(page, tmp_path):
    with Server(tmp_path) as server:
        server.write('token = "0123456789abcdef"\n' + pipe_feed("one"))
        page.driver.get(f"http://box.test:{server.start().port}/")
        page.type("#token", "wrong")
        eventually(lambda: "did not accept" in page.texts("#login .error")[0])
        page.type("#token", "0123456789abcdef")
        eventually(lambda: page.texts(".feed h2 a") == ["one"])


def test_the_demo_fills_the_page_and_another_site_gets_none_of_it(page, tmp_path):
    (tmp_path / "site").mkdir()
    other = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    with Server(tmp_path) as server, other:
        own = f"http://127.0.0.1:{server.start('--demo', '--listen', '127.0.0.1:0').port}"
        page.driver.get(own)
        eventually(
            lambda: len(page.texts(".feed")) == 4 and page.texts("path.alarm") and len(page.texts("path.turn")) > 8
        )
        assert "Presenter" in page.texts(".lane button")

        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.driver.get(f"http://other.test:{other.server_port}/")
        attempts = """
            const forget = { method: "POST", body: '{"name": "Presenter"}' }, url = `${arguments[0]}/api/speakers`;
            return Promise.allSettled([
                fetch(url),
                fetch(`${url}/forget`, { ...forget, headers: { "Content-Type": "application/json" } }),
                fetch(`${url}/forget`, { ...forget, mode: "no-cors" }),
            ]).then((results) => results.map((result) => result.status))"""
        assert page.run(attempts, own) == ["rejected"] * 3
        other.shutdown()
        page.driver.get(f"http://rebound.test:{server.port}/api/speakers")
        assert "answers only as localhost" in page.texts("body")[0]
        assert len(server.get("/api/speakers")["speakers"]) == 2
        assert server.stop() == 0
