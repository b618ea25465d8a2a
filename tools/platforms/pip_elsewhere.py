"""pip, as it would choose on another system: pip_elsewhere.py MARKERS_AS_JSON ARGUMENTS...

`pip --platform` alone falls short in two ways. It evaluates markers for this machine. And it needs
`--only-binary`, so it falls back on an old wheel where a user's pip takes a newer release's source.
This changes pip's internals, so wheels.py pins its version.
"""

import json
import sys

from pip._internal.cli import cmdoptions
from pip._internal.cli.main import main
from pip._internal.distributions.sdist import SourceDistribution
from pip._internal.exceptions import InstallationError
from pip._vendor.packaging import markers


def refuse_source(distribution: SourceDistribution, *_: object, **__: object) -> None:
    raise InstallationError(f"pip would build {distribution.req.link.filename} from source.")


environment = markers.default_environment() | json.loads(sys.argv[1])
markers.default_environment = environment.copy
cmdoptions.check_dist_restriction = lambda *_, **__: None
SourceDistribution.prepare_distribution_metadata = refuse_source
sys.exit(main(sys.argv[2:]))
