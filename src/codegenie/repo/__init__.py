"""The user's repository: the files of a folder or a commit, scratch clones, and handing a change over."""
