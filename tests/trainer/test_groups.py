from pathlib import Path

from helpers import run
from short_runs import GROUP, write_data


def test_a_group_resumes_within_a_pass_bit_for_bit():
    write_data()
    Path("net.yaml").write_text(GROUP)
    options = "train", "net.yaml", "--save-dir=run", "--saving-period-by-batches=13"
    assert run(*options).status == 0
    whole = Path("run/model.safetensors").read_bytes()
    Path("run/checkpoints/pass-00002.safetensors").unlink()
    Path("run/model.safetensors").unlink()
    resumed = run(*options, "--resume")
    assert "pass 2/2" in resumed.err and Path("run/model.safetensors").read_bytes() == whole
