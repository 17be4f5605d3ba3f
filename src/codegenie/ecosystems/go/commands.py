"""What the commands of a Go project's CI job are for."""

from codegenie.ecosystems.commands import Call, CommandRules, Opened, Purpose, Script
from codegenie.ecosystems.model import Inventory
from codegenie.repo.files import Files

TEST_ALL = "go test ./..."

_LINTERS = (
    r"golangci-lint|golint|staticcheck|revive|gofmt|gofumpt|goimports|gosec|govulncheck|errcheck|misspell|ineffassign"
    r"|gocyclo|go-licenses"
)
_PURPOSES = (
    (r"go (version|list|doc|mod (graph|why))|go env(?! -[wu])", Purpose.NOTHING),
    (r"go mod (download|verify)|go get( -\S+)*( \./\.\.\.| \.)?$", Purpose.INSTALL),
    (r"go (env|clean|telemetry)|go install( -\S+)* \S+@\S+|go get|gvm|gimme", Purpose.TOOL),
    (r"go (mod|work|fix)", Purpose.UNDO),
    (rf"go (vet|fmt)|(\S*/)?({_LINTERS})|go (tool|run) (\S*/)?({_LINTERS})(@\S+)?", Purpose.LINT),
    (r"go tool (cover|covdata)|goveralls|gocov\S*|gocover-cobertura|go-junit-report", Purpose.REPORT),
    (r"go run \S+@\S+", Purpose.NETWORK),
    # What it writes is committed, and its generators are seldom in go.mod.
    (r"go generate", Purpose.UNDO),
    (r"go( -C \S+)? test|gotestsum|gotest|richgo test|ginkgo", Purpose.TEST),
    (r"go (build|install)", Purpose.BUILD),
    (r"gox|ko", Purpose.PUBLISH),
)


def _open(call: Call) -> Opened | None:
    """Programs that only dress up the output of `go test` are not installed, so it runs in their place."""
    words = list(call.words)
    program = words[0].rpartition("/")[2]
    if program == "gotestsum":
        given = call.after(words.index("--") + 1, "go", "test") if "--" in words else "go test"
        return Opened([Script(given if " ." in given else f"{given} ./...")])
    if program == "gotest" or (program == "richgo" and words[1:2] == ["test"]):
        return Opened([Script(call.after(1 if program == "gotest" else 2, "go", "test"))])
    return None


def _usual_test(files: Files, folder: str, inventory: Inventory) -> str | None:
    start = f"{folder}/".lstrip("/")
    return TEST_ALL if any(p.startswith(start) and p.endswith("_test.go") for p in files.paths) else None


RULES = CommandRules(
    programs=r"go",
    launchers=r"(?!)",
    purposes=_PURPOSES,
    open=_open,
    travis_scripts={"go": TEST_ALL},
    orb_commands={"circleci/go/test": TEST_ALL, "circleci/go/mod-download": "go mod download"},
    manifest_test=_usual_test,
    partial_flags=r"(?!)",
    drivers={
        "postgres": "github.com/lib/pq github.com/jackc/pgx/v4 github.com/jackc/pgx/v5",
        "mysql": "github.com/go-sql-driver/mysql",
        "redis": "github.com/redis/go-redis/v9 github.com/go-redis/redis/v8 github.com/gomodule/redigo",
        "mongodb": "go.mongodb.org/mongo-driver go.mongodb.org/mongo-driver/v2",
    },
    suffixes=(".go",),
)
