"""What `gather` and the queries know about Go."""

from codegenie.ecosystems.declared import Command, Manifest, Requirement
from codegenie.ecosystems.profile import LanguageProfile
from codegenie.text.textfile import TextFile

_FRAMEWORKS = {
    "server": "github.com/gin-gonic/gin github.com/labstack/echo/v4 github.com/go-chi/chi/v5 github.com/gorilla/mux "
    "github.com/gofiber/fiber/v2 google.golang.org/grpc connectrpc.com/connect",
    "data": "gorm.io/gorm github.com/jackc/pgx/v5 github.com/lib/pq github.com/go-sql-driver/mysql "
    "github.com/jmoiron/sqlx entgo.io/ent github.com/redis/go-redis/v9 go.mongodb.org/mongo-driver",
    "jobs": "go.temporal.io/sdk github.com/hibiken/asynq sigs.k8s.io/controller-runtime",
    "command line": "github.com/spf13/cobra github.com/urfave/cli/v2 github.com/charmbracelet/bubbletea",
}


def _read_manifest(path: str, file: TextFile) -> Manifest:
    from codegenie.ecosystems.go import modfile, versions

    mod = modfile.parse(file)
    engines = [Command("go", f">={at.words[0].text}", at.line) for at in [mod.first("go")] if at]
    if mod.toolchain and (at := mod.first("toolchain")):
        engines.insert(0, Command("go", versions.go_name(mod.toolchain), at.line))
    direct = (each for each in mod.requires.values() if not each.indirect)
    uses = mod.first("use")
    return Manifest(
        path,
        "Go",
        mod.module or None,
        engines=tuple(engines),
        requires=tuple(Requirement(each.name, f">={each.version}", "prod", each.at.line) for each in direct),
        workspaces=tuple(mod.uses),
        workspaces_line=uses.line if uses else 1,
    )


PROFILE = LanguageProfile(
    languages=(),  # gather has no grammar for Go
    manifest_globs=("go.{mod,work}",),
    read_manifest=_read_manifest,
    dependency_globs=("go.{mod,work,sum}", "vendor/modules.txt", "*.go"),
    runtimes=("go",),
    version_files={".go-version": "go"},
    syft_type="go-module",
    frameworks=_FRAMEWORKS,
    test_frameworks=("github.com/stretchr/testify", "github.com/onsi/ginkgo/v2"),
    test_cases=(rb"func (?:Test|Fuzz)\w*\(\w+ \*testing\.[TF]\)",),
    test_signs={b"*testing.T": "go test"},
    compiled_packages="github.com/mattn/go-sqlite3 github.com/confluentinc/confluent-kafka-go/v2",
    workspace_manifest="go.mod",
)
