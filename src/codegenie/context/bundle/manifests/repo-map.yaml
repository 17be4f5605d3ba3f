version: 1
description: The files that matter most, or those nearest to the seeds, with their signatures.
budget: {files: 200, tokens: 4000}
must_read:
  - {fact: languages, limit: 0}
should_read:
  - {glob: "*", show: signatures}
