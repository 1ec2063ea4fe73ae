from skewtune.cli import main

main()
