"""Which differences between two images' files and variables are losses."""

import pytest

from codegenie.context.facts import Context
from codegenie.sandbox.images import ImageFile
from codegenie.tasks.distroless import plan, targets
from codegenie.tasks.distroless.dockerfile import Dockerfile
from codegenie.tasks.distroless.losses import Comparison
from codegenie.tasks.distroless.rewrite import Rewrite
from codegenie.tasks.distroless.service import Service
from codegenie.tasks.distroless.survey import Contents, Survey
from tests.support.world import World, isolate

DOCKERFILE = "FROM python:3.12\nWORKDIR /app\nCOPY . .\nENV POETRY_HOME=/opt/poetry\nCMD python app.py"
CODE = "open('/var/lib/shop/db'); open('/usr/share/dict/words'); open('/etc/os-release')"
DATABASE = "/var/lib/dpkg/status"
SYSTEM = ["/opt/", "/root/", "/tmp/", "/home/", "/usr/local/lib/", "/var/lib/", "/etc/", "/usr/share/"]


def contents(paths, **more):
    """A path that ends in a slash is a folder, and `a -> b` is a link."""
    files = {}
    for written in (*SYSTEM, *paths):
        path, _, target = written.partition(" -> ")
        parts = path.split("/")
        files |= {"/".join(parts[:end]): ImageFile("folder") for end in range(2, len(parts))}
        if parts[-1]:
            files[path] = ImageFile("link", target=target) if target else ImageFile("file", 1, 1)
    return Contents(files, **more)


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    world = World(root := tmp_path_factory.mktemp("losses"))
    with pytest.MonkeyPatch.context() as patch:
        isolate(root, patch)
        compose = "services: {a: {build: ., healthcheck: {test: [CMD, celery]}}}"
        world.commit({"Dockerfile": DOCKERFILE, "app.py": CODE, "compose.yaml": compose})
        service = Service(Context(world.repo, cached=False), Dockerfile("Dockerfile", DOCKERFILE))
        planned = plan.make(service, "python", targets.load(None), (), Survey())
        rewritten = Rewrite(planned).write((), {})

    def compare(made=(), base=(), new=(), env=(), libraries=(), program="/usr/bin/celery"):
        old = contents([*base, *made], env=dict(env))
        after = contents([program, *new], libraries=dict(libraries))
        return Comparison(planned, rewritten, contents(base), old, after, [])

    return compare


@pytest.mark.parametrize(
    ("images", "carried"),
    [
        ({"made": ["/opt/model/en/a"]}, ["/opt/model"]),
        ({"made": ["/etc/shop.conf", "/tmp/seed/a"]}, ["/etc/shop.conf", "/tmp/seed"]),
        ({"made": [DATABASE, "/var/lib/shop/db", "/usr/share/of-a-package/a"]}, ["/var/lib/shop"]),
        ({"made": ["/var/lib/shop/"]}, ["/var/lib/shop"]),
        ({"made": ["/root/nltk_data/a"]}, []),
        ({"made": ["/home/web/.cache/huggingface/a"]}, []),
        ({"made": ["/usr/local/lib/libshop.so"]}, []),
        ({"made": ["/app/static/a", "/app/b"], "new": ["/app/b"]}, []),
        ({"base": ["/start.sh"]}, []),
    ],
)
def test_a_lost_file_is_carried_where_a_copy_would_be_found(compare, images, carried):
    comparison = compare(**images)
    assert "lacks files that the old one has" in next(comparison.losses())
    assert comparison.to_carry() == carried


@pytest.mark.parametrize(
    ("images", "said"),
    [
        ({"base": ["/usr/share/dict/words"]}, "/usr/share/dict/words, which the service names"),
        ({"base": ["/usr/share/a"], "made": ["/app/a -> /usr/share/a"], "new": ["/app/a -> /usr/share/a"]}, "share/a"),
        ({"base": ["/usr/lib/libpq.so.5"], "libraries": {"/opt/venv/a.so": ["libpq.so.5"]}}, "lacks libpq.so.5"),
        ({"made": [DATABASE, "/usr/lib/libzbar.so.0"], "libraries": {"/opt/venv/a.py": ["libzbar.so"]}}, "libzbar"),
        ({"env": {"APP_MODE": "a", "PYTHON_VERSION": "3"}}, "sets: APP_MODE;"),
        ({"made": ["/etc/localtime -> /usr/share/zoneinfo/Asia/Tokyo"]}, "ENV TZ"),
        ({"base": ["/usr/share/zoneinfo/UTC"]}, "lacks /usr/share/zoneinfo"),
        ({"program": "/usr/bin/python"}, "lacks celery"),
    ],
)
def test_each_other_kind_of_loss_is_named(compare, images, said):
    [loss] = compare(**images).losses()
    assert said in loss


@pytest.mark.parametrize(
    "images",
    [
        {"made": ["/root/.cache/pip/a", "/root/.local/bin/a", "/home/web/.bashrc", "/opt/poetry/a", "/tmp/pip-1/a"]},
        {"made": ["/usr/local/lib/python3.12/site-packages/a.py", "/usr/local/bin/a", "/etc/passwd", "/etc/shadow-"]},
        {"made": ["/usr/local/share/jupyter/a"], "new": ["/opt/venv/share/jupyter/a"]},
        {"made": [DATABASE, "/usr/lib/gcc/a", "/etc/perl/a", "/var/log/dpkg.log"]},
        {"made": ["/app/build/1f3a/a.js"], "new": ["/app/build/9c2e/a.js"]},
        {"base": ["/etc/os-release", "/usr/share/perl/a", "/root/.profile", "/mnt/"]},
        {"base": ["/usr/lib/libz.so.1"], "libraries": {"/app/a.so": ["libz.so.1", "libc.musl-x86_64.so.1"]}},
        {"libraries": {"/app/a.so": ["libcuda.so.1"]}},
        {"base": ["/usr/lib/libX11.so.6"], "libraries": {"/opt/venv/a.py": ["libX11.so"]}},
    ],
)
def test_what_tools_leave_and_what_has_only_moved_is_no_loss(compare, images):
    assert list(compare(**images).losses()) == []
