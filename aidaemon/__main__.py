from aidaemon.cli import main

main()
