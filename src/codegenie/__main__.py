from codegenie.cli import main

main()
