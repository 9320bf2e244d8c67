"""The README's chart: CPU time per request in the core scenario, as a share of twemproxy's."""

from html import escape

from .client import PROTOCOLS
from .comparison import CPU
from .lab import Failure
from .results import Report
from .scenarios.speed import HEADLINE_ROWS
from .tables import number

COLOURS = {"twemproxy": "#afb8c1", "Sluice": "#0969da"}
LABELS_WIDTH = 240
PANEL_WIDTH = 320
LONGEST_BAR = 180
BAR_HEIGHT = 16
ROW_HEIGHT = 46
TOP = 84


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'


def _bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR_HEIGHT - 2}" rx="2" fill="{colour}"/>'


def _pair(x: float, y: float, costs: dict[str, float]) -> list[str]:
    shapes = []
    for index, (proxy, colour) in enumerate(COLOURS.items()):
        width = LONGEST_BAR * costs[proxy] / max(costs.values())
        label = f"{number(costs[proxy])} µs"
        if proxy == "Sluice":
            label += f" ({costs['twemproxy'] / costs[proxy]:.1f}x)"
        top = y + index * BAR_HEIGHT
        shapes += [_bar(x, top, width, colour), _text(x + width + 6, top + 11, label, 'font-size="12"')]
    return shapes


def draw_chart(report: Report) -> str:
    core = {(result.protocol, result.row): result for result in report.results if result.scenario == "core"}
    title = "Proxy CPU time per request (shorter is better; each pair has its own scale)"
    shapes = [_text(16, 28, title, 'font-size="15" font-weight="600"')]
    for index, (proxy, colour) in enumerate(COLOURS.items()):
        shapes += [_bar(16 + 110 * index, 54, 14, colour), _text(36 + 110 * index, 66, proxy)]
    for index, row in enumerate(HEADLINE_ROWS):
        shapes.append(_text(16, TOP + index * ROW_HEIGHT + 20, row.name))
    for panel, protocol in enumerate(PROTOCOLS):
        x = LABELS_WIDTH + panel * PANEL_WIDTH
        shapes.append(_text(x, 66, protocol.capitalize(), 'font-weight="600"'))
        for index, row in enumerate(HEADLINE_ROWS):
            lines = core[protocol, row.name].lines if (protocol, row.name) in core else []
            costs = {str(line["Through"]): float(line[CPU]) for line in lines if line["Through"] in COLOURS}
            if len(costs) < len(COLOURS):
                raise Failure(f"the chart needs the core scenario's row '{row.name}' with {protocol}")
            shapes += _pair(x, TOP + index * ROW_HEIGHT, costs)

    width, height = LABELS_WIDTH + len(PROTOCOLS) * PANEL_WIDTH, TOP + len(HEADLINE_ROWS) * ROW_HEIGHT
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">'
    )
    background = '<rect width="100%" height="100%" rx="6" fill="#fff"/>'
    return "\n".join([opening, f"<title>{title}</title>", background, *shapes, "</svg>\n"])
