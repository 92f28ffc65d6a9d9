"""What every page must satisfy, in any browser and at any width."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

# Returns the page's faults, and the addresses of its links.
INSPECTION = """
const faults = [];
const all = (selector) => [...document.querySelectorAll(selector)];
if (document.body.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
if (all("figure").length !== all("figure > svg").length) faults.push("a chart is not drawn");
for (const table of all(".table")) {
  if (table.scrollWidth > table.clientWidth + 1) faults.push(`cut: ${table.innerText}`);
}
for (const element of all("main *")) {
  const hasText = [...element.childNodes].some((node) => node.data && node.data.trim());
  const box = element.getBoundingClientRect();
  if (!hasText || box.width === 0) continue;
  const matrix = element.getScreenCTM ? element.getScreenCTM() : {a: 1, b: 0};
  const size = parseFloat(getComputedStyle(element).fontSize) * Math.hypot(matrix.a, matrix.b);
  if (size < 10.99) faults.push(`${size} pixels: ${element.textContent}`);
  const chart = element.ownerSVGElement && element.ownerSVGElement.getBoundingClientRect();
  if (chart && (box.left < chart.left - 2 || box.right > chart.right + 2)) {
    faults.push(`outside its chart: ${element.textContent}`);
  }
}
return [faults.slice(0, 5), all("a").map((link) => link.href), innerWidth];
"""


def check_layout(inspection, width):
    faults, links, real_width = inspection
    assert (faults, real_width) == ([], width)
    assert [link for link in links if not Path(unquote(urlsplit(link).path)).is_file()] == []
