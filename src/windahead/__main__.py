from windahead.cli.app import main

main()
