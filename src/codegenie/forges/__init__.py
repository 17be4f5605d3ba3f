"""Git forges, such as GitHub and Gitea, and the pull requests that codegenie keeps on them."""
