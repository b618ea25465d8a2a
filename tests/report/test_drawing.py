from pathlib import Path
from xml.etree import ElementTree

from helpers import run

CONFIG = """layers:
  - {name: 'a <&> "b"', type: data, size: 3}
  - {name: h, type: fc, size: 3, active_type: relu}
  - {name: y, type: addto, inputs: [h, 'a <&> "b"']}
"""


def test_svg_has_every_layer_and_connection():
    Path("net.yaml").write_text(CONFIG)
    assert run("summary", "net.yaml", "--graph", "net.svg").status == 0
    root = ElementTree.parse("net.svg").getroot()
    texts = [each.text for each in root.findall("{*}text")]
    assert texts == ['a <&> "b"', "data: 3", "h", "fc, relu: 3", "y", "addto: 3"]
    assert len(root.findall("{*}path")) == 3


def test_dot_and_files_that_cannot_be_written():
    Path("net.yaml").write_text(CONFIG)
    assert run("summary", "net.yaml", "--graph", "net.dot").status == 0
    assert r'"a <&> \"b\"" -> "y";' in Path("net.dot").read_text()
    assert "end the name in .svg" in run("summary", "net.yaml", "--graph", "net.yaml").err
    assert "cannot write it" in run("summary", "net.yaml", "--graph", "no/net.svg").err
