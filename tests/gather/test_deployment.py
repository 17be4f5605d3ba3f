from codegenie.gather.probes.operations import topology
from codegenie.gather.probes.repository import deployment
from codegenie.gather.probes.scans import container_flags

COMPOSE = """\
x-common: &common {privileged: true}
services:
  web:
    <<: *common
    build: .
    ports: ["80:8080", {published: 443, target: 8443}]
    depends_on: {db: {condition: service_healthy}}
    links: ["cache:kv"]
    volumes: ["/var/run/docker.sock:/s", "./src:/src"]
    environment: {AUTH_URL: "http://login:9/x", DB_USER: db, OTHER: "https://elsewhere.test"}
  db: {image: "postgres:16", network_mode: host}
  cache:
  sso: {image: a, container_name: login}
"""
KUBERNETES = """\
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api, namespace: shop}
    spec:
      replicas: 3
      template:
        metadata: {labels: {app: api, tier: back}}
        spec:
          securityContext: {runAsUser: 0}
          volumes: [{name: logs, hostPath: {path: /var/log}}]
          containers:
            - name: main
              image: api:1
              ports: [{containerPort: 80}]
              securityContext: {runAsUser: 1000, capabilities: {add: [SYS_ADMIN]}}
              volumeMounts: [{name: logs, mountPath: /logs}]
              env: [{name: DB, value: "db.shop.svc.cluster.local:5432"}, {name: DOCS, value: "https://db.io"}]
---
---
{apiVersion: v1, kind: Service, metadata: {name: api}, spec: {selector: {app: api}}}
---
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {selector: {app: api, tier: db}}}
---
{apiVersion: v1, kind: Service, metadata: {name: far, namespace: other}, spec: {selector: {app: api}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front}
spec: {rules: [{http: {paths: [{backend: {service: {name: api}}}]}}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec: {jobTemplate: {spec: {template: {spec: {containers: [{image: "job:2"}]}}}}}
"""
FILES = {"stack.yml": COMPOSE, "k8s/all.yaml": KUBERNETES}


def test_services_and_workloads_are_found_by_content(gathered):
    other = {"config/services.yaml": "services:\n  mailer: {class: Mailer}\n", "list.yaml": "- apiVersion\n- kind\n"}
    assert gathered(FILES | other, deployment.PROBE).rows("deployment", "name", "image", "replicas", "ports") == [
        ("web", None, None, ["80:8080", "443:8443"]),
        ("db", "postgres:16", None, None),
        ("cache", None, None, None),
        ("sso", "a", None, None),
        ("api", "api:1", "3", ["80"]),
        ("nightly", "job:2", None, None),
    ]


def test_a_template_is_no_error_but_a_broken_file_is_a_gap(gathered):
    files = {
        "chart/Chart.yaml": "name: shop\nversion: 1.10\n",
        "chart/values.yaml": "replicaCount: 2\nimage: {repository: shop, tag: 1.10}\nworker: {image: 'w:1'}\n",
        "chart/templates/a.yaml": "apiVersion: v1\nkind: Pod\n{{- if .Values.a }}\n",
        "values.yaml": "image: unrelated\n",
        "overlay/kustomization.yaml": "resources: [../base]\nimages: [{name: shop, newTag: '2'}]\n",
        "infra/a.tf": "",
        "infra/b.tf": "",
        "compose.yaml": "services:\n  a: [\n",
    }
    result = gathered(files, deployment.PROBE)
    assert result.rows("deployment", "tool", "kind", "image", "replicas") == [
        ("Helm", "chart", None, None),
        ("Helm", "values", "shop:1.10", "2"),
        ("Helm", "values", "w:1", None),
        ("Kustomize", "kustomization", None, None),
        ("Kustomize", "image", "shop:2", None),
        ("Terraform", "present", None, None),
    ]
    assert result.rows("gaps", "file") == [("compose.yaml",)]


def test_access_to_the_host_is_flagged_at_its_line(gathered):
    assert sorted(gathered(FILES, container_flags.PROBE).rows("flags", "file", "line", "kind")) == [
        ("k8s/all.yaml", 13, "host-path"),
        ("k8s/all.yaml", 18, "added-capability"),
        ("stack.yml", 1, "privileged"),
        ("stack.yml", 9, "docker-socket"),
        ("stack.yml", 11, "host-namespace"),
    ]


def test_edges_join_only_services_that_can_reach_each_other(gathered):
    catalog = (
        "apiVersion: backstage.io/v1alpha1\nkind: Component\nmetadata: {name: shop}\n"
        "spec: {owner: team-a, dependsOn: ['resource:db'], providesApis: [orders]}\n"
    )
    rows = gathered(FILES | {"catalog-info.yaml": catalog}, topology.PROBE).rows("topology")
    assert sorted((row["name"], edge["kind"], edge["to"]) for row in rows for edge in row.get("edges", ())) == [
        ("api", "host", "db"),
        ("api", "selects", "Deployment/api"),
        ("front", "routes", "api"),
        ("shop", "dependsOn", "resource:db"),
        ("shop", "providesApis", "orders"),
        ("web", "depends_on", "db"),
        ("web", "host", "sso"),
        ("web", "links", "cache"),
    ]
    assert [row["owner"] for row in rows if "owner" in row] == ["team-a"]


def test_a_compose_service_with_an_override_counts_once(gathered):
    files = {
        "compose.yml": "services: {web: {image: a, depends_on: [db]}, db: {image: b}}",
        "compose.override.yml": "services: {web: {environment: {DB_HOST: db}}}",
    }
    report = gathered(files, deployment.PROBE, topology.PROBE).report
    assert "2 Compose services" in report
    assert "2 nodes (2 from Compose) and 1 edge." in report
