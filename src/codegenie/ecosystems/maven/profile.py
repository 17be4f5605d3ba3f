"""What `gather` and the queries know about Java."""

from codegenie.ecosystems.declared import Manifest
from codegenie.ecosystems.profile import LanguageProfile
from codegenie.text.textfile import TextFile

_BOOT = "org.springframework.boot:spring-boot-starter"
_FRAMEWORKS = {
    "server": f"{_BOOT}-web {_BOOT}-webflux org.springframework:spring-webmvc io.dropwizard:dropwizard-core "
    "io.quarkus:quarkus-arc io.micronaut:micronaut-http-server-netty io.vertx:vertx-web io.javalin:javalin "
    "org.eclipse.jetty:jetty-server io.grpc:grpc-netty",
    "data": f"{_BOOT}-data-jpa org.hibernate:hibernate-core org.hibernate.orm:hibernate-core org.jooq:jooq "
    "org.mybatis:mybatis org.flywaydb:flyway-core org.liquibase:liquibase-core org.postgresql:postgresql",
    "jobs": "org.apache.kafka:kafka-clients org.quartz-scheduler:quartz",
    "command line": "info.picocli:picocli commons-cli:commons-cli",
}
_TEST_FRAMEWORKS = (
    "junit:junit", "org.junit.jupiter:junit-jupiter", "org.junit.jupiter:junit-jupiter-api", "org.testng:testng",
    "org.spockframework:spock-core",
)  # fmt: skip
_TEST_SIGNS = {
    b"import org.junit.jupiter": "org.junit.jupiter:junit-jupiter",
    b"import org.junit.Test": "junit:junit",
    b"import org.testng": "org.testng:testng",
}


def _read_manifest(path: str, file: TextFile) -> Manifest:
    from codegenie.ecosystems.maven.declared import read

    return read(path, file)


PROFILE = LanguageProfile(
    languages=("Java", "Kotlin"),
    manifest_globs=("pom.xml", "build.gradle", "build.gradle.kts"),
    read_manifest=_read_manifest,
    dependency_globs=("*pom*.xml", "*.lockfile", ".mvn/maven.config"),
    runtimes=("java",),
    managed_tools=("maven", "gradle"),
    version_files={".java-version": "java"},
    version_patterns={
        "maven-wrapper.properties": r"(?m)^distributionUrl=.*/apache-(maven)-([\w.-]+)-bin\.",
        "gradle-wrapper.properties": r"(?m)^distributionUrl=.*/(gradle)-([\w.-]+)-(?:bin|all)\.",
        ".sdkmanrc": r"(?m)^(java)=(\S+)",
    },
    syft_type="java-archive",
    frameworks=_FRAMEWORKS,
    test_frameworks=_TEST_FRAMEWORKS,
    test_cases=(rb"@(?:Parameterized|Repeated)?Test\b",),
    test_signs=_TEST_SIGNS,
    workspace_manifest="pom.xml",
    unparsed_languages=("Java", "Kotlin"),
    pin_lists=("gradle",),
)
