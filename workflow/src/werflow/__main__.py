from werflow.cli import main

main()
