from nnlab.cli.main import run

run()
