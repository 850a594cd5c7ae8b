"""Run the demo, and save its last frame as docs/demo.svg: `python docs/draw_demo.py`."""

import io
import re
from pathlib import Path
from unittest import mock

from rich.console import Console
from rich.live import Live

from siftline.demo.show import run_demo
from siftline.ops.logs import configure_logs
from siftline.settings import Settings

COLUMNS = 96


def terminal() -> Console:
    return Console(file=io.StringIO(), force_terminal=True, width=COLUMNS, record=True)


configure_logs("error", "text")
with mock.patch.object(Live, "update", autospec=True, side_effect=Live.update) as update:
    run_demo(Settings(), None, False, terminal())
_, last_frame = update.call_args.args
console = terminal()
console.print(last_frame)
picture = console.export_svg(title="siftline demo", unique_id="demo")
# The reader's own fonts serve, so that the picture loads nothing from the network.
picture = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", picture, flags=re.DOTALL)
picture = picture.replace("Fira Code", "Menlo, Consolas, DejaVu Sans Mono")
lines = [line.strip() for line in picture.splitlines() if line.strip()]
Path(__file__).with_name("demo.svg").write_text("\n".join(lines) + "\n", "utf-8")
