import io
import zipfile
from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from codegenie.advisories import archive

MEMBERS = {"a.json": b"{}" * 500, "folder/é.json": b"", "c.json": b"[1]"}


def zipped(method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as file:
        file.comment = b"a comment"
        for name, data in MEMBERS.items():
            file.writestr(name, data)
    return buffer.getvalue()


def test_stored_deflated_and_zip64_archives_are_read(tmp_path, monkeypatch):
    forms = [zipped(zipfile.ZIP_STORED), zipped()]
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 30)
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    for data in [*forms, zipped()]:
        (tmp_path / "all.zip").write_bytes(data)
        assert dict(archive.members(tmp_path / "all.zip")) == MEMBERS


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(zipped()) - 1), st.integers(0, 255), st.booleans())
def test_damage_is_detected_or_harmless(tmp_path, at, byte, cut):
    data = zipped()
    (tmp_path / "all.zip").write_bytes(data[:at] if cut else data[:at] + bytes([byte]) + data[at + 1 :])
    with suppress(archive.DamagedZip):
        assert [content for _, content in archive.members(tmp_path / "all.zip")] == list(MEMBERS.values())
