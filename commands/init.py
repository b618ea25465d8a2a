"""`oarlock init`: tries a proposed config on the data, and says what each column was taken for."""

from __future__ import annotations

import logging
from pathlib import Path

from oarlock.commands import streams
from oarlock.commands.result_text import table
from oarlock.errors import Error
from oarlock.proto import commented_yaml
from oarlock.proto.config import without_assets
from oarlock.scaffold import propose, try_out
from oarlock.scaffold.options import InitOptions
from oarlock.scaffold.survey import Survey
from oarlock.system.shells import quoted
from oarlock.system.writing import claim_output, reporting, set_aside, write_atomically

_MOST_SHOWN = 60
_log = logging.getLogger(__name__)


def init(data: Path, options: InitOptions, output: Path | None) -> None:
    """Writes the config that `propose` makes, to a file or else to standard output."""
    if output and (output.suffix.lower() not in (".yaml", ".yml") or output.is_dir()):
        raise Error(f"{output}: the config is YAML. End its name in .yaml.")
    folder = output.parent if output else Path()
    if not folder.is_dir():
        raise Error(f"{output}: there is no folder {folder}. Make it first.")
    if output:
        claim_output(output)
    proposal = propose(data, options, folder)
    try_out(proposal, data, folder)
    text = commented_yaml.dump(without_assets(proposal.config), proposal.comments)
    if output is None:
        _log.info("%s", _report(proposal.survey))
        streams.use_utf8()
        print(text, end="")
        return
    print(_report(proposal.survey))
    content = text.encode(errors="backslashreplace")
    with reporting(output):
        if output.is_file() and output.read_bytes() != content:  # it may have been edited by hand
            _log.info("The earlier %s is now %s.", output, set_aside(output))
        write_atomically(output, content)
    print(f"\nWrote {output}. Next: oarlock train {quoted(output)}")


def _report(found: Survey) -> str:
    rows = [(g.name, f"target: {g.type}", g.about) for g in found.targets]
    rows += [
        (g.name, g.type, g.about.removeprefix(", "))
        for g in (*found.inputs[:_MOST_SHOWN], *found.dropped[:_MOST_SHOWN])
    ]
    hidden = len(found.targets) + len(found.inputs) + len(found.dropped) - len(rows)
    lines = [f"{found.rows:,} rows.", table([("column", "taken for", ""), *rows], "<<<")]
    if hidden:
        lines.append(f"{hidden:,} more columns are not shown.")
    if found.dropped:
        lines.append("--type COLUMN=TYPE keeps a dropped column, or reads one another way.")
    return "\n".join([*lines, found.about_split, *found.remarks])
