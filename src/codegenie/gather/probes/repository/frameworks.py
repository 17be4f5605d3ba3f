"""The well-known frameworks and tools that the manifests ask for."""

from codegenie.ecosystems.declared import Kind
from codegenie.gather.contract import Inputs, Probe, View
from codegenie.gather.probes.repository import manifests
from codegenie.gather.profiles import PROFILES
from codegenie.gather.records import Facts, Record, in_source
from codegenie.gather.words import listed

_PURPOSES = {
    (ecosystem, name): purpose
    for ecosystem, profile in PROFILES.items()
    for purpose, names in profile.frameworks.items()
    for name in names.split()
}
_TOOLING = ("build", "checks")


class Framework(Record, frozen=True):
    name: str
    purpose: str
    spec: str
    kind: Kind
    file: str
    line: int


def _run(view: View) -> Facts[Framework]:
    rows = [
        Framework(each.name, purpose, each.spec, each.kind, manifest.file, each.line)
        for manifest in view.rows(manifests.PROBE)
        for each in manifest.requires
        if (purpose := _PURPOSES.get((manifest.ecosystem, each.name)))
    ]
    own = in_source(rows)
    running = [row.name for row in own if row.kind == "prod" and row.purpose not in _TOOLING]
    tooling = [row.name for row in own if row.purpose in _TOOLING]
    others = [row.name for row in own if row.name not in {*running, *tooling}]
    parts = [
        f"Uses {listed(running, 8)}." if running else "",
        f"Built and checked with {listed(tooling, 8)}." if tooling else "",
    ]
    sentences = [
        " ".join(filter(None, parts)) or "No well-known framework is a production dependency.",
        f"Optional, or only for development: {listed(others, 8)}." if others else "",
    ]
    return Facts(rows, sentences)


PROBE = Probe("frameworks", "repository", _run, Framework, inputs=Inputs(probes=(manifests.PROBE,)))
