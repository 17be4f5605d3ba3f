"""What each ecosystem says about its language. The probes and the queries learn of languages only from here."""

from codegenie.ecosystems.supported import ECOSYSTEMS
from codegenie.repo.paths import language_of

PROFILES = {ecosystem.name: ecosystem.load_profile() for ecosystem in ECOSYSTEMS}
ECOSYSTEM_OF_LANGUAGE = {language: name for name, profile in PROFILES.items() for language in profile.languages}
ECOSYSTEM_OF_UNPARSED = {language: name for name, each in PROFILES.items() for language in each.unparsed_languages}


def ecosystem_of(path: str) -> str:
    """The ecosystem of a source file. Empty if it has none."""
    return ECOSYSTEM_OF_LANGUAGE.get(language_of(path), "")
