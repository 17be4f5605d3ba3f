"""How Go projects set their product apart from its tests and tooling."""

from codegenie.ecosystems.go import source
from codegenie.ecosystems.layout import Layout
from codegenie.repo.files import Commit


class GoLayout(Layout):
    SOURCE = r"\.go$"
    TOOLING = r"_test\.go$|(^|/)(tools|magefile)\.go$"
    TEST_CODE = r'^\s*(import )?"testing"$|^//go:build (ignore|tools|mage)$'
    PROGRAMS = r"go run"
    MANIFESTS = r"go\.mod"

    def imported_modules(self, text: str) -> list[str]:
        return [each.package for each in source.imports("", text.encode(errors="replace")) or ()]

    def starts_elsewhere(self, path: str, entry_points: set[str], files: Commit) -> bool:
        """go.mod names no entry point."""
        return False
