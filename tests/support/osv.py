import io
import json
import zipfile


def record(id, package, fixed=None, introduced="0", *, severity="HIGH", events=None, versions=None, **fields):
    events = events or [{"introduced": introduced}, *([{"fixed": fixed}] if fixed else [])]
    affected = {"package": {"ecosystem": fields.pop("ecosystem", "npm"), "name": package}}
    affected |= {"versions": versions} if versions else {"ranges": [{"type": "SEMVER", "events": events}]}
    rating = {"database_specific": {"severity": severity}} if severity else {}
    return {"id": id, "modified": "2024-01-01T00:00:00Z", "affected": [affected], **rating, **fields}


def dump(*records):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for entry in records:
            archive.writestr(f"{entry['id']}.json", json.dumps(entry))
    return buffer.getvalue()
