from relaxdet.cli.main import main

main()
