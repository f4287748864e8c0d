from abc_edge.cli import main

main()
