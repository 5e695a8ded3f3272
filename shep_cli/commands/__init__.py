"""One module per noun or verb. `shep_cli.registry` imports only the one that is run."""
