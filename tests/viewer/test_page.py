"""The page, driven in real Chromium. The test serves the frames, so it can wait for each effect and read the player."""

import contextlib
import functools
import http.server
import io
import shutil
import threading
import time

import numpy as np
import pytest
from PIL import Image

from mjquad.viewer.session import Choice, Session
from mjquad.viewer.studio import Page

FLAGS = [
    *("--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
WIDTH, HEIGHT = 720, 400
BAR = HEIGHT - 64  # the height of the middle of the controls


class Driver:
    """A slow browser samples its input once a frame, so each key and button is held until it has been seen."""

    def __init__(self, page, browser):
        from mujoco.studio.dear_imgui import dear_imgui

        self.page, self.imgui = page, dear_imgui
        self.tab = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        self.tab.set_default_timeout(120_000)

    def until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "the page did not respond"
            self.page.frame()

    def frames(self, count):
        for _ in range(count):
            self.page.frame()

    def key(self, name, down):
        key = getattr(self.imgui.Key, name, None)
        (self.tab.keyboard.down if down else self.tab.keyboard.up)(name)
        self.until(lambda: (self.imgui.GetIO().KeyCtrl if name == "Control" else self.imgui.IsKeyDown(key)) == down)

    def press(self, name):
        self.key(name, True)
        self.key(name, False)

    def move(self, x, y):
        self.tab.mouse.move(x, y)
        self.until(lambda: (self.imgui.GetIO().MousePos.x, self.imgui.GetIO().MousePos.y) == (x, y))

    def button(self, down):
        (self.tab.mouse.down if down else self.tab.mouse.up)()
        self.until(lambda: self.imgui.IsAnyMouseDown() == down)

    def click(self, x, y):
        self.move(x, y)
        self.button(True)
        self.button(False)
        self.frames(3)

    def open(self):
        self.tab.goto(self.page.address)
        self.until(lambda: self.tab.evaluate("currentModelCrc"))  # Studio's page has loaded the model

    def has_controls(self, x):
        """Whether the viewer sees this tab's mouse at `x`."""
        self.tab.mouse.move(x, 150 + time.monotonic_ns() % 50)
        self.frames(5)
        return self.imgui.GetIO().MousePos.x == x

    def pixels(self):
        self.frames(5)
        return np.array(Image.open(io.BytesIO(self.tab.screenshot())).convert("RGB"), int)

    def shows_an_error(self):
        """Whether the card at the top left has red text."""
        card = self.pixels()[100:200, 20:290]
        return (card[..., 0] - card[..., 1] > 80).sum() > 200

    def sees(self, colour):
        """Whether the scene, clear of the panels, has a patch that is mostly of one of red, green and blue."""
        scene = self.pixels()[: BAR - 30, 310:]
        return (scene[..., colour] - scene[..., 2 - colour] > 130).sum() > 30


@pytest.fixture
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("no chromium is on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def driver(browser):
    session = Session(Choice("slung_load", ("swing_pid",)))
    # Short lists open below their boxes, where the test clicks; on this small page, long ones would move to fit.
    session.tasks, session.controllers = ["hover", "slung_load"], ["pid", "swing_pid"]
    with contextlib.closing(Page(session.start(), session)) as page:
        yield Driver(page, browser)


def test_a_visit(driver):
    page, player = driver.page, driver.page.player
    driver.frames(20)
    assert player.time == 0.0  # nobody is watching yet
    driver.tab.goto(page.address)
    driver.until(lambda: player.time > 0.2)

    driver.press("Space")
    paused_at = player.time
    driver.until(lambda: driver.sees(2))  # the blue rotors and load
    assert player.paused and player.time == paused_at and not driver.sees(0)

    driver.press("Minus")
    assert player.speed == 0.5
    driver.click(300, BAR)  # on the time line
    assert player.time > 10.0
    driver.click(78, BAR)  # reset
    assert player.time == 0.0
    driver.click(40, BAR)  # play
    assert not player.paused

    driver.move(WIDTH // 2, 270)  # at the load
    driver.key("Control", True)
    driver.button(True)
    driver.move(WIDTH // 2 + 40, 270)
    assert player.push.body == "payload"
    rightwards = np.array([np.sin(np.radians(115)), -np.cos(np.radians(115))])
    driver.until(lambda: player.tracks[0].run.signals["swing"][-1] @ rightwards > 0.15)
    driver.button(False)
    driver.key("Control", False)
    assert player.push is None and player.tracks[0].pushed

    driver.click(100, 59)  # the controllers
    driver.click(36, 88)  # the box of the first, to compare
    assert page.player.names == ["swing_pid", "pid"]
    driver.until(lambda: driver.sees(0))  # an orange vehicle has joined
    driver.click(600, 150)
    driver.click(100, 33)  # the tasks
    driver.click(100, 60)
    assert page.player.task.name == "hover"
    driver.until(lambda: page.player.time > 0.0)


def test_an_error_is_shown_and_mended_and_any_seed_is_typed(browser, tmp_path):
    mine, source = tmp_path / "mine.py", "class Mine:\n  def __init__(self, _): pass\n  def __call__(self, _): {}\n"
    mine.write_text(source.format(r"raise ValueError('%s%n ## \ud800')"))
    session = Session(Choice("hover", (f"{mine}:Mine", "pid"), seed=3_000_000_000))
    with contextlib.closing(Page(session.start(), session)) as page:
        driver = Driver(page, browser)
        driver.open()
        driver.until(lambda: page.player.time > 0.2)
        driver.until(driver.shows_an_error)
        driver.press("Space")
        mine.write_text(source.format("return [0] * 4"))
        driver.press("Backspace")
        driver.until(lambda: not driver.shows_an_error())
        page.player.seek(0.1, wait=True)
        assert page.player.tracks[0].head == 10

        for typed in (2**62 - 1, 2**62):  # the second is refused
            driver.click(100, 85)
            driver.tab.keyboard.type(str(typed))
            driver.press("Enter")
            driver.frames(3)
            assert page.player.tracks[0].run.seed == 2**62 - 1
        driver.click(222, 85)  # the button for the seed before
        assert page.player.tracks[0].run.seed == 2**62 - 2


def test_a_second_tab_shows_the_flight_and_takes_over_from_the_first(driver, browser):
    player, second = driver.page.player, Driver(driver.page, browser)
    player.seek(20.0, wait=True)  # far from the origin
    player.paused = True
    driver.tab.set_viewport_size({"width": 120, "height": 220})  # quicker to draw
    driver.open()
    driver.until(lambda: driver.has_controls(50))
    second.open()
    second.until(lambda: second.sees(2))
    assert not second.has_controls(600)
    driver.tab.close()
    second.until(lambda: second.has_controls(600))
    second.press("Space")
    second.until(lambda: player.time > 20.1)


def test_a_page_from_another_origin_can_neither_connect_nor_frame(driver, tmp_path):
    address, tab = driver.page.address, driver.tab
    (tmp_path / "index.html").write_text(f'<iframe src="{address}"></iframe>')
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        tab.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
    assert tab.frames[1].url.startswith("chrome-error:")
    opens = "url => new Promise(say => { const s = new WebSocket(url); s.onopen = s.onerror = e => say(e.type) })"
    assert tab.evaluate(opens, address.replace("http", "ws") + "state") == "error"
    assert tab.evaluate("url => fetch(url).then(() => 'read', () => 'refused')", address + "model") == "refused"
