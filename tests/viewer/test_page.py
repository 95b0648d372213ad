"""The page, driven in real Chromium. The test serves the frames, so it can wait for each effect and read the player."""

import contextlib
import io
import shutil
import time

import numpy as np
import pytest
from PIL import Image

from mjquad.viewer.programme import Choice, Programme
from mjquad.viewer.studio import Page

FLAGS = [
    *("--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
WIDTH, HEIGHT = 720, 400
BAR = HEIGHT - 64  # the height of the middle of the controls


class Driver:
    """A slow browser samples its input once a frame, so each key and button is held until it has been seen."""

    def __init__(self, page, tab):
        from mujoco.studio.dear_imgui import dear_imgui

        self.page, self.tab, self.imgui = page, tab, dear_imgui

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

    def sees(self, colour):
        """Whether the scene, clear of the panels, has a patch that is mostly of one of red, green and blue."""
        self.frames(5)
        scene = np.array(Image.open(io.BytesIO(self.tab.screenshot())).convert("RGB"), int)[: BAR - 30, 310:]
        return (scene[..., colour] - scene[..., 2 - colour] > 130).sum() > 30


@pytest.fixture
def driver():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("no chromium is on PATH")
    from playwright.sync_api import sync_playwright

    programme = Programme(Choice("slung_load", ("swing_pid",)))
    # Short lists open below their boxes, where the test clicks; on this small page, long ones would move to fit.
    programme.tasks, programme.controllers = ["hover", "slung_load"], ["pid", "swing_pid"]
    with contextlib.closing(Page(programme.open(programme.choice), programme)) as page, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        tab = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        tab.set_default_timeout(120_000)
        yield Driver(page, tab)
        browser.close()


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
