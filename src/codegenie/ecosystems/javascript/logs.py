"""The logs of npm, yarn, pnpm, node-gyp, tsc and the test runners."""

from codegenie.ecosystems.logs import LogPatterns

LOGS = LogPatterns(
    prefix=r"npm (error|ERR!)|➤ YN\d+: (│ )?\S+ STD(OUT|ERR)|\S+ (pre|post)?install:",
    noise=r"^\s+at .*(node_modules/|observe\.cjs)|\bnode:[\w/]+:\d+:\d+\)?$|^npm (warn|WARN|notice)|Log files were not"
    r"|^\s*gyp (info|http|verb) |^\s*duration_ms: ",
    failures_heading=r"^\s*(✖ failing tests:|⎯+ (Failed (Tests|Suites)|Unhandled Errors|Startup Error)|\d+ failing)",
    failed_test=r"^\s*(✖|✘ \[fail\]|● (?!Console))",
    compile_error=r"\berror TS\d+:",
    install_error=r"^\s*gyp ERR! stack ",
    fatal=r"^FATAL ERROR: ",
)
