"""Who is acting: a CI job or a user."""

import getpass
import os
from collections import defaultdict
from collections.abc import Mapping

# By a variable that only that service sets.
_JOBS = {
    "GITHUB_ACTIONS": "github:{GITHUB_REPOSITORY}/{GITHUB_RUN_ID}/{GITHUB_RUN_ATTEMPT}/{GITHUB_JOB}",
    "GITLAB_CI": "gitlab:{CI_PROJECT_PATH}/{CI_JOB_ID}",
    "BUILDKITE": "buildkite:{BUILDKITE_PIPELINE_SLUG}/{BUILDKITE_BUILD_NUMBER}/{BUILDKITE_JOB_ID}",
    "CIRCLECI": "circleci:{CIRCLE_PROJECT_USERNAME}/{CIRCLE_PROJECT_REPONAME}/{CIRCLE_BUILD_NUM}",
    "TF_BUILD": "azure:{SYSTEM_TEAMPROJECT}/{BUILD_BUILDID}/{SYSTEM_JOBID}",
}
_JENKINS = "jenkins:{JOB_NAME}/{BUILD_NUMBER}"


def actor(env: Mapping[str, str]) -> str:
    job = next((form for marker, form in _JOBS.items() if env.get(marker, "").lower() == "true"), None)
    # People set JENKINS_URL for its command-line client, and a server that has no URL leaves it out.
    if job is None and env.get("BUILD_TAG", "").startswith("jenkins-"):
        job = _JENKINS
    if job:
        return "ci:" + job.format_map(defaultdict(lambda: "?", env))
    try:
        return f"user:{getpass.getuser()}"
    except (KeyError, OSError):  # a container may run as a number with no name
        return f"user:{os.getuid()}"
