"""Opens pages in Chromium, and checks that they fetch nothing and raise no error."""

import base64
import json
import os
import shutil
from pathlib import Path

from layout import INSPECTION, check_layout
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    "--window-size=1000,900", "--hide-scrollbars",
]


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        service = Service(shutil.which("chromedriver"))
        self.driver = webdriver.Chrome(service=service, options=options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def open(self, path, width=1000, scheme="light"):
        """Opens a page, and returns the kinds of its charts."""
        self.driver.get("about:blank")
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", dict(
            width=width, height=900, deviceScaleFactor=1, mobile=False))
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", dict(
            features=[dict(name="prefers-color-scheme", value=scheme)]))
        self.driver.get_log("performance")
        address = Path(path).resolve().as_uri()
        self.driver.get(address)
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        requests = {event["params"]["request"]["url"] for event in events
                    if event["method"] == "Network.requestWillBeSent"}
        assert requests - {"data:,"} == {address}
        self.check_console()
        check_layout(self.driver.execute_script(INSPECTION), width)
        return [figure.get_attribute("data-chart") for figure in self.all("figure")]

    def check_console(self):
        assert self.driver.get_log("browser") == []

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return [element.get_attribute("textContent") for element in self.all(selector)]

    def text(self, selector="main"):
        return self.all(selector)[0].text

    def click(self, label):
        self.driver.find_element(By.XPATH, f"//button[.='{label}']").click()

    def drag_across(self, selector, pixels):
        (element,) = self.all(selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        actions = webdriver.ActionChains(self.driver)
        actions.click_and_hold(element).move_by_offset(pixels, 0).release().perform()

    def hover_over(self, element):
        """Returns the text of the tooltip."""
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        webdriver.ActionChains(self.driver).move_to_element(element).perform()
        return self.text(".tooltip")

    def save_picture(self, path):
        size = self.driver.execute_cdp_cmd("Page.getLayoutMetrics", {})["cssContentSize"]
        picture = self.driver.execute_cdp_cmd("Page.captureScreenshot", dict(
            captureBeyondViewport=True, clip=dict(size, scale=1)))
        Path(path).write_bytes(base64.b64decode(picture["data"]))

    def print_to(self, path):
        printed = self.driver.execute_cdp_cmd("Page.printToPDF", {})
        Path(path).write_bytes(base64.b64decode(printed["data"]))
        self.check_console()
