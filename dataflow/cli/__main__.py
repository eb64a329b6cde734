from dataflow.cli.main import main

main(prog_name="agent-performance")
