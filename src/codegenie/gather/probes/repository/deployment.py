"""How the software is deployed: Compose services, Kubernetes workloads, Kustomize, Helm, and other tools by name."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from codegenie.gather.contract import Inputs, PerFile, Probe, Select, View
from codegenie.gather.probes.repository import orchestration
from codegenie.gather.probes.repository.deployed import Deployed, compose_service, helm_values, workload
from codegenie.gather.records import Facts, in_source
from codegenie.gather.source import SourceText
from codegenie.gather.words import joined, listed, plural
from codegenie.repo.paths import folder_of, inside, prominence, upwards
from codegenie.text import nested

_BY_PRESENCE = {
    "Procfile": "Procfile", "serverless.yml": "Serverless", "serverless.yaml": "Serverless",
    "serverless.ts": "Serverless", "fly.toml": "Fly", "vercel.json": "Vercel", "netlify.toml": "Netlify",
    "render.yaml": "Render", "heroku.yml": "Heroku", "railway.json": "Railway", "railway.toml": "Railway",
    "wrangler.toml": "Wrangler", "wrangler.json": "Wrangler", "wrangler.jsonc": "Wrangler", "cdk.json": "AWS CDK",
    "samconfig.toml": "AWS SAM", "Pulumi.yaml": "Pulumi", "skaffold.yaml": "Skaffold", "Tiltfile": "Tilt",
    "helmfile.yaml": "Helmfile", "firebase.json": "Firebase", "terragrunt.hcl": "Terragrunt",
}  # fmt: skip
_BY_SUFFIX = {"tf": "Terraform", "bicep": "Bicep", "nomad": "Nomad"}
_NOUNS = {
    "Compose": "Compose service", "Kubernetes": "Kubernetes workload", "Helm": "Helm chart",
    "Kustomize": "kustomization",
}  # fmt: skip


def _read(source: SourceText) -> list[Deployed]:
    services = [compose_service(name, body) for name, body in orchestration.compose_services(source)]
    return services + [row for document in orchestration.objects(source) for row in workload(document)]


_PER_FILE = PerFile(orchestration.YAML, list[Deployed], lambda view: _read)


def _named_file(path: str, source: SourceText) -> list[Deployed]:
    name = path.rpartition("/")[2]
    document = nested.table(next(iter(source.yaml), None))
    if name == "Chart.yaml":
        needs = tuple(filter(None, (nested.text(each, "name") for each in nested.array(document, "dependencies"))))
        chart, version = nested.text(document, "name") or None, nested.text(document, "version") or None
        return [Deployed(path, 1, "Helm", "chart", chart, version=version, includes=needs)]
    if not name.lower().startswith("kustomization"):
        return list(helm_values(path, document))
    includes = tuple(each for key in ("resources", "bases", "components") for each in nested.texts(document, key))
    namespace = nested.text(document, "namespace") or None
    rows = [Deployed(path, 1, "Kustomize", "kustomization", folder_of(path) or ".", namespace, includes=includes)]
    for entry in nested.array(document, "images"):
        old, tag, digest = (nested.text(entry, key) for key in ("name", "newTag", "digest"))
        image = nested.text(entry, "newName") or old
        if digest or tag:
            image += f"@{digest}" if digest else f":{tag}"
        rows.append(Deployed(path, nested.line(entry), "Kustomize", "image", old, image=image))
    for entry in nested.array(document, "replicas"):
        old, count = nested.text(entry, "name"), nested.text(entry, "count")
        rows.append(Deployed(path, nested.line(entry), "Kustomize", "replicas", old, replicas=count))
    return rows


def _rows(view: View) -> Iterator[Deployed]:
    yield from (replace(row, file=path) for path, rows in view.readings(_PER_FILE).items() for row in rows)
    named, seen = [], set()
    for path in view.files:
        folder, _, name = path.rpartition("/")
        if tool := _BY_PRESENCE.get(name) or _BY_SUFFIX.get(name.rpartition(".")[2]):
            if (tool, folder) not in seen:
                seen.add((tool, folder))
                yield Deployed(path, 1, tool, "present")
        elif "values" not in name or any(
            view.has(inside(above, "Chart.yaml")) and not path.startswith(inside(above, "templates/"))
            for above in upwards(folder)
        ):
            named.append(path)
    yield from (row for rows in view.parsed(_named_file, named) for row in rows)


def _sentences(rows: list[Deployed]) -> list[str]:
    own = in_source(rows)
    by_tool = defaultdict(list)
    for row in own or rows:
        if row.kind not in ("values", "image", "replicas"):
            by_tool[row.tool].append(row)
    counts, lines = [], []
    for tool, chosen in by_tool.items():
        if tool in _NOUNS:
            # The Compose files of a folder are variants or overrides of one project.
            distinct = {(folder_of(r.file) if tool == "Compose" else r.file, r.kind, r.name) for r in chosen}
            counts.append(plural(len(distinct), _NOUNS[tool]))
            names, files = listed(row.name or "unnamed" for row in chosen), listed((row.file for row in chosen), 2)
            lines.append(f"{tool}: {names}, in {files}.")
    if others := [tool for tool in by_tool if tool not in _NOUNS]:
        counts.append(f"files for {joined(others)}")
        lines.append(f"Noted, but not read: {listed(by_tool[tool][0].file for tool in others)}.")
    if any(row.kind == "chart" for row in rows):
        lines.append("Helm templates are not rendered: only their values are read.")
    where = "" if own else " (only in tests, examples and vendored code)"
    return [f"Deployment{where}: {joined(counts)}.", *lines] if rows else ["No deployment file of a known kind."]


def _run(view: View) -> Facts[Deployed]:
    rows = sorted(_rows(view), key=lambda row: (prominence(row.file)[0], row.kind == "present", prominence(row.file)))
    return Facts(rows, _sentences(rows))


_NAMED = ("Chart.yaml", "*values*.{yaml,yml}", "kustomization.{yaml,yml}", "Kustomization")
_FILES = Select((*_NAMED, *_BY_PRESENCE, *(f"*.{suffix}" for suffix in _BY_SUFFIX)))
PROBE = Probe("deployment", "repository", _run, Deployed, inputs=Inputs(_FILES), per_file=_PER_FILE)
