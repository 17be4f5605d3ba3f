"""Git forges, such as GitHub, GitLab and Gitea, and the pull requests that codegenie keeps on them."""
