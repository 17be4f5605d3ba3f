from codegenie.ecosystems.maven.settings import WITHHELD, MavenSettings


def defined(monkeypatch, arguments):
    monkeypatch.setenv("MAVEN_ARGS", arguments)
    return MavenSettings.load().invocation.defined


def test_a_short_password_is_withheld_under_its_usual_names(central, monkeypatch):
    names = ("db_pwd_prod", "dbPwdProd", "NEXUS_PSW", "db.creds", "jasypt.salt", "card_pin")
    found = defined(monkeypatch, " ".join(f"-D{name}=swordfish" for name in names) + " -Dstage=prod")
    assert found == {**dict.fromkeys(names, WITHHELD), "stage": "prod"}


def test_properties_that_choose_tests_are_left_out(central, monkeypatch):
    arguments = "-Dgroups=fast -DexcludedGroups=slow -Dsurefire.excludes=db -DskipUTs -Dstage=prod"
    assert defined(monkeypatch, arguments) == {"stage": "prod"}
