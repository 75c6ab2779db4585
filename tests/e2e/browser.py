"""Headless Chromium, driven as a user would: by what things are called."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from weir_server import wait_until

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage""".split()
# No name resolves, so that the browser itself reaches for nothing.
FLAGS.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")

FIND = """
    const [selector, name] = arguments;
    const nameOf = (each) => each.ariaLabel ?? each.labels?.[0]?.textContent ?? each.textContent;
    return [...document.querySelectorAll(selector)].find(
        (each) => each.checkVisibility() && (nameOf(each) === name || each.title === name));
"""
ROWS = """
    const rows = document.querySelectorAll(`.grid[aria-label="${arguments[0]}"] tbody tr`);
    return [...rows].map((row) => [...row.cells].map((cell) => cell.textContent));
"""
# Of WCAG 2: the luminance of a colour, and 4.5 as the least contrast for text.
COLOURS = """
    const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (layers) => {
        for (pen.fillStyle of ["white", ...layers]) pen.fillRect(0, 0, 1, 1);
        const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) =>
            byte <= 10 ? byte / 3294.6 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
    };
    const behind = (each) =>
        each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : [];
"""
FAINT = """
    const hasText = (each) => [...each.childNodes].some((node) => node.data?.trim());
    return [...document.querySelectorAll("body :not(:disabled)")].filter((each) => {
        const back = luminance(behind(each)) + 0.05;
        const front = luminance([...behind(each), getComputedStyle(each).color]) + 0.05;
        const contrast = Math.max(back / front, front / back);
        return each.checkVisibility() && hasText(each) && contrast < 4.5;
    }).map((each) => each.outerHTML);
"""
CONTROL_ROLES = {"button", "checkbox", "combobox", "link", "searchbox", "textbox"}


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        self.driver = webdriver.Chrome(
            service=Service(shutil.which("chromedriver")), options=options
        )
        self.emulate(1280, 800)

    def close(self):
        self.driver.quit()

    def emulate(self, width, height, scheme="light"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", media)

    def open(self, weir, page=""):
        self.driver.get(f"{weir.api.url}/ui/#/{page}")

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find(self, name, selector="a, button, input, select, textarea, summary"):
        return wait_until(lambda: self.driver.execute_script(FIND, selector, name), repr(name))

    def click(self, name):
        self.find(name).click()

    def type(self, name, text):
        self.find(name, "input, textarea").send_keys(Keys.CONTROL, "a", Keys.NULL, text)

    def choose(self, name, label):
        self.find(name, "select").send_keys(label)

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def tab_to(self, name, selector="a, button, input"):
        target = self.find(name, selector)
        for _ in range(60):
            if self.driver.switch_to.active_element == target:
                return
            ActionChains(self.driver).send_keys(Keys.TAB).perform()
        raise AssertionError(f"Tab does not reach {name!r}")

    def run_sql(self, script):
        self.find("SQL", "textarea").send_keys(Keys.CONTROL, "a")
        self.driver.execute_cdp_cmd("Input.insertText", {"text": script})
        self.press(Keys.CONTROL, Keys.ENTER)

    def text(self, selector="body"):
        return self.driver.find_element(By.CSS_SELECTOR, selector).text

    def wait_for(self, text):
        try:
            wait_until(lambda: text in self.text(), repr(text))
        except TimeoutError as error:
            raise AssertionError(f"{text!r} is not in:\n{self.text()}\n{self.faults()}") from error

    def rows(self, label="Rows"):
        return self.driver.execute_script(ROWS, label)

    def wait_for_rows(self, expected, label="Rows"):
        try:
            wait_until(lambda: self.rows(label) == expected, "the rows")
        except TimeoutError as error:
            raise AssertionError(f"{expected} is not in:\n{self.text()}") from error

    def is_dark(self):
        return self.driver.execute_script(COLOURS + "return luminance(behind(document.body)) < 0.5")

    def faint_texts(self):
        return self.driver.execute_script(COLOURS + FAINT)

    def unnamed_controls(self):
        """Those of which a screen reader could say only what kind they are."""
        nodes = self.driver.execute_cdp_cmd("Accessibility.getFullAXTree", {})["nodes"]
        controls = [node for node in nodes if node.get("role", {}).get("value") in CONTROL_ROLES]
        assert controls
        return [node["role"]["value"] for node in controls if not node["name"]["value"]]

    def faults(self):
        """Scripts' errors and breaches of the policy, since the last call."""
        entries = self.driver.get_log("browser")
        harmless = {"network", "recommendation"}
        return [entry["message"] for entry in entries if entry["source"] not in harmless]
